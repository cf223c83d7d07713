"""Bounds the predictions that run and those that wait, so that overload can't exhaust memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from grpc import StatusCode

from shelfsight.serving.limits import MAX_OPEN_BYTES, MAX_OPEN_REQUESTS
from shelfsight.serving.server.refusal import Refusal

RUNNING_AT_ONCE = 4  # Each one spreads over the cores by itself.


class Admission:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_sizes: list[int] = []
        self._running = threading.Semaphore(RUNNING_AT_ONCE)

    @contextmanager
    def turn(self, size: int) -> Iterator[None]:
        """Waits for the turn of a request of `size` bytes, or refuses it at once."""
        with self._lock:
            sizes = self._open_sizes
            if len(sizes) >= MAX_OPEN_REQUESTS or sum(sizes) + size > MAX_OPEN_BYTES:
                raise Refusal(
                    StatusCode.RESOURCE_EXHAUSTED,
                    f"The server is overloaded, with {len(sizes)} requests open. Try again later.",
                )
            sizes.append(size)
        try:
            with self._running:
                yield
        finally:
            with self._lock:
                sizes.remove(size)
