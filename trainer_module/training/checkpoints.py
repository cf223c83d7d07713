"""Checkpoints: one file each, which appears whole or not at all."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from shelfsight.storage.files import flush
from shelfsight.trainer_module.models.trained import TrainedWeights

KEPT = 5


@dataclass
class History:
    """Mean losses over the stretches that end at `steps`."""

    steps: list[int] = field(default_factory=list)
    losses: dict[str, list[float]] = field(default_factory=dict)

    def add(self, step: int, losses: dict[str, float]) -> None:
        self.steps.append(step)
        for name, loss in losses.items():
            self.losses.setdefault(name, []).append(loss)

    def to_json(self) -> str:
        return json.dumps(vars(self))


@dataclass(frozen=True)
class Checkpoint:
    step: int
    state: list[np.ndarray]
    history: History


def save(folder: Path, checkpoint: Checkpoint, weights: TrainedWeights) -> None:
    """`weights` lets another run fine-tune from the file."""
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = folder / "unfinished"
    weights.save(
        unfinished,
        step=np.array(checkpoint.step),
        history=np.array(checkpoint.history.to_json()),
        **{f"state/{index}": value for index, value in enumerate(checkpoint.state)},
    )
    flush(unfinished)
    unfinished.replace(folder / f"step-{checkpoint.step:08}.npz")
    for old in _files(folder)[:-KEPT]:
        old.unlink()


def latest(folder: Path) -> Checkpoint | None:
    if not (files := _files(folder)):
        return None
    with files[-1].open("rb") as stream, np.load(stream) as stored:
        state = [stored[name] for name in stored if name.startswith("state/")]
        return Checkpoint(int(stored["step"]), state, History(**json.loads(str(stored["history"]))))


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.npz"))
