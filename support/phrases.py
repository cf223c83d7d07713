"""Pieces of the sentences that go with scores."""

from collections.abc import Sequence

MOST_LISTED = 5


def counted(number: int, noun: str) -> str:
    ending = "es" if noun.endswith(("s", "x")) else "s"
    return f"{number:,} {noun}{'' if number == 1 else ending}"


def listed(items: Sequence[str]) -> str:
    more = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
