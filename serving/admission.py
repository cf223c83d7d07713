"""Refuses the requests that a process has no memory or no time for."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from shelfsight.serving.limits import (
    MAX_OPEN_BYTES,
    MAX_OPEN_PIXELS,
    MAX_OPEN_REQUESTS,
    SMALL_PIXELS,
)


class Overloaded(Exception):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The server is overloaded: too many {cause} are open. Try again later.")


class Admission:
    """Each method holds a share while its block runs, or raises Overloaded at once."""

    def __init__(self) -> None:
        self._requests = _Quota(MAX_OPEN_REQUESTS, "requests")
        self._bytes = _Quota(MAX_OPEN_BYTES, "large files")
        self._pixels = _Quota(MAX_OPEN_PIXELS, "large images")

    @contextmanager
    def request(self, size: int) -> Iterator[None]:
        with self._requests.hold(1), self._bytes.hold(size):
            yield

    def image(self, pixels: int) -> AbstractContextManager[None]:
        """Small images are free, so that a crowd of large ones does not shut them out."""
        return self._pixels.hold(pixels if pixels > SMALL_PIXELS else 0)


class _Quota:
    def __init__(self, limit: int, subject: str) -> None:
        self._free, self._subject = limit, subject
        self._lock = threading.Lock()

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        with self._lock:
            if amount > self._free:
                raise Overloaded(self._subject)
            self._free -= amount
        try:
            yield
        finally:
            with self._lock:
                self._free += amount
