"""The counts of `predict --csv`, as a spreadsheet opens them."""

import csv
from collections.abc import Mapping
from pathlib import Path

from shelfsight.support.errors import InputError

_HEADER = ("file", "name", "count")
_ENCODING = "utf-8-sig"  # Without the mark, Excel takes the file for its system's own encoding.


def require_replaceable(file: Path) -> None:
    """A file of labels may be called `.csv` too."""
    if file.is_file():
        with file.open(encoding=_ENCODING, errors="replace") as stream:
            if stream.readline(100).strip() not in ("", ",".join(_HEADER)):
                raise InputError(
                    f"--csv: {file} holds something else than counts. Name a new file."
                )


def write_counts(file: Path, counts: Mapping[str, Mapping[str, int]]) -> None:
    """A photo with nothing in it has a row with no name, so that it is not lost from the list."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding=_ENCODING, errors="backslashreplace", newline="") as stream:
        rows = csv.writer(stream)
        rows.writerow(_HEADER)
        for photo, found in counts.items():
            rows.writerows((_text(photo), _text(name), n) for name, n in (found or {"": 0}).items())


def _text(cell: str) -> str:
    """A spreadsheet would run these as formulas."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell
