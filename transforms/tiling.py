"""The scale at which a model looks at large photos. Imports no TensorFlow."""

from typing import Any

from pydantic import BaseModel, ConfigDict

# A photo is never resized to more than this, which bounds the time and the memory that it takes.
MOST_TILES_OF_AREA, MOST_PIXELS = 120, 12_500_000
FILL = 114.0  # The grey around a photo, close to ImageNet's mean.
SMOOTH_FROM = 1.8  # In a window that shrinks by more, each pixel is the mean of four samples.


class Tiling(BaseModel):
    model_config = ConfigDict(frozen=True)

    side: int  # In pixels of the photo.
    overlap: float  # The share of its side that a tile has in common with the next.
    usual_photo: tuple[int, int]  # The width and height of a typical training photo.
    adapts: bool = True  # Whether `side` is meant for photos of that size only.

    def side_for(self, shorter_side: Any) -> Any:
        """A photo of a quarter the usual size may be a shrunk copy, whose products are a quarter
        the size, or a cut-out, whose products are not. Tiles of half the size find both."""
        growth = (shorter_side / min(self.usual_photo)) ** 0.5 if self.adapts else 1
        return self.side * growth


def largest_area(input_size: int) -> int:
    """Of a resized photo, in pixels."""
    return min(MOST_TILES_OF_AREA * input_size**2, MOST_PIXELS)
