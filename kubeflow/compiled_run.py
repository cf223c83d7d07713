"""What the first step of a run leaves in its folder for the others."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.storage.paths import place

_FILE = "plan.json"


class CompiledRun(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    config: RunConfig
    cluster: Cluster
    nodes: list[str]  # The package has a step for every node that a run may need.
    pipeline: bytes  # As TFX compiled it, with the digests of the data and the code.

    def write(self) -> None:
        self.config.run_dir.mkdir(parents=True, exist_ok=True)
        (self.config.run_dir / _FILE).write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def read(cls, run_dir: Path | str) -> "CompiledRun":
        return cls.model_validate_json((place(run_dir) / _FILE).read_bytes())
