"""Reads labelled folders as people save them. `run`, `check` and `evaluate` share this reader.

What has one sensible reading is read that way, with a warning where data is changed or left out.
What is ambiguous or unreadable is an error, and its file is not among the images.
"""

from shelfsight.data.reading.reader import Sources, read_dataset
from shelfsight.data.reading.requirements import require_readable, require_trainable

__all__ = ["Sources", "read_dataset", "require_readable", "require_trainable"]
