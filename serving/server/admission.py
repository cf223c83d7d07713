"""Bounds the predictions that run and those that wait, and with them the memory in use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from grpc import StatusCode

from shelfsight.serving.limits import MAX_OPEN_BYTES, MAX_OPEN_REQUESTS
from shelfsight.serving.server.refusal import Refusal

RUNNING_AT_ONCE = 4  # Each one spreads over the cores by itself.


class Admission:
    """A queue whose first few requests run."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._sizes: dict[object, int] = {}  # By ticket, in order of arrival.
        self._width = RUNNING_AT_ONCE

    @contextmanager
    def turn(self, size: int) -> Iterator[None]:
        """Waits for the turn of a request of `size` bytes, or refuses it at once."""
        ticket, sizes = object(), self._sizes
        with self._changed:
            if len(sizes) >= MAX_OPEN_REQUESTS or sum(sizes.values()) + size > MAX_OPEN_BYTES:
                raise Refusal(
                    StatusCode.RESOURCE_EXHAUSTED,
                    f"The server is overloaded, with {len(sizes)} requests open. Try again later.",
                )
            sizes[ticket] = size
            self._changed.wait_for(lambda: ticket in list(sizes)[: self._width])
        try:
            yield
        finally:
            with self._changed:
                del sizes[ticket]
                self._changed.notify_all()

    @contextmanager
    def narrowed(self) -> Iterator[None]:
        """Runs one request at a time, which leaves a busy server the CPU to load a version."""
        self._set_width(1)
        try:
            yield
        finally:
            self._set_width(RUNNING_AT_ONCE)

    def _set_width(self, width: int) -> None:
        with self._changed:
            self._width = width
            self._changed.notify_all()
