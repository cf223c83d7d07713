"""Writes labelled photos in the formats that other tools read."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

from shelfsight.data.annotation import LabelledImage
from shelfsight.data.files import File, folded
from shelfsight.data.images import to_model_input
from shelfsight.data.writing import coco, label_studio, voc, yolo

# Each gives a photo's folder for its split, and the label files for photos that lie there.
WRITERS = {"voc": voc, "coco": coco, "yolo": yolo, "label-studio": label_studio}
_THREADS = 4


def write_labelled(
    root: Path,
    images: Sequence[LabelledImage],
    classes: Sequence[str],
    folder: Path,
    to: str,
    source: str = "",
) -> list[LabelledImage]:
    """Gives the images with their new `file`. `source` says who labelled them, if not a person.

    Photos are written upright, since tools differ on what a photo's orientation means for a box.
    """
    writer = WRITERS[to]

    def copy(image: LabelledImage, stem: str) -> LabelledImage:
        photo = to_model_input((root / image.file).read_bytes())
        suffix = ".png" if photo.format == "png" else ".jpg"
        file = File(writer.photo_folder(image.split), stem + suffix)
        _write(folder / file, photo.content)
        return replace(image, file=str(file))

    with ThreadPoolExecutor(_THREADS) as threads:
        written = list(threads.map(copy, images, map(_new_stems(), images)))
    for file, text in writer.label_files(written, classes, source):
        _write(folder / file, text.encode())
    return written


def _new_stems() -> Callable[[LabelledImage], str]:
    taken = {"classes", "labels", "train", "val", "test"}  # Readers take these for lists.
    numbers = count(2)

    def stem_of(image: LabelledImage) -> str:
        stem = own = File(image.record_name).stem.replace("\\", "_")
        while folded(stem) in taken:
            stem = f"{own}-{next(numbers)}"
        taken.add(folded(stem))
        return stem

    return stem_of


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("xb") as stream:
        stream.write(content)
