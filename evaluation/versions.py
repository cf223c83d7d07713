"""What the gate reads from a model's own files."""

from shelfsight.evaluation.gate.comparison import Served, Shortfall
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.report.summary import Summary
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion


def learnt_by(version: ModelVersion) -> Learnt:
    recognizer = RecognizerFacts.of(version)
    return Learnt(known_classes(version, recognizer), version.training_photos(), recognizer)


def known_classes(version: ModelVersion, recognizer: RecognizerFacts | None) -> tuple[str, ...]:
    return (*recognizer.labelled, *recognizer.catalog_only) if recognizer else version.classes()


def summary_of(version: ModelVersion) -> Summary | None:
    """A version that was put into the folder by hand has none."""
    file = version.evaluation_file
    return Summary.model_validate_json(file.read_bytes()) if file.exists() else None


def as_served(version: ModelVersion) -> Served:
    summary = summary_of(version)
    ap50 = {name: scores.ap50 for name, scores in summary.classes.items()} if summary else {}
    shortfall = summary.baseline.shortfall if summary and summary.baseline else Shortfall()
    return Served(learnt_by(version), ap50, shortfall)
