"""What a folder must hold to be trained on, and for its score to mean something."""

from collections import Counter
from collections.abc import Iterator, Sequence

from shelfsight.data.annotation import TRUSTED_EVAL_IMAGES, Dataset, LabelledImage
from shelfsight.data.names import UNKNOWN
from shelfsight.data.reading.class_names import probable_typos
from shelfsight.support.errors import InputError
from shelfsight.support.terminal import printable


def require_readable(dataset: Dataset, skip_invalid: bool) -> None:
    _refuse(dataset, skip_invalid, [] if dataset.images else list(obstacles(dataset.images)))


def require_trainable(dataset: Dataset, skip_invalid: bool) -> None:
    _refuse(dataset, skip_invalid, list(obstacles(dataset.images, dataset.split_by_hash)))


def obstacles(images: Sequence[LabelledImage], by_hash: bool = False) -> Iterator[str]:
    """Why these images can't be trained on and scored."""
    if not images:
        yield (
            "holds no usable image with labels in VOC, COCO, YOLO or another known format, "
            "nor a folder of photos for each class"
        )
        return
    has_boxes = any(image.objects for image in images)
    if not has_boxes:
        yield "holds no box"
    for split in ("train", "eval"):
        members = [image for image in images if image.split == split]
        objects = [item for image in members for item in image.objects]
        if not members and by_hash:
            yield (
                f"has an empty {split} split: with so few images, the content hash put all on one "
                "side; add photos, or sort them into train and val folders"
            )
        elif not members:
            yield f"has an empty {split} split: its lists or folders put no usable image there"
        elif has_boxes and not objects:
            yield f"has no box in the {split} split"
        elif has_boxes and split == "eval" and all(item.difficult for item in objects):
            yield "has only difficult boxes in the eval split, and mAP ignores those"


def doubts(images: Sequence[LabelledImage]) -> Iterator[str]:
    """Why the score may mislead."""
    sizes = Counter(image.split for image in images)
    if 0 < sizes["eval"] < TRUSTED_EVAL_IMAGES:
        yield (
            "has an eval split too small to trust its mAP "
            f"({sizes['eval']} of the {TRUSTED_EVAL_IMAGES} images that it should have at least)"
        )
    boxes = [(image.split, item) for image in images for item in image.objects]
    trained = {item.name for split, item in boxes if split == "train"}
    scored = {item.name for split, item in boxes if split == "eval" and not item.difficult}
    counts = Counter(item.name for _, item in boxes)
    for name, meant in probable_typos(counts).items():
        yield f"has a class whose name is nearly another's ({name} and {meant})"
    if UNKNOWN in counts:
        yield f"has boxes called {UNKNOWN}, which a model may have left for a person to name"
    for name in sorted(counts):
        if name not in trained:
            yield f"has a class with no training box, which can't be learned ({name})"
        if name not in scored:
            yield f"has a class with no eval box, which can't be scored ({name})"


def _refuse(dataset: Dataset, skip_invalid: bool, reasons: list[str]) -> None:
    if dataset.errors and not skip_invalid:
        lines = [printable(f"  {error.file}: {error.message}") for error in dataset.errors]
        advice = "Fix these files, or go on without them with --skip-invalid."
        raise InputError("\n".join([f"{dataset.named} has errors:", *lines, advice]))
    if reasons:
        raise InputError(f"{dataset.named} {'; it '.join(reasons)}.")
