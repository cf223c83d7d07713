"""Names an embedding by the nearest class mean, once what varies within a class is scaled down.

It needs no gradient, so 10,000 products are fitted in seconds. On few photos it also beat a
logistic regression.
"""

from dataclasses import dataclass

import numpy as np

_SHRINKAGE = 3  # Added to each variance, in units of their mean. Few photos estimate them badly.
# A pack shot is less like a product's photos than they are like each other, so it needs a gain.
_GAINS = (1.15, 1.5)
_FOLDS, _MOST_PER_FOLD = 5, 400
# Held-out photos share a day and a shop with the others. New ones fall below this more often.
_KNOWN_REJECTED = 0.025
_DIFFERENT_ACCEPTED = 0.05
DEFAULT_THRESHOLD = 0.35  # Nine in ten photos are this similar to their own pack shot.
_LEAST_SAME = 0.1

UNNAMED = CATALOG = -1


@dataclass(frozen=True)
class Examples:
    features: np.ndarray  # [N, width]
    labels: np.ndarray  # Its class from 0, or UNNAMED for a crop of a one-class detector.
    photos: np.ndarray  # Its photo's number, or CATALOG.

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.features[rows], self.labels[rows], self.photos[rows])


@dataclass(frozen=True)
class Classifier:
    centre: np.ndarray
    whitening: np.ndarray
    prototypes: np.ndarray  # [classes, width]. A class with no example has zeros.

    def embeddings(self, features: np.ndarray) -> np.ndarray:
        return _unit((features - self.centre) @ self.whitening)

    def similarities(self, features: np.ndarray) -> np.ndarray:
        return self.embeddings(features) @ self.prototypes.T


def fit(examples: Examples, class_count: int) -> Classifier:
    named, photos = examples[examples.labels != UNNAMED], examples[examples.photos != CATALOG]
    counts = np.bincount(named.labels, minlength=class_count)[:, None]
    means = np.zeros((class_count, examples.features.shape[1]), np.float32)
    np.add.at(means, named.labels, named.features)
    means /= np.maximum(counts, 1)
    photographed = np.isin(np.arange(class_count), photos.labels)
    # The centre is that of the photos, since those are what the model will be shown.
    centre = (means[photographed] if photographed.any() else photos.features).mean(axis=0)

    spread = named.features - means[named.labels]
    variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
    whitening = axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-9)
    prototypes = _unit((means - centre) @ whitening) * (counts > 0)
    classifier = Classifier(centre, whitening, prototypes)
    if photographed.any() and not photographed.all():
        prototypes[~photographed] *= _gains(classifier, photos, photographed)[:, None]
    return classifier


def _gains(classifier: Classifier, photos: Examples, photographed: np.ndarray) -> np.ndarray:
    """What makes a catalogue product respond to other products' photos as much as the rest do."""
    photos = photos[_some(len(photos.labels), _FOLDS * _MOST_PER_FOLD)]
    responses = classifier.similarities(photos.features)
    responses[np.arange(len(responses)), photos.labels] = 0
    spreads = responses.std(axis=0) + 1e-9
    return np.clip(np.median(spreads[photographed]) / spreads[~photographed], *_GAINS)


def unknown_threshold(examples: Examples, class_count: int) -> float:
    """From held-out photos: their best similarity, and their best with their class left out."""
    known, left_out = [], []
    for fold in range(_FOLDS):
        is_held = (examples.photos != CATALOG) & (examples.photos % _FOLDS == fold)
        rest, held = examples[~is_held], examples[is_held]
        held = held[np.isin(held.labels, rest.labels[rest.photos != CATALOG])]
        held = held[held.labels != UNNAMED]
        held = held[_some(len(held.labels), _MOST_PER_FOLD)]
        if len(held.labels):
            similarities = fit(rest, class_count).similarities(held.features)
            known += similarities.max(axis=1).tolist()
            similarities[np.arange(len(similarities)), held.labels] = -1
            left_out += similarities.max(axis=1).tolist()
    if not known:
        return DEFAULT_THRESHOLD
    low, high = float(np.quantile(known, _KNOWN_REJECTED)), float(np.quantile(left_out, 0.9))
    return min(low, max((low + high) / 2, DEFAULT_THRESHOLD))


def same_threshold(classifier: Classifier, examples: Examples) -> float:
    """The similarity of two pictures that few pairs of different products reach."""
    photos = examples[(examples.labels != UNNAMED) & (examples.photos != CATALOG)]
    photos = photos[_some(len(photos.labels), _FOLDS * _MOST_PER_FOLD)]
    embeddings = classifier.embeddings(photos.features)
    pairs = (embeddings @ embeddings.T)[photos.labels[:, None] != photos.labels]
    if not len(pairs):
        return DEFAULT_THRESHOLD
    return max(float(np.quantile(pairs, 1 - _DIFFERENT_ACCEPTED)), _LEAST_SAME)


def _some(count: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:most]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
