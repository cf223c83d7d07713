"""The Recognizer. It adds the naming of products to the Trainer's model, or makes a classifier."""

from functools import partial

import apache_beam as beam
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model
from tfx.utils import path_utils

from shelfsight.components.embedding import GallerySource, embed_on_beam
from shelfsight.components.records import shards_of
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.serving.runtime.lite_encoder import LiteEncoder
from shelfsight.storage.embeddings import EXAMPLES
from shelfsight.storage.paths import place
from shelfsight.storage.sharing import share_large_files
from shelfsight.storage.version import ModelVersion, starting_point
from shelfsight.storage.workdir import Workdir
from shelfsight.trainer_module.recognizing.building import build_recognizer
from shelfsight.trainer_module.recognizing.config import RecognizerConfig


@component(use_beam=True)
def Recognizer(
    examples: InputArtifact[Examples],
    model: OutputArtifact[Model],
    workdir: Parameter[str],
    model_name: Parameter[str],
    config: Parameter[str],
    base_model: InputArtifact[Model] = None,
    checkpoint_dir: Parameter[str] = "",
    on_beam: Parameter[bool] = False,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """A new classifier has no `base_model`, and finds its training photos by `checkpoint_dir`."""
    store, settings = Workdir(place(workdir)), RecognizerConfig.model_validate_json(config)
    target = _version(model)
    base = _version(base_model) if base_model else starting_point(place(checkpoint_dir))
    source = GallerySource(
        examples.uri, store.catalog_dir(model_name), settings.catalog, base.folder
    )
    gallery = source.open(shards_of(examples.uri, "train"))
    cache_dir = store.embeddings_dir(model_name) / EXAMPLES
    elsewhere = partial(embed_on_beam, beam_pipeline, source, target.lite_encoder_file, cache_dir)
    build_recognizer(
        settings,
        gallery,
        base,
        target,
        cache_dir,
        lambda x: LiteEncoder(x).features,
        elsewhere if on_beam else None,
    )
    # An eval photo that is in the catalogue must not count either.
    pictures = {digest: b"" for digests in gallery.catalog.products.values() for digest in digests}
    target.write_training_photos(base.training_photos().after(TrainingPhotos(pictures)))
    share_large_files(target.folder, store.shared_dir(model_name))


def _version(model: Model) -> ModelVersion:
    return ModelVersion(place(path_utils.serving_model_dir(model.uri)))
