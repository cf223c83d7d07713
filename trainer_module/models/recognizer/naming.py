"""From a detector's candidates and the encoder's features to named boxes, in TensorFlow ops."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models import suppression
from shelfsight.trainer_module.models.recognizer.classifier import Classifier
from shelfsight.trainer_module.models.suppression import Detections

_WORTH_NAMING = 0.2  # Less sure objects keep the detector's own guess, which saves a crop each.
_LEAST_OBJECTNESS = 0.03
_SAME_OBJECT_IOU = 0.5
_GUESSES = 5
_SHARPNESS = 20.0  # Turns similarities into logits.
_NEVER = -1e4
# How much the encoder's logits and the detector's count, where both know the classes.
_VOTES_ON_FEW_PHOTOS, _VOTES_ON_MANY = (1.0, 0.25), (0.25, 1.0)


class Objects(NamedTuple):
    """By falling objectness."""

    boxes: tf.Tensor
    objectness: tf.Tensor
    probabilities: tf.Tensor  # [objects, the detector's classes]


def find_objects(boxes: tf.Tensor, scores: tf.Tensor, voting_iou: float | None) -> Objects:
    """One image's objects, whatever their class."""
    boxes = tf.clip_by_value(boxes, 0.0, 1.0)
    # ssd_mobile's scores are objectness × probability ** 0.75. For other heads this comes close.
    powers = scores * tf.pow(scores, 1 / 3)
    totals = tf.reduce_sum(powers, axis=1)
    objectness = totals**0.75
    # With one class it finds what it found without a recognizer. Two classes may overlap more.
    iou = suppression.SAME_CLASS_IOU if scores.shape[1] == 1 else _SAME_OBJECT_IOU
    kept = suppression.maxima(boxes, objectness, iou, _LEAST_OBJECTNESS)
    found = Detections(tf.gather(boxes, kept), tf.gather(objectness, kept), kept)
    if voting_iou is not None:
        found = found._replace(
            boxes=suppression.voted(found, boxes, objectness[:, None], voting_iou)
        )
    probabilities = tf.gather(powers / totals[:, None], kept)
    return Objects(found.boxes, tf.minimum(found.scores, 1.0), probabilities)


def count_worth_naming(objects: Objects) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(objects.objectness >= _WORTH_NAMING, tf.int32))


