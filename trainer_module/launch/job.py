"""What the Trainer hands to its workers.

It is a file, as their answers are, so that a worker can be a process, a pod or another machine.
"""

from pathlib import Path

from pydantic import BaseModel

from shelfsight.trainer_module.launch.messages import Messages
from shelfsight.trainer_module.options import Place, TrainingOptions
from shelfsight.transforms.tiling import Tiling


class Job(BaseModel):
    directory: Path  # The other paths may be relative to this.
    options: TrainingOptions
    tiling: Tiling | None = None
    classes: list[str]
    steps: int
    train_images: int
    train_views: int  # What the photos amount to, in images of the network.
    train_files: list[str]
    eval_files: list[str]
    weights_file: Place
    checkpoint_dir: Place
    log_dir: Place
    model_dir: Place

    @property
    def file(self) -> Path:
        return self.log_dir / "job.json"

    @property
    def messages(self) -> Messages:
        return Messages(self.log_dir)
