"""The label formats. Each finds a folder's labelled photos; `reading` does all that follows."""

from collections.abc import Callable

from shelfsight.data.formats import (
    class_folders,
    coco,
    cvat,
    label_studio,
    labelme,
    tables,
    voc,
    yolo,
)
from shelfsight.data.formats.entry import Entry
from shelfsight.data.formats.folder import Folder

Reader = Callable[[Folder], list[Entry]]

CLASS_FOLDERS = "class folders"
FORMATS: dict[str, Reader] = {
    "voc": voc.find_entries,
    "coco": coco.find_entries,
    "cvat": cvat.find_entries,
    "labelme": labelme.find_entries,
    "label-studio": label_studio.find_entries,
    "open-images": tables.find_open_images,
    "tensorflow-csv": tables.find_tensorflow,
    "yolo": yolo.find_entries,  # The last, since it takes the photos that are left for background.
}
# Nothing marks these, so they count only where there are no others.
LAST_RESORTS: dict[str, Reader] = {
    "yolo": yolo.find_unnamed,
    CLASS_FOLDERS: class_folders.find_entries,
}


def find_entries(folder: Folder) -> dict[str, list[Entry]]:
    """By format."""
    found = {name: entries for name, read in FORMATS.items() if (entries := read(folder))}
    for name, read in LAST_RESORTS.items():
        if not found and (entries := read(folder)):
            found = {name: entries}
    return found
