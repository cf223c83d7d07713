"""The options of training, checked before anything runs. Imports no TensorFlow."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from shelfsight.data.limits import MAX_SIDE
from shelfsight.storage.paths import place
from shelfsight.trainer_module.models.presets import DETECTORS

AUTO = "auto"
Place = Annotated[Path, AfterValidator(place)]
if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[(AUTO,) + tuple(DETECTORS)]
OptimizerName = Literal[
    "muon", "adamw", "adam", "sgd", "momentum", "rmsprop", "adagrad", "adadelta", "ftrl"
]
ScheduleName = Literal["cosine", "fixed", "exponential", "polynomial", "steps"]
ResizeMethod = Literal["bilinear", "bicubic", "lanczos3", "area", "nearest"]

INHERITED = {"model", "input_size", "resize_method", "flip", "color"}
"""These belong to a model or to its products, so fine-tuning takes them from its source."""

# What differs from the defaults below. Only Muon's and AdamW's decay is apart from the gradient,
# and FTRL's weights shrink with its rate, so that must not fall.
_OPTIMIZER_DEFAULTS: dict[str, dict[str, Any]] = {
    "adam": {"weight_decay": 1e-5},
    "rmsprop": {"weight_decay": 1e-5, "learning_rate": 1e-3},
    "sgd": {"weight_decay": 5e-4, "learning_rate": 0.02},
    "momentum": {"weight_decay": 5e-4, "learning_rate": 3e-3},
    "adagrad": {"weight_decay": 1e-5, "learning_rate": 0.01},
    "adadelta": {"weight_decay": 1e-5, "learning_rate": 1.0},
    "ftrl": {"weight_decay": 0, "learning_rate": 0.01, "schedule": "fixed", "warmup_steps": 0},
}
_IMAGES_SEEN_PER_ROOT = 500
_LEAST_ON_TILES = 1400  # Steps. Even a few crowded photos hold many products.
_SHARE_TO_FIND, _LEAST_TO_FIND = 0.6, 600


class TrainingOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: ModelName = Field(
        default=AUTO, description=f"{', '.join(DETECTORS)}, or auto (default): the data decides."
    )
    tiles: str | int = Field(
        default=AUTO,
        description="Look at photos in tiles: auto (default), off, or their side in pixels.",
    )
    module_file: Place | None = Field(
        default=None, description="A Python file with your own detector, run_fn or components."
    )
    detector_name: str = Field(
        default="detector", description="What that file calls its detector. Default: detector."
    )
    weights: Place | None = Field(
        default=None, description="The backbone's weights, in place of the hub's."
    )
    fine_tune_from: Place | None = Field(
        default=None, description="A version number, a pushed version's folder or a checkpoint."
    )
    input_size: int = Field(
        default=320, ge=64, le=1280, description="Side of the network's input. Default: 320."
    )
    resize_method: ResizeMethod = Field(
        default="bilinear", description="bilinear (default), bicubic, lanczos3, area or nearest."
    )

    steps: int | None = Field(
        default=None, ge=1, description="Training steps. Default: follows the data's size."
    )
    batch_size: int = Field(default=8, ge=1, le=1024, description="Images per step. Default: 8.")
    workers: int = Field(default=1, ge=1, le=64, description="Training processes. Default: 1.")
    parameter_servers: int = Field(
        default=0,
        ge=0,
        le=16,
        description="Processes that hold the weights, so that no worker waits. Default: 0.",
    )
    seed: int = Field(
        default=0, ge=0, lt=2**31, description="The same seed gives the same model. Default: 0."
    )
    checkpoint_seconds: float = Field(
        default=60, gt=0, description="Time between checkpoints. Default: 60."
    )

    optimizer: OptimizerName = Field(
        default="muon",
        description="muon (default), adamw, adam, sgd, momentum, rmsprop, adagrad, adadelta "
        "or ftrl.",
    )
    learning_rate: float = Field(
        default=2e-3, gt=0, description="The rate after warm-up. Default: by the optimizer."
    )
    schedule: ScheduleName = Field(
        default="cosine", description="cosine (default), fixed, exponential, polynomial or steps."
    )
    warmup_steps: int | None = Field(
        default=None, ge=0, description="Steps until the full rate. Default: 5% of the steps."
    )
    end_learning_rate: float | None = Field(
        default=None, ge=0, description="The rate at the last step. Default: 2% of the rate."
    )
    polynomial_power: float = Field(
        default=1, gt=0, description="The power of the polynomial schedule. Default: 1."
    )
    drop_steps: tuple[int, ...] = Field(
        default=(), description="The steps at which the schedule `steps` divides the rate by ten."
    )
    weight_decay: float = Field(
        default=0.05,
        ge=0,
        description="The pull towards the starting weights. Default: by the optimizer.",
    )

    flip: bool = Field(default=True, description="Mirror training images. Default: on.")
    color: bool = Field(default=True, description="Distort their colours. Default: on.")
    zoom_out: bool = Field(default=True, description="Shrink them. Default: on.")
    crop: bool = Field(default=True, description="Crop them. Default: on.")
    mosaic: bool = Field(default=True, description="Join four of them into one. Default: on.")

    def total_steps(self, train_views: int, only_finds: bool = False) -> int:
        """Unless they are given, four times the photos train twice as long. A detector that need
        not learn the names is done sooner."""
        images_seen = _IMAGES_SEEN_PER_ROOT * math.sqrt(train_views)
        steps = math.ceil(images_seen / self.batch_size / 10) * 10
        if only_finds:
            steps = max(round(_SHARE_TO_FIND * steps / 10) * 10, min(steps, _LEAST_TO_FIND))
        least = DETECTORS[self.model].least_steps if self.model != AUTO else 0
        return self.steps or max(steps, least, _LEAST_ON_TILES * isinstance(self.tiles, int))

    def tasks(self) -> dict[str, int]:
        """How many processes of each of TF_CONFIG's kinds there are. The first writes the model."""
        servers = {"chief": 1, "ps": self.parameter_servers} if self.parameter_servers else {}
        return servers | {"worker": self.workers}

    def schedule_problem(self, steps: int) -> str | None:
        """What keeps the schedule from running its course in so many steps."""
        if self.warmup_steps and self.warmup_steps >= steps:
            return f"warmup_steps ({self.warmup_steps}) must be less than steps ({steps})"
        if outside := [drop for drop in self.drop_steps if not 0 < drop < steps]:
            return f"drop_steps ({outside[0]}) must be above 0 and less than steps ({steps})"
        return None

    @field_validator("tiles", mode="before")
    @classmethod
    def _read_tiles(cls, given: object) -> str | int:
        text = str(given).strip().lower()
        if text.isdecimal() and 32 <= int(text) <= MAX_SIDE:
            return int(text)
        if text not in (AUTO, "off", "false"):
            raise ValueError(f"must be auto, off or a side of at least 32 pixels, not {given!r}")
        return AUTO if text == AUTO else "off"

    @model_validator(mode="before")
    @classmethod
    def _add_dependent_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        defaults = _OPTIMIZER_DEFAULTS.get(str(given.get("optimizer")), {})
        if preset := DETECTORS.get(str(given.get("model"))):
            rate = defaults.get("learning_rate", cls.model_fields["learning_rate"].default)
            defaults = defaults | {
                "optimizer": preset.optimizer,
                "input_size": preset.fixed_input_size or cls.model_fields["input_size"].default,
                "learning_rate": rate * preset.rate_share,
            }
        return defaults | given

    @model_validator(mode="after")
    def _check_together(self) -> "TrainingOptions":
        size = DETECTORS[self.model].fixed_input_size if self.model != AUTO else None
        if size not in (None, self.input_size):
            raise ValueError(f"input_size must be {size} for {self.model}")
        if self.batch_size % self.workers and not self.parameter_servers:
            raise ValueError(
                f"batch_size ({self.batch_size}) must be a multiple of workers ({self.workers})"
            )
        if self.steps and (problem := self.schedule_problem(self.steps)):
            raise ValueError(problem)
        if self.end_learning_rate and self.end_learning_rate > self.learning_rate:
            raise ValueError("end_learning_rate must not be above learning_rate")
        if self.schedule == "exponential" and self.end_learning_rate == 0:
            raise ValueError("end_learning_rate must be above 0 for the exponential schedule")
        if (self.schedule == "steps") != bool(self.drop_steps):
            raise ValueError("drop_steps and the schedule `steps` go together")
        if self.weights and self.fine_tune_from:
            raise ValueError("weights and fine_tune_from exclude each other")
        return self
