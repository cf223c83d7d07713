"""A progress bar that shows only on a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from rich.progress import track

from shelfsight.support.terminal import err

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], doing: str, total: int) -> Iterable[Item]:
    return track(items, doing, total, console=err, transient=True) if err.is_terminal else items
