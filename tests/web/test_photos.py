import io

import pytest
from PIL import Image, ImageCms
from support.sites import photo

from smallcrowd import InputError
from smallcrowd.web.base.config import Limits
from smallcrowd.web.records.images import clean_image
from smallcrowd.web.records.places import read_place


def opened(file, size="full"):
    return Image.open(io.BytesIO(clean_image(file, Limits()).files[size]))


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_metadata_is_read_and_then_gone_and_the_photo_is_upright(kind):
    file = photo(kind=kind, tagged=True)
    assert b"PrivateCamera" in file.getvalue()
    cleaned = clean_image(file, Limits())
    assert cleaned.hints == {"seen_on": "2024-06-15", "taken_at": "2024-06-15T10:30:00", "place": "57.16500, -2.10100"}
    for content in cleaned.files.values():
        image = Image.open(io.BytesIO(content))
        assert b"Private" not in content
        assert (image.format, image.size, dict(image.getexif())) == ("JPEG", (48, 64), {})
        assert image.getpixel((40, 8))[0] > 200 > image.getpixel((8, 8))[0]


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("I;16", (9, 9), 0x8000), "PNG", (128, 128, 128)),
        (Image.new("RGB", (9, 9), "red").convert("P"), "PNG", (255, 0, 0)),
        (Image.new("1", (1, 1), 1), "PNG", (255, 255, 255)),
        (Image.new("CMYK", (9, 9), (255, 0, 0, 0)), "JPEG", (0, 255, 255)),
    ],
)
def test_unusual_pixels_keep_their_look(image, kind, colour):
    assert opened(saved(image, kind)).getpixel((0, 0)) == pytest.approx(colour, abs=3)


def test_broken_metadata_does_not_refuse_a_photo():
    wrong_space = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    for options in ({"exif": b"Exif\x00\x00II*\x00\xff\xff"}, {"icc_profile": b"no"}, {"icc_profile": wrong_space}):
        assert opened(saved(Image.new("RGB", (9, 9)), "JPEG", **options)).size == (9, 9)


def test_large_photos_are_reduced():
    file = photo(size=(3000, 1500))
    assert (opened(file).size, opened(file, "small").size) == ((2560, 1280), (480, 240))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a JPEG, PNG, WebP or HEIC"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "not a JPEG"),
        (photo(kind="GIF").getvalue(), "not a JPEG"),
        (photo(size=(600, 600)).getvalue()[:2000], "damaged or incomplete"),
        (bytes(1_000_001), r"1\.1 MB, and the limit is 1 MB"),
        (saved(Image.new("1", (1001, 1000))).getvalue(), "1,001 by 1,000 pixels, more than the limit of 1 megapixels"),
    ],
    ids=["empty", "svg", "gif", "cut short", "bytes", "pixels"],
)
def test_refusals_name_the_cause(content, words):
    with pytest.raises(InputError, match=words):
        clean_image(io.BytesIO(content), Limits(photo_megabytes=1, photo_megapixels=1))


@pytest.mark.parametrize(
    "text",
    [
        "57.165, -2.101",
        "(57.165 \u22122.101)",
        "57,165; -2,101",
        "57.165N 2.101W",
        "N57.165 W2.101",
        "N 57.165, W 2.101",
        "2.101° W, 57.165° N",
        "57°9'54\"N 2°6'3.6\"W",
        "57° 9.9' n, 2° 6.06' w",
        "57.165, -2.101 ±20 m",
    ],
)
def test_ways_of_writing_coordinates(text):
    place = read_place(text)
    assert (place.latitude, place.longitude) == pytest.approx((57.165, -2.101))


@pytest.mark.parametrize(
    ("text", "latitude", "longitude", "radius"),
    [
        ("NN 1667 7128", 56.7969, -5.0036, 7.1),  # Ben Nevis
        ("nn166712", 56.7969, -5.0036, 70.7),
        ("NN17Q", 56.7969, -5.0036, 1414.2),
        ("TQ3080", 51.5080, -0.1281, 707.1),  # Trafalgar Square
        ("V 803 844", 51.9994, -9.7427, 70.7),  # Carrauntoohil
        ("WV6548", 49.1858, -2.1100, 707.1),  # St Helier
    ],
)
def test_grid_references_hold_their_landmarks(text, latitude, longitude, radius):
    place = read_place(text)
    north, east = (place.latitude - latitude) * 111_300, (place.longitude - longitude) * 111_300 * 0.6
    assert place.uncertainty == radius
    assert (north**2 + east**2) ** 0.5 < radius + 30


@pytest.mark.parametrize(
    "text",
    ["", "my garden", "91, 0", "0, 181", "nan, nan", "1e1, 2", "TQ308", "TQ 30 800", "AA1234", "5N 5S", "1°61' 2"],
)
def test_what_is_no_place_is_refused(text):
    with pytest.raises(InputError):
        read_place(text)
