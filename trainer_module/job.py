"""What the Trainer hands to its workers, and how they answer. Imports no TensorFlow.

Both are files, so that a worker can be a local process, a pod or another machine.
"""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from shelfsight.trainer_module.options import Place, TrainingOptions


class Plan(BaseModel):
    """What fixes the network and its graphs. It is known before the records are."""

    options: TrainingOptions
    classes: list[str]
    train_images: int
    weights_file: Place


class Job(Plan):
    directory: Path  # The other paths may be relative to this.
    steps: int
    train_files: list[str]
    eval_files: list[str]
    checkpoint_dir: Place
    log_dir: Place
    model_dir: Place

    @property
    def plan(self) -> Plan:
        return Plan(**dict(self))

    @property
    def file(self) -> Path:
        return self.log_dir / "job.json"

    @property
    def messages_file(self) -> Path:
        return self.log_dir / "messages.jsonl"

    def tell(self, **message: Any) -> None:
        """Sends the Trainer `progress`, a `note`, or an `error` with its exit `status`."""
        with self.messages_file.open("a") as file:
            file.write(json.dumps(message) + "\n")
