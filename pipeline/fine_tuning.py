"""Which photos the source of a fine-tuning has trained on."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from shelfsight.data.manifest import read_manifest
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.pipeline.history.runs import open_history
from shelfsight.storage.version import ModelVersion, starting_point
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import ShelfsightError


def photos_of_source(weights_file: Path) -> TrainingPhotos | None:
    """None if nothing tells, as for a checkpoint of 0.2.0 that was copied elsewhere."""
    with weights_file.open("rb") as stream, np.load(stream) as stored:
        if "training_photos" in stored:
            return TrainingPhotos.from_bytes(stored["training_photos"].tobytes())
    folder = weights_file.parent
    for version in (ModelVersion(folder.parent), starting_point(folder)):
        if (photos := version.training_photos()).fingerprints:
            return photos
    return _from_history(folder)


def _from_history(checkpoint_dir: Path) -> TrainingPhotos | None:
    workdir, name = Workdir(checkpoint_dir.parent.parent.parent), checkpoint_dir.parent.name
    with suppress(ShelfsightError, FileNotFoundError), open_history(workdir) as history:
        for run in reversed(history.runs(name)):
            if run.checkpoint_key == checkpoint_dir.name:
                dataset = read_manifest(workdir.root / run.outputs["VocExampleGen.examples"].uri)
                return TrainingPhotos.of(dataset.only("train").images)
    return None
