"""Collects what is wrong with a folder.

A message reads on from the file's name. Its cause comes first and is the same for every file, and
what is particular to one file follows in brackets, so that messages can be grouped by cause.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from shelfsight.data.annotation import Problem
from shelfsight.support.phrases import listed

WHOLE_FOLDER = "."


class Unreadable(Exception):
    """A file can't be read, or can be read in two ways."""


@contextmanager
def malformed_as_unreadable() -> Iterator[None]:
    """For code that walks a document, and takes its structure on trust."""
    try:
        yield
    except KeyError as error:
        raise Unreadable(f"lacks a value that its format needs ({error})") from error
    except (TypeError, ValueError, AttributeError, IndexError, ZeroDivisionError) as error:
        raise Unreadable(f"is not laid out as its format says ({error})") from error


class Problems(list[Problem]):
    def warn(self, file: object, message: str) -> None:
        self.append(Problem(str(file), "warning", message))

    def error(self, file: object, message: str) -> None:
        self.append(Problem(str(file), "error", message))

    @contextmanager
    def reading(self, file: object) -> Iterator[None]:
        """Records `Unreadable` as an error of `file`, and goes on."""
        try:
            yield
        except Unreadable as error:
            self.error(file, str(error))


def some(items: Sequence[object]) -> str:
    return listed([str(item) for item in items], most=3)


def group_by_cause(problems: Iterable[Problem]) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """Maps (severity, cause) to (file, particulars), errors first."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.severity):
        cause, _, particulars = problem.message.partition(" (")
        groups[problem.severity, cause].append((problem.file, particulars.removesuffix(")")))
    return groups
