"""Finds photos that nearly repeat each other. One in each split would inflate mAP.

Tiny grey copies are compared by their edges, which size, exposure and compression leave alone.
Each photo's closest match is then compared again, slightly shifted and zoomed, as in a burst.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from PIL import Image

from shelfsight.data.annotation import LabelledImage
from shelfsight.data.problems import WHOLE_FOLDER, Problems

PREVIEW_SIDE = 48  # Of the picture that a fingerprint is taken from.
_KEPT_SIDE, _COMPARED_SIDE = 32, 16
BLANK = bytes(_KEPT_SIDE**2)  # The fingerprint that is like no other.
_MARGIN = 3
_NUDGES = list(product((-1.2, -0.6, 0, 0.6, 1.2), (-1.2, -0.6, 0, 0.6, 1.2), (-1, 0, 1)))
_WORTH_ALIGNING, _ALIKE = 0.5, 0.94
_ROWS_AT_ONCE = 500


def fingerprint(image: Image.Image) -> bytes:
    return image.convert("L").resize((_KEPT_SIDE,) * 2, Image.Resampling.BILINEAR).tobytes()


class KnownPictures:
    def __init__(self, fingerprints: Sequence[bytes]) -> None:
        starts = range(0, len(fingerprints), _ROWS_AT_ONCE)
        blocks = [_edges(_to_greys(fingerprints, start)) for start in starts]
        self._edges = np.vstack(blocks) if blocks else None

    def find(self, fingerprints: Sequence[bytes]) -> dict[int, int]:
        """Maps an index in `fingerprints` to that of the known picture which it nearly repeats."""
        found: dict[int, int] = {}
        if self._edges is None:
            return found
        for start in range(0, len(fingerprints), _ROWS_AT_ONCE):
            greys = _to_greys(fingerprints, start)
            for views in (greys[:, :, ::-1], greys):  # Mirrored too, as augmented copies are.
                likeness = _edges(views) @ self._edges.T
                rows = np.flatnonzero(likeness.max(axis=1) >= _WORTH_ALIGNING)
                if len(rows):
                    closest = likeness[rows].argmax(axis=1)
                    one, other = views[rows], self._edges[closest]
                    aligned = [(_edges(one, *nudge) * other).sum(axis=1) for nudge in _NUDGES]
                    alike = np.max(aligned, axis=0) >= _ALIKE
                    indices = (start + rows[alike]).tolist()
                    found |= zip(indices, closest[alike].tolist(), strict=True)
        return found


def without_repeats(
    images: tuple[LabelledImage, ...], problems: Problems
) -> tuple[LabelledImage, ...]:
    """Leaves out the training photos that repeat an eval photo.

    If most would go, all photos look alike, as from a fixed camera. Then only exact copies go,
    and the others lose their fingerprints, which tell nothing.
    """
    train, scored = ([i for i in images if i.split == split] for split in ("train", "eval"))
    by_content = {image.sha256: image for image in scored}
    copies = {image.file: by_content[image.sha256] for image in train if image.sha256 in by_content}
    others = [image for image in train if image.file not in copies]
    known = KnownPictures([image.fingerprint for image in scored])
    alike = known.find([image.fingerprint for image in others])
    if 2 * len(alike) > len(others):
        problems.warn(
            WHOLE_FOLDER,
            "has training images that mostly look like eval images, so mAP holds only for such "
            f"scenes ({len(alike)} of {len(others)})",
        )
        images = tuple(replace(image, fingerprint=b"") for image in images)
    else:
        copies |= {others[index].file: scored[original] for index, original in alike.items()}
    for image in train:
        if original := copies.get(image.file):
            kind = "duplicate" if original.sha256 == image.sha256 else "near-duplicate"
            problems.warn(
                image.file,
                f"is left out of training, as a {kind} of an eval image ({original.file})",
            )
    return tuple(image for image in images if image.file not in copies)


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
