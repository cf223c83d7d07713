"""A folder for each class and no label file: the data of a classifier."""

import re
from functools import partial
from pathlib import Path

from shelfsight.data.files import File, folded, names_a_role, split_named
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder
from shelfsight.data.formats.voc import is_other_xml
from shelfsight.data.names import clean_name

_LABELS_OF_MANY = re.compile(r".*(annotation|instances|coco|label).*\.(json|csv)|data\.ya?ml")


def find_entries(folder: Folder) -> list[Entry]:
    """Nothing, unless the folder is of this kind."""
    root, files, photos, problems = folder.root, folder.files, folder.photos, folder.problems
    folders, splits = _class_folders(photos)
    if len({parts for parts in folders.values() if parts}) < 2 or _has_labels(root, files, photos):
        return []
    entries = []
    folder.claimed.update(photos)
    for photo, parts in folders.items():
        if not parts:
            problems.warn(photo, "is left out: it is in no class's folder")
        elif len(parts) > 1:
            inner, outer = parts[-1], parts[0]
            problems.error(photo, f"is in a folder within a class's folder ({inner} in {outer})")
        elif name := folder_name(parts[0]):
            entries.append(Entry(photo, photo, partial(Labels, None, [], name), splits.get(photo)))
        else:
            problems.error(photo, "is in a folder whose name is blank or not in UTF-8")
    return entries


def folder_name(folder: str) -> str:
    """The class that a folder names, or nothing if that can't be stored."""
    return clean_name(folder) if folder.encode(errors="replace").decode() == folder else ""


def _class_folders(photos: list[File]) -> tuple[dict[File, tuple[str, ...]], dict[File, str]]:
    """Each photo's folders that may name its class, and its split.

    A whole level is judged at once, so that a class may be called `train` or `labels`.
    """
    kept: dict[File, tuple[str, ...]] = dict.fromkeys(photos, ())
    splits: dict[File, str] = {}
    for depth in range(max((len(photo.parts) - 1 for photo in photos), default=0)):
        level = {photo: photo.parts[depth] for photo in photos if len(photo.parts) > depth + 1}
        named = {name: split_named(name) for name in set(level.values())}
        if not splits and (all(named.values()) or len(set(named.values()) - {None}) > 1):
            splits = {photo: split for photo, name in level.items() if (split := named[name])}
        elif all(map(names_a_role, named)) or (len(named) == 1 and not any(kept.values())):
            continue  # It only wraps the rest.
        else:
            kept |= {photo: (*kept[photo], name) for photo, name in level.items()}
    return kept, splits


def _has_labels(root: Path, files: list[File], photos: list[File]) -> bool:
    """Labels of any format, also one that we don't read: their folders are no classes."""
    stems = {folded(photo.stem) for photo in photos}
    return any(
        _LABELS_OF_MANY.fullmatch(file.name.lower())
        or (file.suffix.lower() in (".txt", ".json") and folded(file.stem) in stems)
        or (file.suffix.lower() == ".xml" and not is_other_xml(root / file))
        for file in files
    )
