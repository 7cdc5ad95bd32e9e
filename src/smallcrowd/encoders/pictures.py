"""From what a camera or phone wrote to upright pixels in standard colours. The site shares this, without the extra."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from smallcrowd.data import InputError

register_heif_opener(thumbnails=False)
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")


def open_picture(source: Path | str | bytes, side: int = 224, longest: int = 0) -> Image.Image:
    """Upright, for an encoder that wants `side` pixels each way, or else at most `longest`."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=_FORMATS) as image:
            image.draft(None, (side, side))
            return plain_pixels(image, longest or 5 * side)
    except UnidentifiedImageError:
        raise InputError("it is not a picture") from None
    except Exception as error:  # The decoders raise a dozen kinds of error for a damaged file.
        raise InputError(getattr(error, "strerror", None) or str(error).strip().rstrip(".")) from error


def plain_pixels(opened: Image.Image, side: int) -> Image.Image:
    """Upright, in sRGB, at most `side` pixels long, and without metadata."""
    profile = opened.info.get("icc_profile")
    opened.load()
    image = opened
    with suppress(Exception):  # Broken metadata is no reason to refuse the picture.
        image = ImageOps.exif_transpose(opened)
    if image.mode == "F":  # Measurements have no fixed range.
        values = np.nan_to_num(np.asarray(image))
        image = Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
    if image.mode.startswith("I"):
        image = image.convert("I").point(lambda value: value * (1 / 256)).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    image.thumbnail((side, side))
    if profile:
        # Colours decide identifications, and phones save in a wider space than a bare JPEG is shown in.
        with suppress(ImageCms.PyCMSError, OSError):
            standard = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), standard, outputMode="RGB") or image
    return Image.frombytes("RGB", image.size, image.convert("RGB").tobytes())
