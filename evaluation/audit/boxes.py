"""Missing and badly placed boxes, by where a model is sure of an object."""

from collections.abc import Iterator

import numpy as np

from shelfsight.data.annotation import Box, LabelledImage
from shelfsight.evaluation.audit.suspects import Suspect
from shelfsight.evaluation.scoring.boxes import GroundTruth, RankedDetections, overlaps

LEAST_SCORE = 0.25  # A model that trained on the mistake is less sure there than elsewhere.
_SAME_OBJECT, _WELL_PLACED, _MOSTLY_INSIDE = 0.2, 0.6, 0.7
_WEIGHT = 0.7  # A detector errs more often than a box's look-alikes do.


def box_suspects(image: LabelledImage, objects: RankedDetections) -> Iterator[Suspect]:
    """`objects` has one row for each object, whatever its name."""
    truth, found = GroundTruth.of(image.objects), objects[objects.scores >= LEAST_SCORE]
    overlap = overlaps(found.boxes[:, None], truth.boxes)
    inside = overlaps(found.boxes[:, None], truth.boxes, crowd=True)
    settled = (overlap >= _WELL_PLACED).any(axis=0) | truth.difficult
    for row in np.flatnonzero(overlap.max(axis=1, initial=0) < _WELL_PLACED):
        box, score = _plain(found.boxes[row]), _WEIGHT * float(found.scores[row])
        unsettled = overlap[row] * ~settled
        if unsettled.max(initial=0) >= _SAME_OBJECT:
            settled[nearest := unsettled.argmax()] = True
            item, off = image.objects[nearest], min(2 * (1 - float(unsettled.max())), 1.0)
            yield Suspect(image.file, item.box, item.name, "bad_box", box, score * off)
        elif inside[row].max(initial=0) < _MOSTLY_INSIDE:
            score *= 1 - float(overlap[row].max(initial=0))
            yield Suspect(image.file, box, None, "missing_box", found.names[row], score)


def _plain(box: np.ndarray) -> Box:
    x0, y0, x1, y1 = box.round(1).tolist()
    return x0, y0, x1, y1
