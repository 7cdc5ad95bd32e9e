"""Draws a simulated example for `smallcrowd collect`: pictures of flowers, and labels for most of them.

python examples/draw_flowers.py FOLDER
"""

import csv
import math
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter

PETALS = {"cornflower": (9, "#4169e1"), "daisy": (14, "#fffff4"), "poppy": (5, "#dc2a1e")}
N_PICTURES, N_LABELLED, ACCURACY = 150, 135, 0.92
chance = random.Random(0)


def draw(name):
    picture = Image.new("RGB", (640, 480), (chance.randint(50, 90), chance.randint(110, 150), 60))
    pen, (n_petals, colour) = ImageDraw.Draw(picture), PETALS[name]
    x, y, size, turn = chance.randint(220, 420), chance.randint(170, 310), chance.randint(50, 110), chance.random()
    pen.line((x, y, x + chance.randint(-60, 60), 480), "#24501c", 8)
    for petal in range(n_petals):
        angle = math.tau * (petal + turn) / n_petals
        for out in (0.4, 0.6, 0.8, 1):
            pen.circle(
                (x + out * size * math.cos(angle), y + out * size * math.sin(angle)), size * 2 / n_petals, colour
            )
    pen.circle((x, y), size / 3.5, "#f2c200" if name == "daisy" else "#22223a")
    return picture.filter(ImageFilter.GaussianBlur(chance.choice([1, 1, 2, 6])))


def main(folder):
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    (folder / "SIMULATED.txt").write_text("The pictures are drawn, and no person gave these labels.\n")
    rows = [("task", "worker", "label")]
    for number in range(N_PICTURES):
        name, file = chance.choice([*PETALS]), f"{number:03}.jpg"
        draw(name).save(folder / "photos" / file)
        for worker in chance.sample(range(1, 7), 3 * (number < N_LABELLED)):
            said = name if chance.random() < ACCURACY else chance.choice(sorted(PETALS.keys() - {name}))
            rows.append((file, f"simulated {worker}", said))
    with (folder / "labels.csv").open("w", newline="") as table:
        csv.writer(table).writerows(rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
