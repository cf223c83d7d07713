"""Which products a recognizer will find hard to tell apart."""

import numpy as np

from shelfsight.trainer_module.models.recognizer.classifier import (
    CATALOG,
    UNNAMED,
    Classifier,
    Examples,
)

_SAME_PICTURE = 0.95  # Of the encoder's own features. Two flavours in one carton design reach it.
_SAME_PRODUCT = 0.85  # Of two prototypes.
_ROWS_AT_ONCE = 1000


def closest_pairs(classifier: Classifier, most: int) -> list[tuple[int, int, float]]:
    """Two classes and their similarity, highest first."""
    labels = np.flatnonzero(classifier.prototypes.any(axis=1))
    prototypes = classifier.prototypes[labels]
    prototypes /= np.linalg.norm(prototypes, axis=1, keepdims=True)
    others, values = _nearest(prototypes, labels, prototypes, labels)
    pairs = {
        (int(min(pair)), int(max(pair))): float(value)
        for *pair, value in zip(labels, others, values, strict=True)
        if value > 0
    }
    return [(*pair, pairs[pair]) for pair in sorted(pairs, key=lambda pair: -pairs[pair])[:most]]


def twins(classifier: Classifier, examples: Examples) -> dict[int, int]:
    """For each class with a catalogue picture that is nearly identical to another, that other."""
    named = examples[examples.labels != UNNAMED]
    pictures = named[named.photos == CATALOG]
    labels, prototypes = np.unique(pictures.labels), classifier.prototypes

    def above(limit: float, own: np.ndarray, others: np.ndarray, values: np.ndarray) -> dict:
        return dict(np.column_stack([own, others])[values >= limit].tolist())

    by_mean = _nearest(prototypes[labels], labels, prototypes, np.arange(len(prototypes)))
    by_picture = _nearest(pictures.features, pictures.labels, named.features, named.labels)
    return above(_SAME_PRODUCT, labels, *by_mean) | above(
        _SAME_PICTURE, pictures.labels, *by_picture
    )


def _nearest(
    rows: np.ndarray, labels: np.ndarray, among: np.ndarray, their_labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the label of the most similar one of another class, and their similarity."""
    others, values = np.zeros(len(rows), int), np.zeros(len(rows))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        similarities = rows[part] @ among.T
        similarities[labels[part, None] == their_labels] = -1
        others[part], values[part] = their_labels[similarities.argmax(1)], similarities.max(1)
    return others, values
