"""Reads lists such as ImageSets/Main/train.txt."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from os.path import commonprefix
from pathlib import Path

from shelfsight.data.files import (
    File,
    folded,
    folder_split,
    folders_holding,
    location,
    read_text,
    split_named,
)
from shelfsight.data.formats.entry import Entry
from shelfsight.data.images import IMAGE_SUFFIXES
from shelfsight.data.limits import MAX_TEXT_BYTES
from shelfsight.data.problems import Problems, Unreadable, some

UNNAMED = "default"  # CVAT's list of a task that has no subset.
_LIST_FOLDERS = (("imagesets", "main"), ("imagesets",), ())  # The first that has lists counts.


@dataclass
class SplitList:
    file: File
    split: str
    scope: File  # The folder whose images it speaks of, such as one year of a VOCdevkit.
    members: set[Entry] = field(default_factory=set)


def read_split_lists(
    root: Path, files: list[File], entries: list[Entry], problems: Problems
) -> list[SplitList]:
    by_stem = defaultdict(list)
    for entry in entries:
        by_stem[folded(entry.image.stem)].append(entry)

    lists = []
    for group in _find_lists(files, folders_holding(entry.image for entry in entries)):
        found, any_lines = Problems(), False
        for listing in group:
            try:
                lines = _read_lines(root / listing.file)
            except Unreadable as error:
                problems.error(listing.file, str(error))
                continue
            any_lines |= bool(lines)
            _find_members(listing, lines, by_stem, found)
        # Outside ImageSets, a test.txt that names no image is just a text file.
        official = "imagesets" in location(group[0].file)
        if (official and any_lines) or any(listing.members for listing in group):
            lists += group
            problems += found
    return lists


def _find_lists(files: list[File], with_images: set[File]) -> list[list[SplitList]]:
    """The lists of each scope. Lists by class, like `cat_val.txt`, count if there is no other."""
    ranked: dict[File, dict[tuple[int, bool], list[SplitList]]] = defaultdict(dict)
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    with_classes = {file.parent for file in texts if _is_surely_by_class(file.stem)}
    for file in texts:
        folders = tuple(map(folded, file.parts[:-1]))
        rank = next(
            n for n, end in enumerate(_LIST_FOLDERS) if not end or folders[-len(end) :] == end
        )
        depth = len(_LIST_FOLDERS[rank])
        if depth == 0 and "imagesets" in folders:
            continue  # The lists of other tasks: Segmentation, Layout, Action.
        split = UNNAMED if depth and folded(file.stem) == UNNAMED else split_named(file.stem)
        # Among such lists, train_val.txt is that of a class called train.
        by_class = split is None or bool(depth and "_" in file.stem and file.parent in with_classes)
        if by_class and depth:
            split = split_named(file.stem.rpartition("_")[2]) or split
        if split:
            scope = file.parents[depth]
            if not depth and scope not in with_images:
                scope = scope.parent  # Such as `splits/train.txt`.
            ranked[scope].setdefault((rank, by_class), []).append(SplitList(file, split, scope))
    return [groups[min(groups)] for groups in ranked.values()]


def _is_surely_by_class(stem: str) -> bool:
    name, _, split = stem.rpartition("_")
    return bool(name and split_named(split)) and (name == split or not split_named(stem))


def _read_lines(path: Path) -> list[str]:
    text = read_text(path, MAX_TEXT_BYTES)
    return [line.strip() for line in text.splitlines() if line.strip()]


def _find_members(
    listing: SplitList, lines: list[str], by_stem: dict[str, list[Entry]], problems: Problems
) -> None:
    unknown = []
    for line in lines:
        matches = (_look_up(name, listing, by_stem) for name in _readings(line))
        found = next(filter(None, matches), [])
        if len(found) == 1:
            listing.members.add(found[0])
        elif found:
            images = some([entry.image for entry in found])
            problems.error(listing.file, f"names several images at once ({line}: {images})")
        elif not line.startswith("#"):
            unknown.append(line[:80])
    if unknown:
        problems.warn(
            listing.file, f"names images that are missing or unlabelled ({some(unknown)})"
        )


def _readings(line: str) -> Iterator[File]:
    """A line is a name or a path, with or without a suffix; a flag or an XML path may follow."""
    before_flag = re.sub(r"[\s,;]+(-1|0|1)$", "", line)
    first, *rest = line.split()
    before_xml = first if rest and rest[-1].lower().endswith(".xml") else line
    for text in dict.fromkeys((line, before_flag, before_xml)):
        name = File(text.strip("\"'").replace("\\", "/"))
        yield name
        if name.suffix.lower() in IMAGE_SUFFIXES or name.suffix.lower() == ".xml":
            yield name.with_suffix("")


def _look_up(name: File, listing: SplitList, by_stem: dict[str, list[Entry]]) -> list[Entry]:
    """The entries of this name in the list's scope; of several, those that fit best."""
    found = by_stem.get(folded(name.name), [])
    found = [entry for entry in found if listing.scope in entry.folders]
    if len(found) < 2:
        return found

    def fit(entry: Entry) -> tuple[bool, int, bool, bool]:
        folders = location(entry.image)[len(location(listing.scope / name.name)) :]
        return (
            folders == location(name),
            len(commonprefix([folders[::-1], location(name)[::-1]])),
            entry.image.stem == name.name,
            folder_split(entry.image) == listing.split,
        )

    best = max(map(fit, found))
    return [entry for entry in found if fit(entry) == best]
