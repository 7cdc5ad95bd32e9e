"""What a scheme asks of its recorders, and where."""

from dataclasses import dataclass

from smallcrowd.data.errors import InputError
from smallcrowd.web.schemes.features import check_line

Boxes = tuple[tuple[float, ...], ...]
"""Each is south, west, north and east, in degrees."""
MOST_LETTERS = 40


def check_boxes(what: str, boxes: Boxes) -> None:
    for box in boxes:
        if len(box) != 4 or not (-90 <= box[0] < box[2] <= 90 and -180 <= box[1] < box[3] <= 180):
            raise InputError(f"{what} must be boxes of south, west, north and east, such as [[49.8, -8.7, 61, 1.8]].")


def in_boxes(boxes: Boxes, latitude: float, longitude: float) -> bool:
    return any(south <= latitude <= north and west <= longitude <= east for south, west, north, east in boxes)


@dataclass(frozen=True)
class Recording:
    """The optional fields of the record form. One without choices is not asked for."""

    count: bool = False
    """Ask how many there were."""
    sexes: tuple[str, ...] = ()
    """The choices, such as `["female", "male"]`."""
    life_stages: tuple[str, ...] = ()
    """The choices, such as `["larva", "adult"]`."""

    def __post_init__(self) -> None:
        for key, choices in (("sexes", self.sexes), ("life_stages", self.life_stages)):
            for choice in choices:
                check_line(f"Each of the {key}", choice)
                if len(choice) > MOST_LETTERS or choices.count(choice) > 1:
                    raise InputError(f"The {key} must differ, and have up to {MOST_LETTERS} characters: {choice!r}.")
