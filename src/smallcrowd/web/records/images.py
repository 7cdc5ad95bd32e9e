"""From an uploaded file to upright JPEGs that hold pixels and nothing else."""

import io
import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

from PIL import ExifTags, Image, UnidentifiedImageError

from smallcrowd.data import InputError
from smallcrowd.encoders.pictures import plain_pixels
from smallcrowd.web.base.config import Limits
from smallcrowd.web.records.models import SIZES
from smallcrowd.web.records.places import write_place

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF")
decoding = threading.Semaphore(2)
"""A large photo takes hundreds of megabytes while it is decoded."""


@dataclass(frozen=True)
class Cleaned:
    files: dict[str, bytes]
    """By size."""
    width: int
    height: int
    hints: dict[str, str]


def clean_image(file: IO[bytes], limits: Limits) -> Cleaned:
    if (size := file.seek(0, io.SEEK_END)) > limits.photo_megabytes * 10**6:
        megabytes = math.ceil(size / 10**5) / 10
        raise InputError(f"The file is {megabytes:g} MB, and the limit is {limits.photo_megabytes} MB.")
    file.seek(0)
    too_many = f"more than the limit of {limits.photo_megapixels} megapixels. Save a smaller copy."
    try:
        with decoding, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > limits.photo_megapixels * 10**6:
                raise InputError(f"The photo is {image.width:,} by {image.height:,} pixels, {too_many}")
            hints = _hints(image)
            image.draft(None, (SIZES["full"],) * 2)
            pixels = plain_pixels(image, SIZES["full"])
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"The photo has {too_many}") from None
    except UnidentifiedImageError:
        raise InputError("The file is not a JPEG, PNG, WebP or HEIC photo.") from None
    except Exception as error:  # The decoders raise a dozen kinds of error for a damaged file.
        raise InputError("The photo is damaged or incomplete. Try saving it again.") from error
    return Cleaned(as_jpegs(pixels.copy()), pixels.width, pixels.height, hints)


def as_jpegs(pixels: Image.Image) -> dict[str, bytes]:
    """By size. It shrinks `pixels`."""
    files = {}
    for name, side in SIZES.items():
        pixels.thumbnail((side, side))
        pixels.save(buffer := io.BytesIO(), "JPEG", quality=88)
        files[name] = buffer.getvalue()
    return files


def _hints(image: Image.Image) -> dict[str, str]:
    hints = {}
    with suppress(Exception):
        exif = image.getexif()
        taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal) or exif[ExifTags.Base.DateTime]
        hints["seen_on"] = datetime.strptime(taken[:10].replace("-", ":"), "%Y:%m:%d").date().isoformat()
        hints["taken_at"] = datetime.strptime(hints["seen_on"] + taken[11:19], "%Y-%m-%d%H:%M:%S").isoformat()
    with suppress(Exception):
        gps, tag = image.getexif().get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
        latitude = _degrees(gps[tag.GPSLatitude], gps[tag.GPSLatitudeRef])
        longitude = _degrees(gps[tag.GPSLongitude], gps[tag.GPSLongitudeRef])
        # A camera without a fix writes zeros.
        if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
            hints["place"] = write_place(latitude, longitude)
    return hints


def _degrees(parts: Any, side: str) -> float:
    size: float = sum(float(part) / 60**place for place, part in enumerate(parts))
    return -size if side[0] in "SW" else size
