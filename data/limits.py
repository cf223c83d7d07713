"""The largest input that is accepted."""

MAX_PIXELS = 100_000_000
MAX_BOXES_PER_IMAGE = 1_000
