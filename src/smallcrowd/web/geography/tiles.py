"""Map tiles of land, water and towns, for a site that has no tile server."""

from functools import lru_cache

import numpy as np

from smallcrowd.web.base.texts import markup
from smallcrowd.web.geography.coasts import SIDE, rings_in
from smallcrowd.web.geography.gazetteer import towns

MOST_ZOOM = 12
"""The shorelines are too rough for a closer view. `background.js` stops there too."""
CELL = np.array([64, 32])
"""Each cell of this many pixels offers its largest town for naming."""
LETTER, LINE, MOST_LETTERS = 7, 26, 30
"""The room that a name needs, in pixels, and the longest name."""


def names_in(zoom: int, x: int, y: int) -> list[tuple[str, float, float]]:
    """Towns and their pixels. The choice looks beyond the tile, so that its neighbours draw the rest of a cut name."""
    known = towns()
    pixels = known.points * SIDE * 2**zoom - np.array([x, y]) * SIDE
    (around,) = np.nonzero(((pixels >= -2 * SIDE) & (pixels < 3 * SIDE)).all(1))
    cells = (pixels[around] + 2 * SIDE) // CELL
    offered = around[np.sort(np.unique(cells[:, 0] * SIDE + cells[:, 1], return_index=True)[1])]
    names, at = [name[:MOST_LETTERS] for name in known.names[offered]], pixels[offered]
    reach = np.array([len(name) + 2 for name in names]) * LETTER / 2
    apart = np.abs(at[:, None] - at)
    hidden = np.tril((apart[..., 0] < reach[:, None] + reach) & (apart[..., 1] < LINE), -1).any(1)
    seen = (np.abs(at[:, 0] - SIDE / 2) < SIDE / 2 + reach) & (np.abs(at[:, 1] - SIDE / 2) < SIDE / 2 + LINE)
    return [(names[each], at[each, 0], at[each, 1]) for each in np.flatnonzero(seen & ~hidden)]


@lru_cache(maxsize=512)
def draw_tile(zoom: int, x: int, y: int) -> str:
    rings = [(is_land, " ".join(f"{value:g}" for value in ring.flat)) for is_land, ring in rings_in(zoom, x, y)]
    return markup("geography/tile.svg.jinja", side=SIDE, rings=rings, names=names_in(zoom, x, y) if zoom > 3 else ())
