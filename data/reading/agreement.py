"""Whether two label files say the same of a photo."""

from collections.abc import Sequence

import numpy as np

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.files import folded

_ROUNDING = 2.0  # Pixels. Tools round differently, and some count from 1.


def agree(one: Sequence[LabelledObject], other: Sequence[LabelledObject]) -> bool:
    if len(one) != len(other) or not one:
        return len(one) == len(other)
    boxes, others = (np.array([item.box for item in items]) for items in (one, other))
    names, their_names = (np.array([folded(item.name) for item in items]) for items in (one, other))
    same = (np.abs(boxes[:, None] - others).max(axis=2) <= _ROUNDING) & (
        names[:, None] == their_names
    )
    return bool(same.any(axis=0).all() and same.any(axis=1).all())
