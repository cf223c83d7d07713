"""Finds eval photos that repeat a training photo, and so inflate mAP."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

_SIDE = 16
_ALIKE = 0.9
_ROWS_AT_ONCE = 256


def fingerprint(image: Image.Image) -> bytes:
    return image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR).tobytes()


def find_near_duplicates(
    queries: Sequence[bytes], known: Sequence[bytes]
) -> Iterator[tuple[int, int]]:
    """Yields (index in queries, index of its closest in known) where the two look alike."""
    if not queries or not known:
        return
    known_edges = _edges(known)
    for start in range(0, len(queries), _ROWS_AT_ONCE):
        likeness = _edges(queries[start : start + _ROWS_AT_ONCE]) @ known_edges.T
        for row, closest in enumerate(likeness.argmax(axis=1)):
            if likeness[row, closest] >= _ALIKE:
                yield start + row, int(closest)


def _edges(fingerprints: Sequence[bytes]) -> np.ndarray:
    """Unit vectors of the steps between neighbours, which exposure and size leave alone."""
    grey = np.frombuffer(b"".join(fingerprints), np.uint8).astype(np.float32)
    grey = grey.reshape(-1, _SIDE, _SIDE)
    steps = np.hstack([np.diff(grey, axis=axis).reshape(len(grey), -1) for axis in (1, 2)])
    return steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-6)
