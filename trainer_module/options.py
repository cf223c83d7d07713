"""The options of training, checked before anything runs. Imports no TensorFlow."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from shelfsight.storage.paths import place

Place = Annotated[Path, AfterValidator(place)]
ModelName = Literal["ssd_mobile", "ssd_vgg_300"]
OptimizerName = Literal[
    "muon", "adamw", "adam", "sgd", "momentum", "rmsprop", "adagrad", "adadelta", "ftrl"
]
ScheduleName = Literal["cosine", "fixed", "exponential", "polynomial", "steps"]
ResizeMethod = Literal["bilinear", "bicubic", "lanczos3", "area", "nearest"]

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
_VGG_RATE_SHARE = 0.05  # Its layers take the rate as it is, where `ssd_mobile`'s scale it down.


class TrainingOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: ModelName = "ssd_mobile"
    weights: Place | None = None
    fine_tune_from: Place | None = None
    input_size: int = Field(default=320, ge=64, le=1280)
    resize_method: ResizeMethod = "bilinear"

    steps: int | None = Field(default=None, ge=1)  # None follows the size of the data.
    batch_size: int = Field(default=8, ge=1, le=1024)
    workers: int = Field(default=1, ge=1, le=64)
    seed: int = Field(default=0, ge=0, lt=2**31)
    checkpoint_seconds: float = Field(default=60, gt=0)

    optimizer: OptimizerName = "muon"
    learning_rate: float = Field(default=2e-3, gt=0)
    schedule: ScheduleName = "cosine"
    warmup_steps: int | None = Field(default=None, ge=0)  # None is a share of the steps.
    end_learning_rate: float | None = Field(default=None, ge=0)  # None is a share of the rate.
    polynomial_power: float = Field(default=1, gt=0)
    drop_steps: tuple[int, ...] = ()  # Where the `steps` schedule divides the rate by ten.
    weight_decay: float = Field(default=0.05, ge=0)

    flip: bool = True
    color: bool = True
    zoom_out: bool = True
    crop: bool = True
    mosaic: bool = True

    @model_validator(mode="before")
    @classmethod
    def _add_dependent_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        defaults = _OPTIMIZER_DEFAULTS.get(str(given.get("optimizer")), {})
        if given.get("model") == "ssd_vgg_300":
            rate = defaults.get("learning_rate", cls.model_fields["learning_rate"].default)
            defaults = defaults | {
                "optimizer": "adamw",
                "input_size": 300,
                "learning_rate": rate * _VGG_RATE_SHARE,
            }
        return defaults | given

    @model_validator(mode="after")
    def _check_together(self) -> "TrainingOptions":
        if self.model == "ssd_vgg_300" and self.input_size != 300:
            raise ValueError("input_size must be 300 for ssd_vgg_300")
        if self.batch_size % self.workers:
            raise ValueError(
                f"batch_size ({self.batch_size}) must be a multiple of workers ({self.workers})"
            )
        if self.steps and self.warmup_steps and self.warmup_steps >= self.steps:
            raise ValueError("warmup_steps must be less than steps")
        if self.end_learning_rate and self.end_learning_rate > self.learning_rate:
            raise ValueError("end_learning_rate must not be above learning_rate")
        if self.schedule == "exponential" and self.end_learning_rate == 0:
            raise ValueError("end_learning_rate must be above 0 for the exponential schedule")
        if (self.schedule == "steps") != bool(self.drop_steps):
            raise ValueError("drop_steps and the schedule `steps` go together")
        if self.weights and self.fine_tune_from:
            raise ValueError("weights and fine_tune_from exclude each other")
        return self
