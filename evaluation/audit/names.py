"""Wrong names. A box is judged by the boxes that look like it, and never by its own label."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject
from shelfsight.data.reading.class_names import probable_typos
from shelfsight.evaluation.audit.suspects import Suspect

Labelled = tuple[LabelledImage, LabelledObject]

_NEIGHBOURS = 2  # Of each class.
_SHRINKAGE = 3  # As in the recognizer's classifier.
_LEAST_MARGIN, _CLEAR_MARGIN = 0.05, 0.08  # In similarity. The second scores a half.
_SHOWN_PER_TYPO = 10


def wrong_names(boxes: Sequence[Labelled], features: np.ndarray) -> Iterator[Suspect]:
    """`features` has a row for each box."""
    names, labels = np.unique([item.name for _, item in boxes], return_inverse=True)
    if len(names) < 2:
        return
    likeness = _likeness(_whitened(features, labels), labels)
    own, best = likeness[np.arange(len(labels)), labels], likeness.argmax(axis=1)
    margins = np.where(np.isfinite(own), likeness.max(axis=1) - own, 0)  # A lone box has no peers.
    for row in np.flatnonzero(margins > _LEAST_MARGIN):
        (image, item), score = (
            boxes[row],
            margins[row] ** 2 / (margins[row] ** 2 + _CLEAR_MARGIN**2),
        )
        yield Suspect(
            image.file, item.box, item.name, "wrong_name", str(names[best[row]]), float(score)
        )


def similar_names(dataset: Dataset) -> Iterator[Suspect]:
    typos, shown = probable_typos(dataset.classes), Counter[str]()
    for image in dataset.images:
        for item in image.objects:
            shown[item.name] += 1
            if item.name in typos and shown[item.name] <= _SHOWN_PER_TYPO:
                yield Suspect(
                    image.file, item.box, item.name, "similar_names", typos[item.name], 0.9
                )


def _whitened(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """What varies within a class, such as light and pose, is scaled down."""
    means = np.stack([features[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    spread = features - means[labels]
    variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
    rows = (
        (features - means.mean(axis=0))
        @ axes
        / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-9)
    )
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _likeness(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of each box to each class: the mean over that class's nearest other boxes."""
    similarities = rows @ rows.T
    np.fill_diagonal(similarities, -np.inf)

    def to_class(label: int) -> np.ndarray:
        nearest = np.sort(similarities[:, labels == label], axis=1)[:, -_NEIGHBOURS:]
        return np.ma.masked_invalid(nearest).mean(axis=1).filled(-np.inf)

    return np.stack(list(map(to_class, range(labels.max() + 1))), axis=1)
