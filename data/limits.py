"""The largest input that is accepted."""

MAX_PIXELS = 100_000_000
MAX_JPEG_2000_PIXELS = 64_000_000  # Its decoder takes 24 bytes a pixel or more.
MAX_SIDE = 1_000_000  # The limit of libpng. Each row also costs Pillow a pointer.
MAX_BOXES_PER_IMAGE = 1_000
MAX_IMAGE_BYTES = 512 * 2**20
MAX_TEXT_BYTES = 8 * 2**20  # An XML file or a split list.