@dataclass(frozen=True)
class Namer:
    classes: list[str]  # A detector's own come first, unless it has only one.
    classifier: Classifier
    unknown_below: float
    fallback: int  # The class of what matches nothing.
    trained: np.ndarray  # For each class that the detector names, whether it trained on a box.
    few_photos: bool

    def save(self, file: Path) -> None:
        arrays: dict[str, Any] = vars(self) | vars(self.classifier)
        del arrays["classifier"]
        with file.open("wb") as stream:
            np.savez(stream, **arrays)

    @classmethod
    def load(cls, file: Path) -> "Namer":
        with file.open("rb") as stream, np.load(stream) as stored:
            return cls(
                stored["classes"].tolist(),
                Classifier(*(stored[field.name] for field in fields(Classifier))),
                float(stored["unknown_below"]),
                int(stored["fallback"]),
                stored["trained"],
                bool(stored["few_photos"]),
            )

    def embeddings(self, features: tf.Tensor) -> tf.Tensor:
        centred = features - self.classifier.centre
        return tf.nn.l2_normalize(centred @ self.classifier.whitening, axis=1)

    def name_objects(
        self, objects: Objects, features: tf.Tensor, threshold: tf.Tensor
    ) -> Detections:
        """`features` are those of the first objects."""
        logits, known = self._logits(features)
        named = tf.shape(features)[0]
        sure, unsure = (
            Objects(*(x[s] for x in objects)) for s in (slice(named), slice(named, None))
        )
        if len(self.trained):
            chances = self._with_detector(logits, sure.probabilities)
            rest = _guesses(unsure, unsure.probabilities)
        else:  # Doubt about its name does not make a product less there.
            chances = tf.exp(logits - tf.reduce_max(logits, axis=1, keepdims=True))
            rest = self._as_fallback(unsure.boxes, unsure.objectness)
        is_unknown = tf.cast(known < 0, tf.float32)
        unknown = self._as_fallback(sure.boxes, sure.objectness * is_unknown)
        # That must be the first guess of its box, and runtimes break a tie in different ways.
        chances *= 1 - 0.01 * is_unknown[:, None]
        rows = zip(unknown, _guesses(sure, chances), rest, strict=True)
        found = _ranked(Detections(*(tf.concat(parts, axis=0) for parts in rows)))
        return suppression.padded(suppression.demote_second_guesses(found, threshold))

    def name_photo(self, features: tf.Tensor) -> tuple[Detections, tf.Tensor]:
        """A classifier's guesses with their chances, and a threshold that only the first passes."""
        logits, known = self._logits(features)
        unknown = tf.where(known < 0, tf.sigmoid(-known), 0.0)
        chances, classes = tf.math.top_k(tf.nn.softmax(logits[0]), min(_GUESSES, len(self.classes)))
        scores = tf.concat([unknown, chances * (1 - unknown)], axis=0)
        labels = tf.concat([[self.fallback], classes], axis=0) + 1
        found = _ranked(Detections(tf.ones_like(scores)[:, None] * [0, 0, 1, 1], scores, labels))
        found = suppression.padded(found)
        return found, tf.reduce_mean(found.scores[:2])

    def _logits(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Of each class, and of being any class at all."""
        prototypes = self.classifier.prototypes
        logits = _SHARPNESS * tf.matmul(self.embeddings(features), prototypes, transpose_b=True)
        logits += np.where(prototypes.any(axis=1), 0, _NEVER).astype(np.float32)
        return logits, tf.reduce_max(logits, axis=1) - _SHARPNESS * self.unknown_below

    def _with_detector(self, logits: tf.Tensor, probabilities: tf.Tensor) -> tf.Tensor:
        """The detector helps to choose among its own classes. Against the catalogue it has no say:
        it takes any new product for one that it knows."""
        count = len(self.trained)
        # Thousands of poor matches in a catalogue must not add up to outweigh one good match.
        others = tf.math.top_k(logits[:, count:], min(_GUESSES, len(self.classes) - count)).values
        is_poor = logits < tf.reduce_min(others, axis=1, keepdims=True)
        is_poor &= np.arange(len(self.classes)) >= count
        chances = tf.nn.softmax(tf.where(is_poor, _NEVER, logits))
        encoder, detector = _VOTES_ON_FEW_PHOTOS if self.few_photos else _VOTES_ON_MANY
        votes = encoder * logits[:, :count] + detector * tf.math.log(probabilities + 1e-9)
        share = tf.reduce_sum(chances[:, :count] * self.trained, axis=1, keepdims=True)
        own = share * tf.nn.softmax(tf.where(self.trained, votes, _NEVER))
        return tf.concat([tf.where(self.trained, own, chances[:, :count]), chances[:, count:]], 1)

    def _as_fallback(self, boxes: tf.Tensor, scores: tf.Tensor) -> Detections:
        return Detections(boxes, scores, tf.fill(tf.shape(scores), self.fallback + 1))


def _guesses(objects: Objects, chances: tf.Tensor) -> Detections:
    count = min(_GUESSES, chances.shape[1])
    chances, classes = tf.math.top_k(chances, count)
    scores = objects.objectness[:, None] * tf.sqrt(tf.minimum(chances, 1.0))
    boxes = tf.repeat(objects.boxes, count, axis=0)
    return Detections(boxes, tf.reshape(scores, [-1]), tf.reshape(classes + 1, [-1]))


def _ranked(found: Detections) -> Detections:
    """Of equal scores, the earlier stays ahead."""
    count = tf.math.count_nonzero(found.scores, dtype=tf.int32)
    order = tf.math.top_k(found.scores, count).indices
    return Detections(*(tf.gather(x, order) for x in found))
