"""What is known of a run or a version. Each is also the JSON that its command prints."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from pydantic import BaseModel, Json, JsonValue

from shelfsight.evaluation.gate.comparison import Comparison
from shelfsight.storage.push import Verdict

Runner = Literal["local", "kubeflow"]


class Status(str, Enum):
    FINISHED = "finished"
    RUNNING = "running"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    KILLED = "killed"

    def __str__(self) -> str:
        return self.value


class RunFacts(BaseModel):
    """The custom properties of a run's context in ML Metadata."""

    name: str
    runner: Runner
    data: str
    options: Json[dict[str, JsonValue]] | dict[str, JsonValue]
    shelfsight: str = ""
    code: str = ""
    workdir_id: str = ""
    recipe: str = ""
    detector_recipe: str = ""  # The recipe without the recognizer's part.
    detector: str = ""  # Which one it is, at what scale, and why.
    recognizer: str = ""  # Whether there is one, and why.
    catalog_change: str = ""
    labels: str = ""  # The name of its folder under state/NAME/labels.
    checkpoints: str = ""  # The name of its folder under checkpoints/NAME.
    promotes: str = ""  # The run that trained the model, if this one trained nothing.
    stopped: Status | None = None
    error: str = ""


@dataclass(frozen=True)
class Step:
    cached: bool
    seconds: float


@dataclass(frozen=True)
class RunRecord:
    """What a run did not get far enough to know is None."""

    run_id: str
    name: str
    status: Status
    error: str | None
    runner: Runner
    started: str
    seconds: float
    verdict: Verdict | None
    blessed: bool | None
    pushed: bool
    version: int | None  # The one that was served when the run ended.
    model_version: int | None
    metrics: dict[str, float] | None
    baseline: Comparison | None
    reasons: list[str] | None
    advice: list[str] | None
    notes: list[str] | None
    report: str | None
    workdir: str
    components: dict[str, Step]
    promotes: str | None
    detector: str | None
    recognizer: str | None
    catalog_change: str | None


@dataclass(frozen=True)
class DataOrigin:
    folder: str
    digest: str
    train_images: int
    eval_images: int
    boxes: int
    classes: list[str]
    skipped_files: list[str]


@dataclass(frozen=True)
class CodeOrigin:
    shelfsight: str
    digest: str
    tfx: str


@dataclass(frozen=True)
class StoredArtifact:
    path: str
    deleted: bool


@dataclass(frozen=True)
class RecognizerOrigin:
    weights: dict[str, str]
    catalog: dict[str, int]  # Each product's number of pictures.


@dataclass(frozen=True)
class Lineage:
    name: str
    version: int
    run_id: str  # The run that pushed it.
    promotes: str | None  # The run that trained it, if that was another.
    started: str
    metrics: dict[str, float]
    baseline: Comparison | None
    report: str | None
    score_threshold: float
    data: DataOrigin
    options: dict[str, JsonValue]
    code: CodeOrigin
    weights: dict[str, str]  # Their source, file and sha256.
    detector_choice: str | None
    recognizer_choice: str | None
    recognizer: RecognizerOrigin | None
    catalog_change: str | None
    artifacts: dict[str, StoredArtifact]


@dataclass(frozen=True)
class Pruned:
    freed_bytes: int
    removed: list[str]
