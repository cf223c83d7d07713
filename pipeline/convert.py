"""`shelfsight convert`: ExampleGen's records and class list, for use without TFX."""

import os
from dataclasses import dataclass
from pathlib import Path

from shelfsight.data.annotation import SPLITS, Problem, Split
from shelfsight.data.check.console import print_problems
from shelfsight.data.manifest import CLASSES_FILE, MANIFEST_FILE
from shelfsight.data.outputs import clear_own_files, require_outside
from shelfsight.data.reading import read_dataset, require_readable
from shelfsight.support.logs import log_to
from shelfsight.support.terminal import err, out, printable

_LOG = "convert.log"
_OWN_FILES = rf"{CLASSES_FILE}|{MANIFEST_FILE}|\w+\.unfinished|Split-\w+/\w+-\d+-of-\d+\.tfrecord"


@dataclass(frozen=True)
class Conversion:
    folder: str
    classes: list[str]
    images: dict[Split, int]
    records: list[str]
    skipped_files: list[str]
    problems: tuple[Problem, ...]


def convert_folder(data: Path, folder: Path, skip_invalid: bool) -> Conversion:
    """The records are not compressed, since TF-Slim and tf.data expect that by default."""
    require_outside(folder, data)
    dataset = read_dataset(data, show_progress=True)
    require_readable(dataset, skip_invalid)
    clear_own_files(folder, _LOG, _OWN_FILES)
    with log_to(folder / _LOG):
        import apache_beam as beam

        from shelfsight.components.beam_setup import use_local_runner
        from shelfsight.components.record_writer import write_records

        use_local_runner()
        shards = write_records(dataset, str(folder.resolve()), beam.Pipeline(argv=[]), gzip=False)
    return Conversion(
        folder=str(folder),
        classes=list(dataset.classes),
        images={split: len(dataset.only(split).images) for split in SPLITS},
        records=[str(folder / os.path.relpath(shard.path, folder.resolve())) for shard in shards],
        skipped_files=dataset.skipped_files,
        problems=dataset.problems,
    )


def print_conversion(result: Conversion) -> None:
    print_problems(result.problems, err)
    folder, images = Path(printable(result.folder)), result.images
    out.print(f"Wrote {images['train']:,} training and {images['eval']:,} eval records to {folder}")
    out.print(f"Label n is line n of {folder / CLASSES_FILE}")
    if result.skipped_files:
        out.print(f"Files skipped for their errors: {len(result.skipped_files):,}")
