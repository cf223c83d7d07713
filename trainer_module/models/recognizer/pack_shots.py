"""Finds the product in a catalogue picture, so that its crop is like those of a shelf."""

import numpy as np

from shelfsight.data.images import open_preview

WHOLE = np.array([0, 0, 1, 1], np.float32)

_SIDE = 256
_SAME_SHADE = 16  # Of 255. A JPEG's noise and a soft shadow stay below it.
_PLAIN_SHARE = 0.6  # Of the picture's edge. A product may touch the rest.
_SURE = 0.3
_AREAS = (0.08, 0.7)  # A smaller box is a detail. A larger one adds nothing to the whole picture.


def on_plain_ground(content: bytes) -> np.ndarray | None:
    """The box `ymin, xmin, ymax, xmax` around all that is not ground, if the ground is plain."""
    pixels = np.asarray(open_preview(content, _SIDE).image.resize((_SIDE, _SIDE)), np.int16)
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    ground = np.median(edge, axis=0)
    if np.mean(np.abs(edge - ground).max(axis=1) <= _SAME_SHADE) < _PLAIN_SHARE:
        return None
    product = np.abs(pixels - ground).max(axis=2) > _SAME_SHADE
    rows, columns = (np.flatnonzero(product.sum(axis=axis) > 1) for axis in (1, 0))
    if not (len(rows) and len(columns)):
        return WHOLE
    return np.array([rows[0], columns[0], rows[-1] + 1, columns[-1] + 1], np.float32) / _SIDE


def in_the_middle(boxes: np.ndarray, objectness: np.ndarray) -> np.ndarray:
    """Of a detector's objects, the one that somebody holds up to the camera. There may be none."""
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    central = (boxes[:, :2] < 0.5).all(axis=1) & (boxes[:, 2:] > 0.5).all(axis=1)
    return boxes[central & (objectness > _SURE) & (areas > _AREAS[0]) & (areas < _AREAS[1])][:1]
