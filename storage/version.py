"""The files of an exported or pushed model. No other module spells their names."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shelfsight.storage.atomic import write_whole
from shelfsight.support.errors import InputError

if TYPE_CHECKING:
    from shelfsight.data.training_photos import TrainingPhotos

# These signatures split `serving_default`, so that LiteRT can run the middle part.
DECODE = "stage_decode"  # From `image_bytes` to `pixels`.
# A model with tiles takes one image there, and gives each tile's `pixels`, `windows` and `least`.
NETWORK = "stage_network"  # From `pixels` to the `boxes` and `scores` of every candidate.
PLACE = "stage_place"  # With tiles: from their candidates to candidates of the photo.
SUPPRESS = "stage_suppress"  # From those to the outputs of `serving_default`.
# With a recognizer, these take the place of SUPPRESS. They work on one image.
CROP = "stage_crop"  # From the image and its candidates to the objects, and `crops` of the surest.
PICTURE = "stage_picture"  # From the image to `crops` that holds all of it.
ENCODE = "stage_encode"  # From `crops` to their `features`. LiteRT can run this too.
NAME = "stage_name"  # From the objects and the `features` to the outputs of `serving_default`.
PROJECT = "stage_project"  # From `features` to the output of `embed`.
LAY_OUT = "stage_lay_out"  # Only a LiteRT file: from a photo's `shape` to where its tiles lie.
STAGES = (DECODE, NETWORK, PLACE, SUPPRESS, CROP, PICTURE, ENCODE, NAME, PROJECT)
DEFAULT_SIGNATURE, EMBED_SIGNATURE = "serving_default", "embed"


@dataclass(frozen=True)
class Origin:
    recipe: str | None = None
    baseline: int | None = None  # The version that the gate compared it with.
    run_id: str | None = None  # The run that pushed it.


class _File:
    """An attribute that gives a path under the version's folder."""

    def __init__(self, relative: str) -> None:
        self._relative = relative

    def __get__(self, version: "ModelVersion", owner: type) -> Path:
        return version.folder / self._relative


@dataclass(frozen=True)
class ModelVersion:
    folder: Path

    # The Trainer writes these.
    graph_file = _File("saved_model.pb")
    variables_index = _File("variables/variables.index")
    classes_file = _File("assets/classes.txt")
    threshold_file = _File("assets/score_threshold.txt")
    lite_network_file = _File("assets.extra/network.tflite")  # Its output joins boxes and scores.
    weights_file = _File("assets.extra/weights.npz")
    settings_file = _File("assets.extra/model.json")
    warmup_file = _File("assets.extra/tf_serving_warmup_requests")
    training_images_file = _File("assets.extra/training_images.txt")  # Their SHA-256 alone.
    training_photos_file = _File("assets.extra/training_photos.json.gz")
    # The Recognizer adds these.
    lite_encoder_file = _File("assets.extra/encoder.tflite")
    recognizer_file = _File("assets.extra/recognizer.json")
    namer_file = _File("assets.extra/namer.npz")  # What `stage_name` holds, for `export`.
    catalog_file = _File("assets.extra/catalog.json")
    # The push adds these.
    report_file = _File("assets.extra/report.html")
    evaluation_file = _File("assets.extra/evaluation.json")
    origin_file = _File("assets.extra/origin.json")

    def lite_stage_file(self, stage: str) -> Path:
        """The stage's arithmetic, for a program without TensorFlow. Pillow handles the pixels."""
        return self.folder / f"assets.extra/{stage}.tflite"

    def detector_files(self) -> tuple[Path, ...]:
        """Those that a version with a recognizer takes over from its detector."""
        tiling = map(self.lite_stage_file, (LAY_OUT, PLACE))
        return self.lite_network_file, *tiling, self.weights_file, self.settings_file

    def require_whole(self) -> None:
        for file in (self.graph_file, self.variables_index, self.classes_file):
            if not file.is_file():
                raise InputError(
                    f"The served version is no whole model: {file} is missing. "
                    "`shelfsight rollback` withdraws it. If no version came before, move it away."
                )

    def classes(self) -> tuple[str, ...]:
        """Label n is the nth. Split as bytes, since text also breaks at characters of a name."""
        return tuple(line.decode() for line in self.classes_file.read_bytes().splitlines())

    def settings(self) -> dict[str, Any]:
        """A classifier has none, and a `run_fn` of the user's need not write them."""
        return json.loads(self.settings_file.read_bytes()) if self.settings_file.exists() else {}

    def training_photos(self) -> "TrainingPhotos":
        """All that it, or a model that it started from, trained on."""
        from shelfsight.data.training_photos import TrainingPhotos  # NumPy would slow the start.

        if self.training_photos_file.exists():
            return TrainingPhotos.from_bytes(self.training_photos_file.read_bytes())
        file = self.training_images_file
        return TrainingPhotos(dict.fromkeys(file.read_text().split() if file.exists() else (), b""))

    def write_training_photos(self, photos: "TrainingPhotos") -> None:
        write_whole(self.training_photos_file, photos.to_bytes())
        self.training_images_file.write_text("".join(f"{d}\n" for d in sorted(photos.fingerprints)))

    def origin(self) -> Origin:
        file = self.origin_file
        return Origin(**json.loads(file.read_bytes())) if file.exists() else Origin()

    def write_origin(self, origin: Origin) -> None:
        self.origin_file.write_text(json.dumps(asdict(origin)))


def starting_point(checkpoint_dir: Path) -> ModelVersion:
    """What a training needs from elsewhere, where no rollback can move it: the photos that the
    model will have seen and, if it is fine-tuned, its source's weights."""
    return ModelVersion(checkpoint_dir / "start")
