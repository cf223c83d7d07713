"""`shelfsight export`: writes a version as ONNX or TFLite, and scores what it wrote."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from shelfsight import __version__
from shelfsight.data.images import open_upright
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.boxes import RankedDetections
from shelfsight.evaluation.scoring.naming import accuracy_metrics
from shelfsight.pipeline.evaluate import choose_version
from shelfsight.pipeline.history.lineage import eval_records_of
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log
from shelfsight.support.phrases import counted
from shelfsight.support.tables import labelled, print_table, scores_line
from shelfsight.support.terminal import err

_MOST_SCORED = 100  # Photos. Each is asked twice.


@dataclass(frozen=True)
class Export:
    name: str
    version: int
    format: str
    files: list[str]
    width: int  # Of `images`.
    height: int
    images: int  # The eval photos that both were scored on. None are left after a prune.
    metrics: dict[str, float] | None
    served_metrics: dict[str, float] | None


def export_version(
    workdir: Workdir,
    name: str | None,
    number: int | None,
    format: Literal["onnx", "tflite"],
    output: Path | None,
    photo_size: str | None,
) -> Export:
    workdir.check_format()
    name = workdir.choose_name(name)
    number, version = choose_version(workdir, name, number)
    output, photo = output or Path(f"{name}.{format}"), _read_size(photo_size)
    if output.exists() and output.suffix != f".{format}":
        raise InputError(f"--output: {output} exists, and is no .{format} file.")
    if (
        version.settings().get("model")
        and not version.lite_network_file.exists()
        and format == "tflite"
    ):
        raise InputError("TFLite's builtin ops can't express this detector. Use --format onnx.")
    with command_log("export"):
        from shelfsight.trainer_module.export.portable.files import write_files

        about = {"model": name, "version": number, "shelfsight": __version__}
        written = write_files(version, format, output, photo, about)
        boards = None
        if examples := eval_records_of(workdir, name, number):
            err.print("Scoring the file beside the served model.")
            boards = _score(examples, version, written.load())
    size, files = (
        (written.metadata["width"], written.metadata["height"]),
        [*map(str, written.files)],
    )
    own, served = (_metrics(board, version) for board in boards) if boards else (None, None)
    return Export(
        name, number, format, files, *size, len(boards[0].images) if boards else 0, own, served
    )


def print_export(result: Export) -> None:
    rows = [
        ("Model", f"{result.name}, version {result.version}"),
        *labelled("Wrote", result.files),
        ("Takes", f"images, uint8 [1, {result.height}, {result.width}, 3]"),
    ]
    if result.metrics and result.served_metrics:
        rows += [
            ("File", scores_line(result.metrics)),
            ("Served", scores_line(result.served_metrics)),
        ]
        rows.append(("", f"on {counted(result.images, 'eval photo')}"))
    else:
        rows.append(("Not scored", "The eval photos of this version's run are gone."))
    print_table(rows)


def _read_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*([1-9]\d{0,5})\s*[xX×*]\s*([1-9]\d{0,5})\s*", text)):
        raise InputError(f"--photo-size must be WIDTHxHEIGHT, such as 4000x3000, not {text!r}.")
    return int(sides[1]), int(sides[2])


def _score(
    examples: Path, version: ModelVersion, detect: Callable[[Any], Any]
) -> tuple[Scoreboard, Scoreboard]:
    from shelfsight.components.records import read_records
    from shelfsight.serving.runtime.model import load_version

    served, boards = load_version(version.folder), (Scoreboard(), Scoreboard())
    kind = served.recognizer and served.recognizer.any_product
    for record in islice(read_records(str(examples), "eval"), _MOST_SCORED):
        answers = detect(open_upright(record.content)), served.detect(record.content)
        for board, outputs in zip(boards, answers, strict=True):
            found = RankedDetections.from_outputs(outputs, record.width, record.height)
            board.add_arrays(record.truth, found.all_named(kind) if kind else found, record.file)
    return boards


def _metrics(board: Scoreboard, version: ModelVersion) -> dict[str, float]:
    facts = RecognizerFacts.of(version)
    of_names = accuracy_metrics(board.images) if facts and facts.is_classifier else {}
    return of_names | board.metrics()
