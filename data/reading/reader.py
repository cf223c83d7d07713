"""From what a user names as data to a Dataset: read each set, join them, then judge the whole."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shelfsight.data.annotation import Dataset
from shelfsight.data.problems import WHOLE_FOLDER, Problems
from shelfsight.data.reading.joining import join
from shelfsight.data.reading.one_set import read_one_set
from shelfsight.data.reading.requirements import doubts, obstacles
from shelfsight.data.reading.sources import open_source
from shelfsight.data.splits.repeats import without_repeats

Sources = Path | Sequence[Path]


def read_dataset(data: Sources, show_progress: bool = False, keep_repeats: bool = False) -> Dataset:
    """Reads every label and decodes every image, and keeps no pixels. Writes nothing to the data.

    A training photo that repeats an eval photo is left out, unless `keep_repeats` is set.
    """
    sources = [data] if isinstance(data, Path) else list(dict.fromkeys(data))
    datasets = [read_one_set(open_source(source), show_progress) for source in sources]
    dataset = join(datasets) if datasets[1:] else datasets[0]
    images, problems = dataset.images, Problems(dataset.problems)
    if not keep_repeats:
        images = without_repeats(images, problems)
    for message in (*obstacles(images, dataset.split_by_hash), *doubts(images)):
        problems.warn(WHOLE_FOLDER, message)
    in_order = sorted(set(problems), key=lambda p: (p.file, p.severity, p.message))
    named = " + ".join(map(str, sources))
    return replace(dataset, images=images, problems=tuple(in_order), named=named)
