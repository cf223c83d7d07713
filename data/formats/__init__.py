"""The label formats. Each finds a folder's labelled photos; `reading` does all that follows."""

from collections.abc import Callable
from pathlib import Path

from shelfsight.data.files import File
from shelfsight.data.formats import voc
from shelfsight.data.formats.entry import Entry
from shelfsight.data.problems import Problems

FORMATS: dict[str, Callable[[Path, list[File], Problems], list[Entry]]] = {"voc": voc.find_entries}
