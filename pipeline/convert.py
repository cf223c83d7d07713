"""`shelfsight convert`: another label format, or ExampleGen's records for use without TFX."""

import os
from dataclasses import dataclass
from pathlib import Path

from shelfsight.data.annotation import SPLITS, Dataset, Problem, Split
from shelfsight.data.check.console import print_problems
from shelfsight.data.manifest import CLASSES_FILE, MANIFEST_FILE
from shelfsight.data.outputs import clear_own_files, require_new, require_outside
from shelfsight.data.problems import WHOLE_FOLDER, Problems
from shelfsight.data.reading import Sources, read_dataset, require_readable
from shelfsight.data.writing import WRITERS, write_labelled
from shelfsight.support.logs import log_to
from shelfsight.support.terminal import err, out, printable

_LOG = "convert.log"
_OWN_FILES = rf"{CLASSES_FILE}|{MANIFEST_FILE}|\w+\.unfinished|Split-\w+/\w+-\d+-of-\d+\.tfrecord"


@dataclass(frozen=True)
class Conversion:
    folder: str
    format: str  # Of what was read.
    to: str
    classes: list[str]
    images: dict[Split, int]
    records: list[str]
    skipped_files: list[str]
    problems: tuple[Problem, ...]


def convert_folder(data: Sources, folder: Path, to: str, skip_invalid: bool) -> Conversion:
    require_outside(folder, data)
    # Only records are for training here. Other tools get every photo.
    dataset = read_dataset(data, show_progress=True, keep_repeats=to in WRITERS)
    require_readable(dataset, skip_invalid)
    problems, records = Problems(dataset.problems), []
    if to in WRITERS:
        require_new(folder)
        write_labelled(dataset.root, dataset.images, list(dataset.classes), folder, to)
    else:
        records = _write_records(dataset, folder)
    if to == "yolo" and any(item.difficult for image in dataset.images for item in image.objects):
        problems.warn(WHOLE_FOLDER, "has difficult boxes, which YOLO's format makes plain ones")
    return Conversion(
        folder=str(folder),
        format=dataset.format,
        to=to,
        classes=list(dataset.classes),
        images={split: len(dataset.only(split).images) for split in SPLITS},
        records=records,
        skipped_files=dataset.skipped_files,
        problems=tuple(problems),
    )


def _write_records(dataset: Dataset, folder: Path) -> list[str]:
    """They are not compressed, since TF-Slim and tf.data expect that by default."""
    clear_own_files(folder, _LOG, _OWN_FILES)
    with log_to(folder / _LOG):
        import apache_beam as beam

        from shelfsight.components.beam_setup import use_local_runner
        from shelfsight.components.record_writer import write_records

        use_local_runner()
        shards = write_records(dataset, str(folder.resolve()), beam.Pipeline(argv=[]), gzip=False)
    return [str(folder / os.path.relpath(shard.path, folder.resolve())) for shard in shards]


def print_conversion(result: Conversion) -> None:
    print_problems(result.problems, err)
    folder, images = Path(printable(result.folder)), result.images
    what = f"images as {result.to}" if result.to in WRITERS else "records"
    out.print(f"Wrote {images['train']:,} training and {images['eval']:,} eval {what} to {folder}")
    out.print(f"They were read from the format {result.format}.")
    if result.records:
        out.print(f"Label n is line n of {folder / CLASSES_FILE}")
    if result.skipped_files:
        out.print(f"Files skipped for their errors: {len(result.skipped_files):,}")
