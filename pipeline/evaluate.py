"""`shelfsight evaluate`: scores a pushed version on any labelled folder, with no server."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rich.progress import track
from rich.table import Column, Table

from shelfsight.data.annotation import Dataset, LabelledImage
from shelfsight.data.images import to_model_input
from shelfsight.data.reading import read_dataset, require_readable
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.boxes import Found, Truth
from shelfsight.evaluation.scoring.findings import describe_scores
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.support.logs import command_log
from shelfsight.support.phrases import counted, listed
from shelfsight.support.terminal import err, out, printable


def evaluate_folder(
    data: Path,
    workdir: Workdir,
    name: str | None,
    version: int | None,
    split: str,
    skip_invalid: bool,
) -> dict[str, Any]:
    workdir.check_format()
    name = workdir.choose_name(name)
    version, folder = _choose_version(workdir, name, version)
    dataset = read_dataset(data)
    require_readable(dataset, skip_invalid)
    images = [image for image in dataset.images if split in ("all", image.split)]
    if all(item.difficult for image in images for item in image.objects):
        advice = "" if split == "all" else " Try --split all."
        raise InputError(f"{data} has no box to find with --split {split}.{advice}")

    with command_log("evaluate"):
        scores = describe_scores(_score(folder, dataset.root, images).classes())
    notes = [*_model_notes(folder, images, scores["classes"]), *_folder_notes(dataset, split)]
    return {
        "name": name,
        "version": version,
        "split": split,
        "images": len(images),
        **scores,
        "notes": notes,
    }


def _choose_version(workdir: Workdir, name: str, version: int | None) -> tuple[int, Path]:
    chosen = max(workdir.versions(name)) if version is None else version
    if folder := workdir.find_version(name, chosen):
        return chosen, folder
    known = sorted(workdir.versions(name) + workdir.withdrawn_versions(name))
    raise InputError(f"--version must be one of: {', '.join(map(str, known))}")


def _score(folder: Path, root: Path, images: list[LabelledImage]) -> Scoreboard:
    # They take seconds, so wrong input is refused first.
    from shelfsight.serving.runtime.lite_network import CORES
    from shelfsight.serving.runtime.model import LoadedModel

    try:
        model = LoadedModel(folder)
    except Exception as error:  # A damaged file can fail in TensorFlow, protobuf or the system.
        raise ShelfsightError(f"{folder} can't be loaded: {error}") from error

    def detect(image: LabelledImage) -> Found:
        content = to_model_input((root / image.file).read_bytes()).content
        return Found.from_outputs(model.detect(content), image.width, image.height)

    board = Scoreboard()
    with ThreadPoolExecutor(CORES) as pool:
        answers = zip(images, pool.map(detect, images), strict=True)
        for image, found in track(
            answers,
            "Scoring",
            len(images),
            console=err,
            transient=True,
            disable=not err.is_terminal,
        ):
            board.add_arrays(Truth.of(image.objects), found, image.file)
    return board


def _model_notes(folder: Path, images: list[LabelledImage], scored: Iterable[str]) -> Iterator[str]:
    known = ModelVersion(folder).classes()
    if unknown := [name for name in scored if name not in known]:
        yield f"The model does not know these classes, which count as 0: {listed(unknown)}."
    seen = ModelVersion(folder).training_images()
    if trained_on := sum(image.sha256 in seen for image in images):
        yield (
            f"The model was trained on {trained_on} of the {counted(len(images), 'image')},"
            " so it will likely do worse on new photos."
        )


def _folder_notes(dataset: Dataset, split: str) -> Iterator[str]:
    if dataset.split_by_hash and split == "eval":
        yield (
            "The folder has no split of its own, so about one image in five was scored."
            f" --split all scores all {len(dataset.images):,}."
        )
    if skipped := dataset.skipped_files:
        yield f"Skipped for errors: {listed(skipped)}."


def print_evaluation(result: dict[str, Any]) -> None:
    images = counted(result["images"], "image")
    out.print(f"{result['name']} version {result['version']} on {images} ({result['split']})\n")
    numbers = [Column(title, justify="right") for title in ("boxes", *result["metrics"])]
    table = Table(Column("class", overflow="fold"), *numbers, box=None, pad_edge=False)
    for name, scores in result["classes"].items():
        values = (f"{scores[key]:.3f}" for key in ("ap50", "ap50_voc07", "ap"))
        table.add_row(printable(name), str(scores["boxes"]), *values)
    boxes = sum(scores["boxes"] for scores in result["classes"].values())
    means = (f"{value:.3f}" for value in result["metrics"].values())
    table.add_row("(all)", str(boxes), *means, style="bold")
    out.print(table)
    sizes = ", ".join(f"{size} {value:.3f}" for size, value in result["sizes"].items())
    out.print(f"\nmap by object size: {sizes}")
    for note in result["notes"]:
        err.print(f"Note: {printable(note)}")
