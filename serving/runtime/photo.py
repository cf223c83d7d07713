"""What the networks see of a photo, cut by Pillow. `transforms/` gives the same pixels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from PIL.Image import Resampling

from shelfsight.data.images import Preview, open_reduced
from shelfsight.data.limits import is_strip
from shelfsight.transforms.tiling import FILL, SMOOTH_FROM

Size = tuple[int, int]  # A width and a height.


class Photo:
    """It keeps no pixels, since naming a shelf takes long and a photo may take 400 MB."""

    def __init__(self, source: bytes | Image.Image) -> None:
        self.source = source
        self.size: Size = (0, 0)  # Upright. It is known once the photo has been opened.

    def resized(self, size_for: Callable[[int, int], Size]) -> np.ndarray:
        opened = self._open(lambda *size: min(size_for(*size)))
        return _resized(opened.image, opened.orientation, size_for(*self.size), Resampling.BILINEAR)

    def crops(self, boxes: np.ndarray, side: int, side_to_decode: int) -> np.ndarray:
        crops = np.empty((len(boxes), side, side, 3), np.uint8)
        if len(boxes):
            opened = self._open(lambda *_: side_to_decode)
            size = np.array(opened.image.size)
            for index, (start, end) in enumerate(_corners(boxes, size[::-1])[..., ::-1]):
                start = np.minimum(start, size - 1)
                part = opened.image.crop((*start, *np.maximum(end, start + 1)))
                crops[index] = _resized(part, opened.orientation, (side, side), Resampling.BICUBIC)
        return crops

    def _open(self, side_for: Callable[[int, int], int]) -> Preview:
        opened = open_reduced(self.source, side_for)
        self.size = opened.width, opened.height
        return opened


@dataclass(frozen=True)
class Tiles:
    """Stands for their array. The thread that takes a slice is the one that cuts it."""

    pixels: np.ndarray
    windows: np.ndarray
    side: int

    def __getitem__(self, part: slice) -> np.ndarray:
        corners = _corners(self.windows[part], self.pixels.shape[:2])
        return np.array([self._cut(*one.ravel()) for one in corners], np.uint8)

    def _cut(self, top: int, left: int, bottom: int, right: int) -> np.ndarray:
        part, side = self.pixels[top:bottom, left:right], self.side
        if part.shape[:2] == (bottom - top, right - left) == (side, side):
            return part
        columns = _sampled(part, bottom - top, side).swapaxes(0, 1)
        return _sampled(columns, right - left, side).swapaxes(0, 1) + 0.5


def _sampled(rows: np.ndarray, covered: int, side: int) -> np.ndarray:
    """`covered` rows as `side` rows. Those beyond the photo are grey."""
    count = side * (2 if covered > SMOOTH_FROM * side else 1)
    places = (np.arange(count) + 0.5) * covered / count - 0.5
    first = places.astype(int)
    before, after = (rows[np.minimum(first + n, len(rows) - 1)].astype(np.float32) for n in (0, 1))
    after -= before
    after *= (places - first).astype(np.float32)[:, None, None]
    after += before
    after[(places < 0) | (places > len(rows) - 1)] = FILL
    return (after[::2] + after[1::2]) / 2 if count > side else after


def _corners(boxes: np.ndarray, shape: np.ndarray | tuple[int, ...]) -> np.ndarray:
    return np.rint(boxes.reshape(-1, 2, 2) * np.array(shape, np.float32)).astype(int)


def _resized(picture: Image.Image, orientation: int, size: Size, method: Resampling) -> np.ndarray:
    """Each pass rounds, so their order matters. The stored height goes first, but in a strip."""
    is_turned = orientation >= 5
    width_first = is_turned != is_strip(*picture.size[:: -1 if is_turned else 1])
    halfway = (size[0], picture.height) if width_first else (picture.width, size[1])
    half_done = picture.resize(halfway, method)
    picture.close()  # With less in memory at once, the allocator keeps its pages, which saves 2 ms.
    return np.asarray(half_done.resize(size, method))
