"""Results as aligned text."""

from collections.abc import Sequence
from pathlib import Path

from rich.cells import cell_len

from shelfsight.support.terminal import out, printable


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Rich's tables cut or fold what is wider than the screen, and these paths get copied."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        out.print("  ".join(padded).rstrip())


def labelled(label: str, lines: Sequence[str]) -> list[tuple[str, str]]:
    return [("" if index else label, line) for index, line in enumerate(lines)]


def scores_line(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in scores.items())


def short_path(path: Path | str) -> str:
    here = str(Path.cwd())
    return "." if str(path) == here else str(path).removeprefix(f"{here}/")
