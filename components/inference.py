"""The Evaluator's TFMA extractor: asks each model about each original image, as the server would.

TFMA's own would run a whole batch of photos at a time and carry their bytes to the end.
"""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import tensorflow_model_analysis as tfma

# In a Beam worker, which imports it before TFX, TFMA 0.52 lacks `tfma.EvalConfig`.
from tensorflow_model_analysis.proto.config_pb2 import EvalConfig

from shelfsight.components.records import parse
from shelfsight.data.images import open_preview
from shelfsight.data.splits.repeats import PREVIEW_SIDE, fingerprint
from shelfsight.evaluation.scoring.boxes import GroundTruth, RankedDetections
from shelfsight.serving.runtime.lite_network import CORES
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.storage.paths import place
from shelfsight.storage.version import ModelVersion

ANSWERS = "shelfsight_answers"


@dataclass(frozen=True)
class Answers:
    """What each model found in one image. None is asked if any has trained on it."""

    folders: dict[str, str]  # By model name.
    file: str
    truth: GroundTruth
    trained_on_by: frozenset[str]
    found: dict[str, RankedDetections]


def ask(model: LoadedModel, content: bytes, width: int, height: int) -> RankedDetections:
    """Labels that say only "product" can't judge a name, so then any name counts as that."""
    found = RankedDetections.from_outputs(model.detect(content), width, height)
    kind = model.recognizer and model.recognizer.any_product
    return found.all_named(kind) if kind else found


def custom_extractors(
    eval_shared_model: Any, eval_config: EvalConfig, tensor_adapter_config: Any
) -> list[tfma.extractors.Extractor]:
    """TFX calls this by its name, with one model or a list of two."""
    models = eval_shared_model if isinstance(eval_shared_model, list) else [eval_shared_model]
    cache_dir = json.loads(eval_config.metrics_specs[0].metrics[0].config)["cache_dir"]
    return [
        tfma.extractors.Extractor("Detect", beam.ParDo(Detect(models, cache_dir))),
        tfma.extractors.SliceKeyExtractor(eval_config=eval_config, materialize=False),
    ]


@beam.typehints.with_input_types(tfma.Extracts)
@beam.typehints.with_output_types(tfma.Extracts)
class Detect(beam.DoFn):
    """Gives one small extract for each record of a batch."""

    def __init__(self, models: list[Any], cache_dir: str) -> None:
        self._cache_dir = cache_dir
        self._folders = {model.model_name: model.model_path for model in models}

    def setup(self) -> None:
        folders = {name: place(folder) for name, folder in self._folders.items()}
        self._models = {name: LoadedModel(folder) for name, folder in folders.items()}
        self._seen = {name: ModelVersion(f).training_photos() for name, f in folders.items()}
        self._caches: dict[tuple[str, str], EmbeddingCache] = {}
        for model in self._models.values():
            if (facts := model.recognizer) and self._cache_dir:
                key = folder, encoder = facts.eval_crops_folder, facts.encoder
                if key not in self._caches:  # Two models with one detector cut the same crops.
                    self._caches[key] = EmbeddingCache(place(self._cache_dir) / folder, encoder)
                model.chain.cache = self._caches[key]

    def finish_bundle(self) -> None:
        for cache in self._caches.values():
            cache.save()

    def process(self, extracts: tfma.Extracts) -> Iterator[tfma.Extracts]:
        batch = extracts[tfma.constants.ARROW_RECORD_BATCH_KEY]
        records = batch.column(tfma.constants.ARROW_INPUT_COLUMN).flatten()
        with ThreadPoolExecutor(CORES) as pool:
            for answers in pool.map(lambda record: self._answers(record.as_py()), records):
                yield {ANSWERS: [answers]}

    def _answers(self, serialized: bytes) -> Answers:
        record = parse(serialized)
        photo = record.sha256, fingerprint(open_preview(record.content, PREVIEW_SIDE).image)
        trained = frozenset(name for name, seen in self._seen.items() if any(seen.holds([photo])))
        size = record.width, record.height
        found = {
            name: ask(model, record.content, *size)
            for name, model in self._models.items()
            if not trained
        }
        return Answers(self._folders, record.file, record.truth, trained, found)
