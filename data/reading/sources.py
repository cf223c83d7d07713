"""From what a user names as data, to its files."""

import os
from contextlib import suppress
from pathlib import Path

from shelfsight.data.files import File, find_files
from shelfsight.data.formats.folder import Folder
from shelfsight.data.formats.yolo_settings import read_yaml
from shelfsight.data.images import IMAGE_SUFFIXES
from shelfsight.data.problems import Problems, Unreadable
from shelfsight.data.reading.archives import unpack
from shelfsight.support.errors import InputError

_YAML, _OF_MANY = (".yaml", ".yml"), (".json", ".csv", ".xml")


def require_source(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not (
        path.is_dir() or (path.is_file() and path.suffix.lower() in (".zip", *_YAML, *_OF_MANY))
    ):
        raise InputError(f"{path} is not a folder, a zip, a data.yaml or a file of labels.")


def open_source(path: Path) -> Folder:
    require_source(path)
    problems, suffix = Problems(), path.suffix.lower()
    if path.is_dir() or suffix == ".zip":
        root = path if path.is_dir() else unpack(path)
        return Folder(root, find_files(root, problems), problems)

    path = Path(os.path.normpath(path.absolute()))
    tops = _folders_of_yaml(path) if suffix in _YAML else [_folder_with_photos(path)]
    root = Path(os.path.commonpath(tops))
    found = (f for top in tops for f in find_files(root, problems, File(top.relative_to(root))))
    chosen, kept = (
        File(path.relative_to(root)),
        IMAGE_SUFFIXES | {".txt"} if suffix in _YAML else IMAGE_SUFFIXES,
    )
    files = {file for file in found if file.suffix.lower() in kept or _names_classes(file, suffix)}
    return Folder(root, sorted({chosen, *files}), problems, chosen)


def _names_classes(file: File, beside: str) -> bool:
    return beside == file.suffix == ".csv" and "class" in file.stem


def _folder_with_photos(label_file: Path) -> Path:
    """COCO keeps `annotations` beside the photos' folders."""
    own = find_files(label_file.parent, Problems())
    has_photos = any(file.suffix.lower() in IMAGE_SUFFIXES for file in own)
    return label_file.parent if has_photos else label_file.parent.parent


def _folders_of_yaml(file: Path) -> list[Path]:
    """Its own, and those elsewhere that it names."""
    tops = [file.parent]
    with suppress(Unreadable):  # The format's reader says why.
        settings = read_yaml(file.parent, File(file.name))
        for written in (
            (path for paths in settings.paths.values() for path in paths) if settings else ()
        ):
            place = Path(os.path.normpath(file.parent / written))
            # Roboflow writes `../train/images` for `train/images`.
            is_beside = (file.parent / written.removeprefix("../")).exists() and written[0] != "/"
            if place.exists() and not is_beside:
                above = (
                    folder.parent for folder in (place, *place.parents) if folder.name == "images"
                )
                tops.append(next(above, place if place.is_dir() else place.parent))
    return tops
