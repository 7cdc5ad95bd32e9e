"""The sheet for an expert who works offline: each task's picture or text, and a drop-down of the classes."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Ids, InputError, Labels, warn, with_fields
from smallcrowd.data.frames import to_frame
from smallcrowd.data.progress import steps
from smallcrowd.io.side.verdicts import filled_rows
from smallcrowd.io.write import write_frame, write_text
from smallcrowd.quality.wording import listed

MOST_PICTURES, _MOST_CHARACTERS, _WIDTH, _HEIGHT = 5000, 30_000, 640, 480


def write_sheet(path: Path, tasks: Ids, labels: Labels, classes: Classes) -> None:
    if path.is_file() and len(filled_rows(path, encoding=labels.encoding, sets=classes)[0]):
        raise InputError(f"{path}: this sheet holds verdicts, which would be lost. Give the next one another name.")
    kind, shown = labels.listed and labels.listed.kind, [""] * len(tasks)
    if labels.listed and kind:
        shown = [(code >= 0 and labels.listed.content[code]) or "" for code in labels.listed.ids.find(tasks)]
        shown = [text[:_MOST_CHARACTERS] + " [cut short]" * (len(text) > _MOST_CHARACTERS) for text in shown]
    pictures = {}
    if kind == "picture" and path.suffix.lower() == ".xlsx":
        pictures = _pictures(tasks, shown)
        shown = ["" if row in pictures else "This picture cannot be shown." for row in range(len(tasks))]
    columns = {"task": tasks.values} | ({f"{kind} to judge": np.array(shown, object)} if kind else {})
    frame = with_fields(to_frame(columns | {"verdict": np.full(len(tasks), None)}), labels.fields)

    def lay_out(workbook: Any, sheet: Any) -> None:
        (hidden := workbook.add_worksheet("classes")).hide()  # A list written out could hold no commas, and few names.
        for row, name in enumerate(
            choices := dict.fromkeys(["?", *classes.take(~classes.is_group & ~classes.is_set).text])
        ):
            write_text(hidden, row, 0, name)
        rule = {"validate": "list", "source": f"=classes!$A$1:$A${len(choices)}", "show_error": not classes.multiple}
        # Only a warning, since an expert may name a class that the crowd never did. A set such as a;b gets none.
        sheet.data_validation(1, len(columns), len(tasks) or 1, len(columns), rule | {"error_type": "warning"})
        # As text, or a spreadsheet would turn a class such as 007 or 1-2 into a number or a date.
        style = workbook.add_format({"num_format": "@", "valign": "top", "text_wrap": True})
        sheet.set_column_pixels(0, frame.width - 1, 200, style)
        sheet.set_column_pixels(1, 1, _WIDTH + 8 if kind else 200, style)
        for row, (jpeg, scale) in pictures.items():
            place = {"x_scale": scale, "y_scale": scale, "x_offset": 4, "y_offset": 4, "object_position": 1}
            sheet.insert_image(row + 1, 1, "picture.jpg", {"image_data": jpeg, **place})
        for row, text in enumerate(shown, 1):  # Sorting moves pictures and not heights, so their rows are all alike.
            lines = sum(1 + len(line) // 80 for line in text.split("\n"))
            sheet.set_row_pixels(row, _HEIGHT + 8 if pictures else min(20 * lines + 8, 545))

    write_frame(frame, None if str(path) == "-" else path, sheet=True, lay_out=lay_out)


def _pictures(tasks: Ids, paths: list[str]) -> dict[int, tuple[io.BytesIO, float]]:
    """By row, a small JPEG and the scale at which it fills its cell."""
    from smallcrowd.encoders.pictures import open_picture

    if len(paths) > MOST_PICTURES:
        raise InputError(f"A workbook takes {MOST_PICTURES:,} pictures, and {len(paths):,} are wanted. Give --batch.")
    pictures, faults = {}, []
    with steps("Shrinking pictures", len(paths)) as step:
        for row, path in enumerate(paths):
            try:
                (picture := open_picture(path, 600)).thumbnail((800, 800))
                picture.save(jpeg := io.BytesIO(), "JPEG")
                pictures[row] = jpeg, min(_WIDTH / picture.width, _HEIGHT / picture.height)
            except InputError as error:
                faults.append(f"{tasks.text_of(row)} ({error if path else '--tasks gives no file for it'})")
            step()
    if faults:
        warn(f"The sheet lacks {len(faults):,} of its pictures: {listed(faults, 10)}.")
    return pictures
