"""Every option of a run. Its flag, YAML key, Python argument and Kubeflow field follow from it."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.pipeline.config.beam_args import check_beam_args
from shelfsight.pipeline.config.names import SAFE_NAME
from shelfsight.support.options import Repeatable
from shelfsight.trainer_module.models.recognizer.choice import Mode
from shelfsight.trainer_module.options import Place, TrainingOptions


class RunOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = Field(default="", description="The model's name. Default: the folder's.")
    push: bool = Field(
        default=True, description="With --no-push, only train and judge; `promote` pushes later."
    )
    publish: str | None = Field(
        default=None,
        description="Keep a copy of the served versions at this URL from now on, or off.",
    )
    skip_invalid: bool = Field(default=False, description="Go on without files that have errors.")
    recognizer: Mode = Field(
        default="auto",
        description="Name products with an image encoder: auto (default), on or off.",
    )
    catalog: Place | None = Field(
        default=None, description="A folder of pictures with no boxes, as PRODUCT/picture.jpg."
    )
    encoder_weights: Place | None = Field(
        default=None, description="The recognizer's SigLIP weights, in place of the hub's."
    )
    beam_args: Repeatable = Field(
        default=(), title="beam-arg", description="An Apache Beam option; may be repeated."
    )

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not SAFE_NAME.fullmatch(name):
            raise ValueError(
                "must be at most 63 Latin letters, digits, '-', '_' and '.', "
                f"with a letter or digit at both ends, not {name!r}"
            )
        return name

    @field_validator("beam_args")
    @classmethod
    def _check_beam_args(cls, args: Any) -> Any:
        check_beam_args(args)
        return args


OPTIONS = RunOptions.model_fields | GateOptions.model_fields | TrainingOptions.model_fields
FILE_OPTIONS = ("weights", "fine_tune_from", "module_file", "encoder_weights", "catalog")


def flag_of(option: str) -> str:
    title = OPTIONS[option].title if option in OPTIONS else None
    return f"--{title or option.replace('_', '-')}"
