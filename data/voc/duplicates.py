"""Finds eval photos that nearly repeat a training photo, and so inflate mAP.

Tiny grey copies are compared by their edges, which size, exposure and compression leave alone.
Each photo's closest match is then compared again, slightly shifted and zoomed, as in a burst.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from PIL import Image, ImageOps

_KEPT_SIDE, _COMPARED_SIDE = 32, 16
_MARGIN = 3
_WORTH_ALIGNING, _ALIKE = 0.5, 0.92
_ROWS_AT_ONCE = 256


def fingerprint(image: Image.Image) -> bytes:
    return image.convert("L").resize((_KEPT_SIDE,) * 2, Image.Resampling.BILINEAR).tobytes()


def find_near_duplicates(queries: Sequence[bytes], known: Sequence[bytes]) -> dict[int, int]:
    """Maps an index in `queries` to that of the known fingerprint which it nearly repeats."""
    if not known:
        return {}
    known_edges = np.stack([_edges(_to_image(other)) for other in known])
    found = {}
    for start in range(0, len(queries), _ROWS_AT_ONCE):
        images = [_to_image(query) for query in queries[start : start + _ROWS_AT_ONCE]]
        for views in (list(map(ImageOps.mirror, images)), images):
            likeness = np.stack(list(map(_edges, views))) @ known_edges.T
            for row, closest in enumerate(likeness.argmax(axis=1)):
                if likeness[row, closest] >= _WORTH_ALIGNING and any(
                    aligned @ known_edges[closest] >= _ALIKE for aligned in _nudged(views[row])
                ):
                    found[start + row] = int(closest)
    return found


def _to_image(kept: bytes) -> Image.Image:
    return Image.frombytes("L", (_KEPT_SIDE,) * 2, kept)


def _nudged(image: Image.Image) -> Iterator[np.ndarray]:
    for x, y, zoom in product((0, -1, 1), repeat=3):
        yield _edges(image, x, y, zoom)


def _edges(image: Image.Image, x: int = 0, y: int = 0, zoom: int = 0) -> np.ndarray:
    """The steps between neighbouring pixels in the middle of the picture, as a unit vector."""
    near, far = _MARGIN + zoom, _KEPT_SIDE - _MARGIN - zoom
    window = (near + x, near + y, far + x, far + y)
    middle = image.resize((_COMPARED_SIDE,) * 2, Image.Resampling.BILINEAR, window)
    grey = np.asarray(middle, np.float32)
    steps = np.append(grey[1:] - grey[:-1], grey[:, 1:] - grey[:, :-1])
    return steps / max(float(np.linalg.norm(steps)), 1e-6)
