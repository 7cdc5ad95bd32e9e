"""What `embed` adds to its encoder's own time on camera-sized JPEGs, and its memory as the folder grows.

It needs the embed extra. The photos are simulated: smooth patches under fine grain, which give a camera's file size.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table, whole_command, whole_process
from PIL import Image

from smallcrowd.encoders import embedding, load_encoder

STAND_IN = """
import sys, numpy as np
from smallcrowd.encoders import Encoder, embedding
encode = lambda items: np.random.default_rng().random((len(items), 384), dtype=np.float32)
embedding.load_encoder = lambda *_: Encoder("random@0", encode, 384, 224)
embedding.embed(*sys.argv[1:])
"""


def photos(folder, number, size):
    """Copies of one photo, each with a time of its own, so that each is embedded."""
    random = np.random.default_rng(0)
    patches = Image.fromarray(random.integers(20, 236, (60, 80, 3), dtype=np.uint8)).resize(size, Image.BICUBIC)
    grain = random.integers(-8, 9, (size[1], size[0], 1), dtype=np.int16)
    folder.mkdir()
    Image.fromarray((np.asarray(patches) + grain).clip(0, 255).astype(np.uint8)).save(folder / "0.jpg", quality=90)
    content = (folder / "0.jpg").read_bytes()
    for place in range(number):
        (path := folder / f"{place}.jpg").write_bytes(content)
        os.utime(path, (place, place))
    return folder


def overhead(folder, encoder):
    """Seconds in the encoder, and what the rest adds, by the clock and in processor time. Loading is in neither."""
    spent = np.zeros(2)

    def now():
        return np.array([time.perf_counter(), time.process_time()])

    def encode(items):
        started, values = now(), encoder.encode(items)
        spent[:] += now() - started
        return values

    embedding.load_encoder = lambda *_: replace(encoder, encode=encode)
    started, _ = now(), embedding.embed(folder, f"{folder}.parquet")
    return spent[0], *((now() - started) / spent - 1)


def main(work):
    encoder, rows = load_encoder(None, "picture"), []
    for size in ((2048, 1536), (4000, 3000), (6000, 4000), (7728, 5152)):
        folder = photos(work / str(size[0]), 64, size)
        seconds, *added = overhead(folder, encoder)
        megabytes = (folder / "0.jpg").stat().st_size / 1e6
        rows.append([round(np.prod(size) / 1e6), megabytes, seconds / 64, *(f"{each:.0%}" for each in added)])
    print_table(["Megapixels", "MB", "Encoder's seconds a photo", "Added", "Added in processor time"], rows)
    rows = []
    for number in (30, 300):
        folder = photos(work / f"real{number}", number, (4000, 3000))
        rows.append(["DINOv2-small", number, whole_command("embed", folder, "-o", f"{folder}.parquet")[1]])
    for number in (10_000, 100_000):
        folder = photos(work / f"many{number}", number, (16, 12))
        rows.append(
            ["A stand-in", number, whole_process(sys.executable, "-c", STAND_IN, folder, f"{folder}.parquet")[1]]
        )
    print_table(["Encoder", "Photos", "Peak GiB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main(Path(work))
