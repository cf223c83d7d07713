"""A model's recipe: a digest of its data, options, first weights and code.

It outlives the cache, so a model that is trained again after a prune is still known.
"""

import hashlib
import json

from shelfsight.data.annotation import Dataset
from shelfsight.support.digests import source_digest
from shelfsight.trainer_module.config import TrainerConfig, transform_config, what_shapes_the_model

RECORD_SOURCES = (
    *("components/example_gen.py", "components/record_writer.py"),
    *("data/annotation.py", "data/images.py", "data/manifest.py", "data/record_keys.py"),
)


def classifier_recipe(dataset: Dataset) -> str:
    return hashlib.sha256(f"{dataset.digest}{source_digest(*RECORD_SOURCES)}".encode()).hexdigest()


def recipe_of(dataset: Dataset, training: TrainerConfig) -> str:
    parts = [
        *(dataset.digest, source_digest(*RECORD_SOURCES), transform_config(training)),
        *(*what_shapes_the_model(training), training["run_fn"].rpartition(":")[2]),
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
