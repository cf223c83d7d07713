"""What TensorBoard shows. Nothing here steers training."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

from shelfsight.data.annotation import Box, Detection, LabelledObject
from shelfsight.data.drawing import draw_boxes
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.storage.files import LOG_SECONDS
from shelfsight.trainer_module.inputs import records
from shelfsight.trainer_module.models.detector import LabelledBoxes
from shelfsight.trainer_module.models.suppression import Detections

_SAMPLES = 8


class Summaries:
    def __init__(self, folder: Path, classes: list[str]) -> None:
        self._writer = tf.summary.create_file_writer(str(folder), 10_000, 1000 * LOG_SECONDS)
        self._classes = classes

    def scalars(self, step: int, values: dict[str, float]) -> None:
        with self._writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)

    def flush(self) -> None:
        """The writer does so by time, since in a bucket each flush uploads the whole file."""
        self._writer.flush()

    def samples(self, step: int, images: tf.Tensor, truth: LabelledBoxes) -> None:
        """Augmented images, with the boxes that the loss really sees."""
        pictures = []
        for pixels, boxes, labels in zip(
            *(x[:_SAMPLES].numpy() for x in (images, *truth)), strict=True
        ):
            real = labels > 0
            named = zip(
                self._names(labels[real]), _in_pixels(boxes[real], pixels.shape), strict=True
            )
            image = Image.fromarray(pixels.round().astype(np.uint8))
            objects = [LabelledObject(name, box) for name, box in named]
            pictures.append(np.asarray(draw_boxes(image, objects)))
        with self._writer.as_default(step):
            tf.summary.image("augmented", np.stack(pictures), max_outputs=_SAMPLES)

    def score(
        self, step: int, photos: Iterator[records.Record], detect: Callable[..., Detections]
    ) -> None:
        scoreboard = Scoreboard()
        for index, record in enumerate(photos):
            boxes, scores, labels = (x[0].numpy() for x in detect(record.pixels))
            size, real = record.original_size, labels > 0
            wanted = self._names(record.labels), _in_pixels(record.boxes, size), record.difficult
            found = self._names(labels[real]), scores[real], _in_pixels(boxes[real], size)
            scoreboard.add(
                list(map(LabelledObject, *wanted)), list(map(Detection, *found)), str(index)
            )
        self.scalars(step, {f"eval/{name}": v for name, v in scoreboard.metrics().items()})

    def _names(self, labels: np.ndarray) -> list[str]:
        return [self._classes[label - 1] for label in labels]


def _in_pixels(boxes: np.ndarray, size: np.ndarray | tuple[int, ...]) -> Iterator[Box]:
    height, width = size[:2]
    for top, left, bottom, right in boxes.tolist():
        yield left * width, top * height, right * width, bottom * height
