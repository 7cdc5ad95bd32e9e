"""The sizes past which input is refused. Each lies far above real use; docs/reference/formats.md states them."""

CELL_CHARACTERS = 16 * 2**20
COLUMNS = 100_000
FREE_COLUMNS = 16_384
"""Past these, a short table must use one in a hundred, unless its header says which to read."""
ROWS = 2_000_000_000
"""In one process, where a row's number must fit 32 bits."""
JSON_DEPTH = 100
SHEET_CELLS = 50_000_000
FREE_SHEET_CELLS = 4_000_000
SHEET_RATIO = 20
"""Past the free cells, a sheet may span this many times the rows and columns that hold anything."""
ARCHIVE_FILES = 20_000

FREE_UNPACKED_BYTES = 256 * 2**20
"""Up to this size anything may be unpacked, since small and sparse tables pack very tightly."""
UNPACK_RATIO = 200

CLASSES = 1_000_000
"""Without a declared class list."""
