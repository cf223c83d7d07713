"""A model's recipe: a digest of its data, options, first weights and code. Imports no TensorFlow.

It outlives the cache, so a model that is trained again after a prune is still known.
"""

import hashlib
import json
from typing import Any

from shelfsight.support.digests import source_digest
from shelfsight.trainer_module.config import transform_config, what_shapes_the_model
from shelfsight.trainer_module.options import TrainingOptions

RECORD_SOURCES = (
    *("components/example_gen.py", "components/record_writer.py", "data/formats"),
    *("data/reading", "data/splits"),
    *("data/annotation.py", "data/images.py", "data/manifest.py", "data/record_keys.py"),
)


def training_digest(options: TrainingOptions, training: dict[str, Any]) -> str:
    """Of all that shapes the model but the data. `training` is the Trainer's config."""
    records = source_digest(*RECORD_SOURCES)
    parts = [*what_shapes_the_model(training), transform_config(options), records]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def recipe_of(data_digest: str, training_digest: str) -> str:
    return hashlib.sha256(f"{data_digest}:{training_digest}".encode()).hexdigest()
