"""The Recognizer. It adds the naming of products to the Trainer's model, or makes a classifier."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model
from tfx.utils import path_utils

from shelfsight.components.records import read_records
from shelfsight.data.manifest import read_manifest
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.serving.runtime.lite_encoder import LiteEncoder
from shelfsight.storage.catalog import Catalog, listing_file
from shelfsight.storage.embeddings import EXAMPLES
from shelfsight.storage.paths import place
from shelfsight.storage.sharing import share_large_files
from shelfsight.storage.version import ModelVersion, starting_point
from shelfsight.storage.workdir import Workdir
from shelfsight.trainer_module.export.with_recognizer import ExportedDetector
from shelfsight.trainer_module.recognizing.building import build_recognizer
from shelfsight.trainer_module.recognizing.config import RecognizerConfig
from shelfsight.trainer_module.recognizing.gallery import Gallery


@component
def Recognizer(
    examples: InputArtifact[Examples],
    model: OutputArtifact[Model],
    workdir: Parameter[str],
    model_name: Parameter[str],
    config: Parameter[str],
    base_model: InputArtifact[Model] = None,
    checkpoint_dir: Parameter[str] = "",
) -> None:
    """A new classifier has no `base_model`, and finds its training photos by `checkpoint_dir`."""
    store, settings = Workdir(place(workdir)), RecognizerConfig.model_validate_json(config)
    target = _version(model)
    base = _version(base_model) if base_model else starting_point(place(checkpoint_dir))
    dataset, catalog_dir = read_manifest(place(examples.uri)), store.catalog_dir(model_name)
    catalog = Catalog.read(listing_file(catalog_dir, settings.catalog))
    gallery = Gallery(
        dataset,
        lambda: ((r.file, r.content) for r in read_records(examples.uri, "train")),
        catalog,
        catalog_dir,
        None if dataset.whole_photos else ExportedDetector(base),
    )
    cache_dir = store.embeddings_dir(model_name) / EXAMPLES
    build_recognizer(settings, gallery, base, target, cache_dir, lambda x: LiteEncoder(x).features)
    # An eval photo that is in the catalogue must not count either.
    pictures = {digest: b"" for digests in catalog.products.values() for digest in digests}
    target.write_training_photos(base.training_photos().after(TrainingPhotos(pictures)))
    share_large_files(target.folder, store.shared_dir(model_name))


def _version(model: Model) -> ModelVersion:
    return ModelVersion(place(path_utils.serving_model_dir(model.uri)))
