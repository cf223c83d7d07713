"""A run's options, with the places that it reads and writes."""

import secrets
from datetime import datetime, timezone
from pathlib import Path

from pydantic import Field, JsonValue, field_validator

from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.pipeline.config.beam_args import runs_on_this_machine
from shelfsight.pipeline.config.options import RunOptions
from shelfsight.storage.paths import in_bucket, place
from shelfsight.storage.workdir import Workdir
from shelfsight.trainer_module.options import Place, TrainingOptions


def new_run_id() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


class RunConfig(RunOptions):
    data: Path
    more_data: tuple[Path, ...] = ()
    data_url: str | None = None  # Set if `data` is a copy of what lies there.
    hub_copies: Place | None = None  # Keeps the starting weights, for workers with no shared disk.
    workdir: Workdir
    run_id: str = Field(default_factory=new_run_id)
    gate: GateOptions = Field(default_factory=GateOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.data, *self.more_data

    @property
    def run_dir(self) -> Path:
        return self.workdir.runs_dir(self.name) / self.run_id

    @property
    def log(self) -> Path:
        return self.run_dir / "run.log"

    @property
    def tfx_workdir(self) -> Workdir:
        """The work folder as TFX is told it: `.`, unless it or Beam's workers are elsewhere.

        A moved or copied work folder then keeps its cache and its history.
        """
        elsewhere = in_bucket(self.workdir.root) or not runs_on_this_machine(self.beam_args)
        return self.workdir if elsewhere else Workdir(Path())

    def recorded_options(self) -> dict[str, JsonValue]:
        """Without Beam's, which may hold a credential."""
        own = self.model_dump(mode="json", include=set(RunOptions.model_fields) - {"beam_args"})
        return self.training.model_dump(mode="json") | own | self.gate.model_dump(mode="json")

    @field_validator("workdir")
    @classmethod
    def _keep_url(cls, workdir: Workdir) -> Workdir:
        return Workdir(place(workdir.root))
