"""What a YOLO data set says beside its labels: the classes' names, and where its splits lie."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from shelfsight.data.files import File, folded, folders_holding, read_text, split_named
from shelfsight.data.formats.folder import Folder, parts_of
from shelfsight.data.limits import MAX_TEXT_BYTES
from shelfsight.data.problems import Unreadable

_NAME_LISTS = ("classes.txt", "labels.txt", "obj_names.txt")


@dataclass(frozen=True)
class Settings:
    file: File
    names: dict[int, str]
    paths: dict[str, list[str]] = field(default_factory=dict)  # By split, as they are written.
    has_keypoints: bool = False


def find_settings(folder: Folder) -> list[Settings]:
    """`data.yaml` comes before a list of names in the same folder."""
    lists = [file for file in folder.files if is_name_list(file)]
    found = []
    for file in [*folder.with_suffix(".yaml", ".yml"), *lists]:
        try:
            found.append(
                _read_list(folder.root, file) if file in lists else read_yaml(folder.root, file)
            )
        except Unreadable as error:
            if file == folder.chosen or file in lists or file.stem.lower().startswith("data"):
                folder.problems.error(file, str(error))
    return [settings for settings in found if settings]


def is_name_list(file: File) -> bool:
    return file.name.lower() in _NAME_LISTS or file.suffix.lower() in (".names", ".labels")


def read_yaml(root: Path, file: File) -> Settings | None:
    """All values stay text: YAML's own typing would call the class `no` false."""
    try:
        text = read_text(root / file, MAX_TEXT_BYTES).replace("\xa0", " ")  # From a web page.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"{getattr(error, 'problem', '')}{f', line {mark.line + 1}' if mark else ''}"
        hint = "; put a Windows path in single quotes" if "escape" in cause else ""
        raise Unreadable(f"is not valid YAML ({cause}{hint})") from error
    if not isinstance(document, dict) or "names" not in document:
        return None
    names = document["names"]
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(str(k).isdecimal() and type(n) is str for k, n in pairs):
        raise Unreadable("must give `names` as a list, or as lines of the form `0: name`")
    paths: dict[str, list[str]] = {}
    for key, value in document.items():
        written = [p for p in (value if isinstance(value, list) else [value]) if type(p) is str]
        if (split := split_named(key)) and (
            written := [p for p in written if p not in ("", "null", "~")]
        ):
            base = document.get("path") if type(document.get("path")) is str else ""
            paths[split] = [p if p[0] == "/" or not base else f"{base}/{p}" for p in written]
    return Settings(file, {int(k): name for k, name in pairs}, paths, "kpt_shape" in document)


def photos_by_split(folder: Folder, settings: Settings) -> dict[str, set[File]]:
    """Its paths are often those of another machine, or begin with a `../` too many. So the longest
    ending of each counts that exists, if possible beside the file."""
    places = {parts_of(str(place)): place for place in folders_holding(folder.photos)}
    places |= {parts_of(str(file)): file for file in folder.with_suffix(".txt")}
    bases = [parts_of(str(base)) for base in settings.file.parents]
    found: dict[str, set[File]] = {}
    for split, paths in settings.paths.items():
        for path in paths:
            parts = parts_of(path)
            endings = [parts[start:] for start in range(len(parts))] or [()]
            place = next((places[b + e] for e in endings for b in bases if b + e in places), None)
            if place is None:
                folder.problems.warn(settings.file, f"names a split that is absent ({path})")
            else:
                found.setdefault(split, set()).update(_photos_at(folder, place))
    return found


def _photos_at(folder: Folder, place: File) -> Iterator[File]:
    if folded(place.suffix) != ".txt":
        yield from (
            photo for photo in folder.photos if photo.parts[: len(place.parts)] == place.parts
        )
        return
    for line in read_text(folder.root / place, MAX_TEXT_BYTES).splitlines():
        if len(found := folder.photos_called(line, place)) == 1:
            yield found[0]


def _read_list(root: Path, file: File) -> Settings | None:
    lines = read_text(root / file, MAX_TEXT_BYTES).rstrip().splitlines()
    return Settings(file, dict(enumerate(lines))) if lines else None
