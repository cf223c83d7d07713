"""Which picture a label file speaks of: the photo upright or as stored, or a copy of another size.

One file often can't tell. Then the others of its folder do, since one tool wrote them all.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from shelfsight.data.formats.entry import Labels
from shelfsight.data.problems import Unreadable
from shelfsight.data.reading.photos import ImageFacts

Size = tuple[float, float]
Frame = Literal["upright", "stored", "either"]
"""How the photo lay when it was labelled. Some tools ignore a photo's orientation."""

_OVERSHOOT = 1.1  # A box may be drawn this far past the edge and still fit the picture.


def stale_sizes(pairs: Sequence[tuple[Labels, ImageFacts]]) -> set[tuple[Size, Size]]:
    """Stated sizes, with the photo's, that some file's boxes leave although they fit the photo."""
    return {
        (labels.size, photo.size)
        for labels, photo in pairs
        if labels.size
        and labels.size not in (photo.size, photo.stored_size)
        and not _holds(labels.size, labels)
        and _holds(photo.size, labels)
    }


def without_stale_size(labels: Labels, photo: ImageFacts, stale: set[tuple[Size, Size]]) -> Labels:
    if not labels.size or (labels.size, photo.size) not in stale:
        return labels
    sizes = f"{show(labels.size)}, but the image is {show(photo.size)}"
    warning = f"states a size that is ignored, since boxes lie outside it ({sizes})"
    return replace(labels, size=None, warnings=[*labels.warnings, warning])


def find_frame(labels: Labels, photo: ImageFacts) -> Frame:
    upright, stored = photo.size, photo.stored_size
    if labels.size is None:
        fits_upright, fits_stored = _holds(upright, labels), _holds(stored, labels)
    else:
        fits_upright, fits_stored = (_same_shape(labels.size, s) for s in (upright, stored))
        if labels.size in (upright, stored):  # Tells them apart in a nearly square photo too.
            fits_upright, fits_stored = labels.size == upright, labels.size == stored
        if not fits_upright and not fits_stored:
            raise Unreadable(
                "states the size of another picture "
                f"({show(labels.size)}, but the image is {show(upright)})"
            )
        if not fits_upright and not _holds(labels.size, labels) and _holds(upright, labels):
            raise Unreadable(
                "states the size of the photo as stored, but its boxes only fit it upright "
                f"({show(labels.size)}, but upright it is {show(upright)})"
            )
    if photo.orientation == 1 or (fits_upright and not fits_stored):
        return "upright"
    return "stored" if fits_stored and not fits_upright else "either"


def _holds(size: Size, labels: Labels) -> bool:
    corners = ((max(item.box[::2]), max(item.box[1::2])) for item in labels.objects)
    return all(x <= size[0] * _OVERSHOOT and y <= size[1] * _OVERSHOOT for x, y in corners)


def _same_shape(one: Size, other: Size) -> bool:
    """Whether the smaller is a scaled copy of the larger, give or take a rounded pixel."""
    small, large = sorted((one, other), key=max)
    long, short = (0, 1) if large[0] >= large[1] else (1, 0)
    expected = large[short] * small[long] / large[long]
    return abs(expected - small[short]) <= min(1.5, expected / 20)


def show(size: Size) -> str:
    return f"{size[0]:g}x{size[1]:g}"
