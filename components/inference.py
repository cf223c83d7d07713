"""The Evaluator's TFMA extractor: asks each model about each original image, as the server would.

TFMA's own would run a whole batch of photos at a time and carry their bytes to the end.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow as tf
import tensorflow_model_analysis as tfma

# In a Beam worker, which imports it before TFX, TFMA 0.52 lacks `tfma.EvalConfig`.
from tensorflow_model_analysis.proto.config_pb2 import EvalConfig

from shelfsight.data import record_keys as keys
from shelfsight.evaluation.scoring.boxes import Found, Truth, name_array, to_pixels
from shelfsight.serving.runtime.lite_network import CORES
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.storage.paths import place
from shelfsight.storage.version import ModelVersion

ANSWERS = "shelfsight_answers"


@dataclass(frozen=True)
class Answer:
    """What one model found in one image."""

    model_name: str
    model_classes: tuple[str, ...]
    file: str
    truth: Truth
    found: Found


def custom_extractors(
    eval_shared_model: Any, eval_config: EvalConfig, tensor_adapter_config: Any
) -> list[tfma.extractors.Extractor]:
    """TFX calls this by its name, with one model or a list of two."""
    models = eval_shared_model if isinstance(eval_shared_model, list) else [eval_shared_model]
    return [
        tfma.extractors.Extractor("Detect", beam.ParDo(Detect(models))),
        tfma.extractors.SliceKeyExtractor(eval_config=eval_config, materialize=False),
    ]


@beam.typehints.with_input_types(tfma.Extracts)
@beam.typehints.with_output_types(tfma.Extracts)
class Detect(beam.DoFn):
    """Gives one small extract for each record of a batch."""

    def __init__(self, models: list[Any]) -> None:
        self._folders = {model.model_name: model.model_path for model in models}
        self._classes = {
            name: ModelVersion(place(folder)).classes() for name, folder in self._folders.items()
        }

    def setup(self) -> None:
        self._models = {name: LoadedModel(place(folder)) for name, folder in self._folders.items()}

    def process(self, extracts: tfma.Extracts) -> Iterator[tfma.Extracts]:
        batch = extracts[tfma.constants.ARROW_RECORD_BATCH_KEY]
        records = batch.column(tfma.constants.ARROW_INPUT_COLUMN).flatten()
        with ThreadPoolExecutor(CORES) as pool:
            for answers in pool.map(lambda record: list(self._answers(record.as_py())), records):
                yield {ANSWERS: answers}

    def _answers(self, record: bytes) -> Iterator[Answer]:
        features = tf.train.Example.FromString(record).features.feature
        file = features[keys.FILENAME].bytes_list.value[0].decode()
        width, height = (features[key].int64_list.value[0] for key in (keys.WIDTH, keys.HEIGHT))
        corners = [
            features[k].float_list.value for k in (keys.XMIN, keys.YMIN, keys.XMAX, keys.YMAX)
        ]
        truth = Truth(
            name_array(name.decode() for name in features[keys.LABEL_TEXT].bytes_list.value),
            to_pixels(list(zip(*corners, strict=True)), width, height),
            np.array(features[keys.DIFFICULT].int64_list.value, bool),
        )
        image = features[keys.ENCODED].bytes_list.value[0]
        for name, model in self._models.items():
            found = Found.from_outputs(model.detect(image), width, height)
            yield Answer(name, self._classes[name], file, truth, found)
