"""Gives freed memory back. glibc keeps it for the thread that used it: gigabytes in all."""

import ctypes

RELEASE_AFTER_BYTES = 100 << 20

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Only glibc has it, and needs it.
_freed = 0


def note_freed(size: int) -> None:
    """Releases only now and then, as it takes milliseconds. A race merely delays that."""
    global _freed
    _freed += size
    if _freed > RELEASE_AFTER_BYTES:
        _freed = 0
        release_freed_memory()


def release_freed_memory() -> None:
    if _malloc_trim:
        _malloc_trim(0)
