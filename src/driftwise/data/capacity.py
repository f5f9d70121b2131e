"""The most that driftwise reads. Past a limit it refuses, before the memory has been spent."""

MOST_COLUMNS = 20_000
MOST_CLASSES = 1_000
# A code fits in a byte, beside that of a missing value.
MOST_CATEGORIES = 255
MOST_LABEL_BYTES = 4_000
MOST_PERIODS = 10_000
MOST_CELL_BYTES = 1 << 20
MOST_LINE_BYTES = 16 << 20
MOST_TRAINING_CELLS = 2_000_000_000
MOST_PIXELS = 150_000_000
MOST_UNPACKED_BYTES = 64 << 30
# Past `FREELY_UNPACKED_BYTES`, a compressed file may grow at most `MOST_UNPACKING_RATIO` times.
FREELY_UNPACKED_BYTES = 256 << 20
MOST_UNPACKING_RATIO = 200
# A workbook is held in memory whole, empty cells included.
MOST_WORKBOOK_BYTES = 2 << 30
MOST_SHEET_CELLS = 50_000_000
