"""Bounds the pixels that are being decoded, which is what takes a process's memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from shelfsight.serving.limits import MAX_RUNNING_PIXELS
from shelfsight.serving.memory import note_freed

POLL_SECONDS = 0.1
BYTES_PER_PIXEL = 3  # The least that a decoded one takes.

IsWanted = Callable[[], bool]
"""Says whether the caller still waits for the answer."""


class CallerLeft(Exception):
    pass


def always() -> bool:
    return True


@dataclass(eq=False)
class _Turn:
    pixels: int
    started: threading.Event = field(default_factory=threading.Event)


class Turns:
    """A queue of which `width` run at once, as far as their pixels fit together."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._queue: list[_Turn] = []  # In order of arrival, with those that run.
        self._lock = threading.Lock()

    @contextmanager
    def take(self, pixels: int, is_wanted: IsWanted = always) -> Iterator[None]:
        """Waits for a turn. Work that needs more than there is runs alone."""
        turn = _Turn(min(pixels, MAX_RUNNING_PIXELS))
        try:
            with self._changing():
                self._queue.append(turn)
            while is_wanted() and not turn.started.wait(POLL_SECONDS):
                pass
            if not is_wanted():
                raise CallerLeft
            yield
        finally:
            if turn.started.is_set():
                note_freed(BYTES_PER_PIXEL * turn.pixels)
            with self._changing():
                self._queue.remove(turn)

    def counts(self) -> tuple[int, int]:
        """How many wait, and how many run."""
        with self._lock:
            running = sum(turn.started.is_set() for turn in self._queue)
            return len(self._queue) - running, running

    @contextmanager
    def narrowed(self) -> Iterator[None]:
        """Runs one at a time, which leaves a busy server the CPU to load a version."""
        with self._changing():
            width, self._width = self._width, 1
        try:
            yield
        finally:
            with self._changing():
                self._width = width

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            while turn := self._next():
                turn.started.set()

    def _next(self) -> _Turn | None:
        waiting = [turn for turn in self._queue if not turn.started.is_set()]
        if not waiting or len(self._queue) - len(waiting) >= self._width:
            return None
        first, room = waiting[0], _room_beside(self._queue)
        if first.pixels <= room:
            return first
        # Others may pass, but only in the room that the first will not need.
        spare = _room_beside(self._queue[self._queue.index(first) :]) - first.pixels
        return next((turn for turn in waiting if turn.pixels <= min(room, spare)), None)


def _room_beside(turns: list[_Turn]) -> int:
    return MAX_RUNNING_PIXELS - sum(turn.pixels for turn in turns if turn.started.is_set())
