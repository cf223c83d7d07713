"""CSV files with a row for each box: those of Open Images, and of TensorFlow's detection API."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.files import File, read_text
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder, Listed
from shelfsight.data.formats.values import class_name, number, number_or_none, stated_size
from shelfsight.data.limits import MAX_LABELS_BYTES
from shelfsight.data.problems import Unreadable

Rows = list[tuple[str, dict[str, str]]]  # Each with the words for where it stands.

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_TITLE_LINES = 10  # A spreadsheet may have so many above the header.


def find_open_images(folder: Folder) -> list[Entry]:
    return _find(folder, "imageid", "labelname", partial(_open_images_labels, _class_names(folder)))


def find_tensorflow(folder: Folder) -> list[Entry]:
    return _find(folder, "filename", "class", _tensorflow_labels)


def _open_images_labels(names: dict[str, str], rows: Rows) -> Labels:
    objects = []
    for where, row in rows:
        if any(row[key] for key in ("labelname", *_CORNERS)) and row.get("confidence") != "0":
            name = class_name(names.get(row["labelname"], row["labelname"]), where)
            flags = (row.get(key) == "1" for key in ("isgroupof", "istruncated"))
            objects.append(LabelledObject(name, _box(row, where), *flags))
    return Labels(None, objects, in_fractions=True)


def _tensorflow_labels(rows: Rows) -> Labels:
    objects = [
        LabelledObject(class_name(row["class"], where), _box(row, where))
        for where, row in rows
        if any(row[key] for key in ("class", *_CORNERS))
    ]
    first = rows[0][1]
    return Labels(stated_size(first.get("width"), first.get("height")), objects)


def _box(row: dict[str, str], where: str) -> tuple[float, float, float, float]:
    x0, y0, x1, y1 = (_decimal(row[corner], where) for corner in _CORNERS)
    return x0, y0, x1, y1


def _decimal(text: str, where: str) -> float:
    whole, comma, rest = text.partition(",")
    if comma and len(rest) == 3 and number_or_none(whole) and len(whole) <= 3:
        raise Unreadable(
            f"has a number that reads two ways; write no comma in it ({text}, {where})"
        )
    return number(text.replace(",", "."), where)


def _find(folder: Folder, image: str, name: str, read: Callable[[Rows], Labels]) -> list[Entry]:
    entries = []
    for file in folder.with_suffix(".csv", ".tsv"):
        by_image = defaultdict(list)
        try:
            for where, row in _rows(folder, file, {image, name, *_CORNERS}):
                by_image[row[image]].append((where, row))
        except Unreadable as error:
            folder.problems.error(file, str(error))
            continue
        listed = (Listed((photo,), partial(read, rows)) for photo, rows in by_image.items())
        entries += folder.entries_of(file, listed)
    return entries


def _rows(folder: Folder, file: File, needed: set[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Nothing, unless a header near the top has the `needed` columns."""
    start = b""
    with suppress(OSError), (folder.root / file).open("rb") as stream:
        start = stream.read(8192).replace(b"\0", b"")
    if missing := [column for column in needed if column not in _key(start.decode("latin-1"))]:
        if not missing[1:]:
            folder.problems.warn(file, f"is ignored: it lacks a column ({missing[0]})")
        return
    text = read_text(folder.root / file, MAX_LABELS_BYTES)
    for delimiter in ",;\t|":
        lines = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            tops = ([*map(_key, line)] for line in islice(lines, _TITLE_LINES))
            if not (header := next((top for top in tops if needed <= set(top)), None)):
                continue
            if any(header.count(column) > 1 for column in needed):
                raise Unreadable("has two columns of the same name")
            for line in lines:
                cells, where = [cell.strip() for cell in line], f"line {lines.line_num}"
                if any(cells[len(header) :]):
                    raise Unreadable(f"has a row with more cells than its header ({where})")
                if any(cells) and [*map(_key, cells)] != header:
                    yield where, dict(zip(header, cells + [""] * len(header), strict=False))
        except csv.Error as error:
            raise Unreadable(f"is no valid CSV ({error}, line {lines.line_num})") from error
        return


def _key(title: str) -> str:
    return re.sub(r"[\s_-]", "", title.lower())


def _class_names(folder: Folder) -> dict[str, str]:
    """Open Images calls its classes by codes such as /m/01g317."""
    names: dict[str, str] = {}
    for file in folder.with_suffix(".csv"):
        if "class" in file.stem.lower():
            with suppress(Unreadable, csv.Error):
                lines = csv.reader(read_text(folder.root / file, MAX_LABELS_BYTES).splitlines())
                names |= {line[0]: line[1] for line in lines if len(line) == 2}
    return names
