"""`shelfsight evaluate`: scores a pushed version on any labelled folder, with no server."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shelfsight.data.annotation import Dataset, LabelledImage
from shelfsight.data.images import to_model_input
from shelfsight.data.outputs import require_outside, write_page
from shelfsight.data.reading import Sources, read_dataset, require_readable
from shelfsight.evaluation.findings import LeftOut, judge
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.report.page import LossHistory, Thumbnail, render_page
from shelfsight.evaluation.report.summary import summarize
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.boxes import GroundTruth, RankedDetections
from shelfsight.evaluation.scoring.naming import accuracy_metrics
from shelfsight.evaluation.scoring.scores import Scores, scores_of
from shelfsight.evaluation.versions import known_classes, learnt_by, summary_of
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log
from shelfsight.support.phrases import counted, listed
from shelfsight.support.progress import with_progress

UNSEEN = "unseen"  # All of a folder that the model did not train on.


class FolderScores(Scores):
    name: str
    version: int
    format: str
    split: str
    images: int
    notes: list[str]
    report: str | None = None


def evaluate_folder(
    data: Sources,
    workdir: Workdir,
    name: str | None,
    version: int | None,
    split: str | None,
    skip_invalid: bool,
    report: Path | None = None,
) -> FolderScores:
    if report:
        require_outside(report, data)
    workdir.check_format()
    name = workdir.choose_name(name)
    version, model = choose_version(workdir, name, version)
    dataset = read_dataset(data, keep_repeats=True)
    require_readable(dataset, skip_invalid)
    split = split or (UNSEEN if dataset.split_by_hash else "eval")
    chosen = [image for image in dataset.images if split in ("all", UNSEEN, image.split)]
    unseen = model.training_photos().unseen(chosen)
    images = chosen if split in ("all", "train") else unseen
    if all(item.difficult for image in images for item in image.objects):
        cause = "in the photos that the model did not train on"
        cause = cause if len(images) < len(chosen) or split == UNSEEN else f"with --split {split}"
        advice = "" if split == "all" else " Try --split all."
        raise InputError(f"{dataset.named} has no box to find {cause}.{advice}")

    with command_log("evaluate"):
        board = score_photos(model.folder, dataset.root, images)
    scores = scores_of(board.classes())
    if dataset.whole_photos:
        scores.metrics = accuracy_metrics(board.images) | scores.metrics
    notes = list(_notes(model, scores, len(chosen), len(chosen) - len(unseen), len(images)))
    if skipped := dataset.skipped_files:
        notes.append(f"Skipped for errors: {listed(skipped)}.".encode(errors="replace").decode())
    if report:
        write_page(report, _page(f"{name}, version {version}", model, dataset, board, notes))
    return FolderScores(
        report=str(report) if report else None,
        **dict(scores),
        name=name,
        version=version,
        format=dataset.format,
        split=split,
        images=len(images),
        notes=notes,
    )


def choose_version(workdir: Workdir, name: str, version: int | None) -> tuple[int, ModelVersion]:
    chosen = workdir.served_version(name) if version is None else version
    if chosen is not None and (folder := workdir.find_version(name, chosen)):
        return chosen, ModelVersion(folder)
    raise InputError(f"--version must be one of: {', '.join(map(str, workdir.all_versions(name)))}")


def score_photos(folder: Path, root: Path, images: Sequence[LabelledImage]) -> Scoreboard:
    # They take seconds, so wrong input is refused first.
    from shelfsight.serving.runtime.lite_network import CORES
    from shelfsight.serving.runtime.model import load_version

    model = load_version(folder)
    # Labels that say only "product" can't judge a name, so then any name counts as that.
    kind = model.recognizer.any_product if model.recognizer else None
    kind = kind if any(item.name == kind for image in images for item in image.objects) else None

    def detect(image: LabelledImage) -> RankedDetections:
        content = to_model_input((root / image.file).read_bytes()).content
        found = RankedDetections.from_outputs(model.detect(content), image.width, image.height)
        return found.all_named(kind) if kind else found

    board = Scoreboard()
    with ThreadPoolExecutor(CORES) as pool:
        answers = zip(images, pool.map(detect, images), strict=True)
        for image, found in with_progress(answers, "Scoring", len(images)):
            board.add_arrays(GroundTruth.of(image.objects), found, image.file)
    return board


def _page(
    title: str, model: ModelVersion, dataset: Dataset, board: Scoreboard, notes: list[str]
) -> str:
    """At the version's own threshold, since that is what its users get."""
    options, own = GateOptions(min_map=0), summary_of(model)
    findings = judge(
        board, learnt_by(model), None, LeftOut(), options, own.score_threshold if own else None
    )
    summary = summarize(findings, options, (), None).model_copy(update={"notes": notes})
    photos = {
        i.file: Thumbnail.of((dataset.root / i.file).read_bytes()) for i in findings.worst_images
    }
    return render_page(title, findings, summary, dataset, LossHistory(), photos, gated=False)


def _notes(
    model: ModelVersion, scores: Scores, chosen: int, trained_on: int, scored: int
) -> Iterator[str]:
    if unknown := sorted(scores.classes.keys() - known_classes(model, RecognizerFacts.of(model))):
        yield f"The model does not know these classes, which count as 0: {listed(unknown)}."
    if trained_on:
        effect = "they are left out" if scored < chosen else "it will likely do worse on new photos"
        share = f"{trained_on} of the {counted(chosen, 'image')}"
        yield f"The model was trained on {share}, so {effect}."
