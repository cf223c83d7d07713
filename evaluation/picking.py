"""Which unlabelled photos are most worth a person's time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from shelfsight.data.annotation import Detection
from shelfsight.data.names import UNKNOWN

LEAST_SCORE = 0.15  # Less sure detections say nothing of a photo.


def doubts(detections: Sequence[Detection]) -> dict[str, float]:
    """By class. An object counts most at a score of a half, and fully if it is unknown."""
    by_class: dict[str, float] = defaultdict(float)
    for found in detections:
        unsure = 4 * found.score * (1 - found.score)
        by_class[found.name] += 1.0 if found.name == UNKNOWN else unsure
    return by_class


def pick(
    photos: Sequence[Mapping[str, float]], trained: Mapping[str, int], count: int
) -> dict[int, float]:
    """The priorities of the best photos by their index, best first. Each photo is its `doubts`.

    A class is worth less with each box of it that the model has `trained` on, or that is in a photo
    already picked. So rare classes come first, and the picks differ from each other.
    """
    names = sorted({name for photo in photos for name in photo})
    columns = {name: column for column, name in enumerate(names)}
    cells = [(row, columns[n], x) for row, photo in enumerate(photos) for n, x in photo.items()]
    table = np.reshape(cells, (-1, 3))
    rows, classes, amounts = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2]
    known, free = (
        np.array([1.0 + trained.get(name, 0) for name in names]),
        np.ones(len(photos), bool),
    )
    picked: dict[int, float] = {}
    for _ in range(min(count, len(photos))):
        worth = np.bincount(rows, np.log1p(amounts / known[classes]), len(photos))
        best = int(np.argmax(np.where(free, worth, -1)))
        picked[best], free[best] = float(worth[best]), False
        known[classes[rows == best]] += amounts[rows == best]
    return picked
