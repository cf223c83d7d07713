"""Finds eval photos that nearly repeat a training photo, and so inflate mAP.

Tiny grey copies are compared by their edges, which size, exposure and compression leave alone.
Each photo's closest match is then compared again, slightly shifted and zoomed, as in a burst.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from PIL import Image

_KEPT_SIDE, _COMPARED_SIDE = 32, 16
_MARGIN = 3
_NUDGES = list(product((-1.2, -0.6, 0, 0.6, 1.2), (-1.2, -0.6, 0, 0.6, 1.2), (-1, 0, 1)))
_WORTH_ALIGNING, _ALIKE = 0.5, 0.94
_ROWS_AT_ONCE = 500


def fingerprint(image: Image.Image) -> bytes:
    return image.convert("L").resize((_KEPT_SIDE,) * 2, Image.Resampling.BILINEAR).tobytes()


def find_near_duplicates(queries: Sequence[bytes], known: Sequence[bytes]) -> dict[int, int]:
    """Maps an index in `queries` to that of the known fingerprint which it nearly repeats."""
    if not known:
        return {}
    starts = range(0, len(known), _ROWS_AT_ONCE)
    known_edges = np.vstack([_edges(_to_greys(known, start)) for start in starts])
    found: dict[int, int] = {}
    for start in range(0, len(queries), _ROWS_AT_ONCE):
        greys = _to_greys(queries, start)
        for views in (greys[:, :, ::-1], greys):  # Mirrored too, as augmented copies are.
            likeness = _edges(views) @ known_edges.T
            rows = np.flatnonzero(likeness.max(axis=1) >= _WORTH_ALIGNING)
            closest = likeness[rows].argmax(axis=1)
            one, other = views[rows], known_edges[closest]
            aligned = [(_edges(one, *nudge) * other).sum(axis=1) for nudge in _NUDGES]
            alike = np.max(aligned, axis=0) >= _ALIKE
            found |= zip((start + rows[alike]).tolist(), closest[alike].tolist(), strict=True)
    return found


def _to_greys(fingerprints: Sequence[bytes], start: int) -> np.ndarray:
    joined = np.frombuffer(b"".join(fingerprints[start : start + _ROWS_AT_ONCE]), np.uint8)
    greys = joined.reshape(-1, _KEPT_SIDE, _KEPT_SIDE).astype(np.float32)
    return greys - greys[:, :1, :1]  # So that a blank picture has no edges, not rounding errors.


def _edges(greys: np.ndarray, x: float = 0, y: float = 0, zoom: float = 0) -> np.ndarray:
    """For each picture, the steps between neighbouring pixels in its middle, as a unit vector."""
    middle = _resampling(y, zoom) @ greys @ _resampling(x, zoom).T
    count = _COMPARED_SIDE * (_COMPARED_SIDE - 1)
    steps = np.hstack([np.diff(middle, axis=axis).reshape(-1, count) for axis in (1, 2)])
    return steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-6)


def _resampling(shift: float, zoom: float) -> np.ndarray:
    """The matrix that crops and shrinks one axis, with a triangle filter."""
    step = (_KEPT_SIDE - 2 * (_MARGIN + zoom)) / _COMPARED_SIDE
    centres = _MARGIN + zoom + shift + step * (np.arange(_COMPARED_SIDE) + 0.5)
    weights = np.maximum(0, step - np.abs(centres[:, None] - (np.arange(_KEPT_SIDE) + 0.5)))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
