"""`shelfsight label`: photos with the model's boxes, for a person to correct."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from shelfsight.data.annotation import LabelledImage, LabelledObject
from shelfsight.data.formats import FORMATS
from shelfsight.data.outputs import require_new, require_outside
from shelfsight.data.problems import Unreadable
from shelfsight.data.reading.photos import read_photo
from shelfsight.data.reading.sources import open_source
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.data.writing import write_labelled
from shelfsight.evaluation import picking
from shelfsight.serving.local import Model
from shelfsight.serving.predict import find_photos
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log
from shelfsight.support.phrases import counted
from shelfsight.support.progress import with_progress


@dataclass(frozen=True)
class LabelledPhoto:
    file: str  # The photo that was given.
    written: str  # Its copy.
    priority: float
    boxes: int


@dataclass(frozen=True)
class Labelling:
    folder: str
    images: list[LabelledPhoto]  # Those most worth a person's time first.
    notes: list[str]


def label_photos(
    paths: list[Path], out: Path, count: int | None, to: str, workdir: Workdir, name: str | None
) -> Labelling:
    files = find_photos(paths)
    require_outside(out, paths)
    require_new(out)
    with command_log("label"):
        model = Model(workdir.root, name)
        if (facts := RecognizerFacts.of(model.files)) and facts.is_classifier:
            raise InputError(f"{model.name} is a classifier, which has no boxes to give.")
        images, notes = _read(files)
        trained, labelled = model.files.training_photos(), _already_labelled(paths)
        new = [i for i in trained.unseen(images) if Path(i.file).resolve() not in labelled]
        if known := len(images) - len(new):
            effect = (
                "are not picked" if count else "were labelled anew: keep your own labels of them"
            )
            notes.append(f"{counted(known, 'photo')} that you have labelled before {effect}.")
        images, doubts = new if count else images, []
        for index, image in enumerate(with_progress(images, "Detecting", len(images))):
            prediction = model.detect(image.file, threshold=0)
            shown = [d for d in prediction.detections if d.score >= prediction.score_threshold]
            images[index] = replace(
                image, objects=tuple(LabelledObject(d.name, d.box) for d in shown)
            )
            doubts.append(
                picking.doubts([d for d in prediction.detections if d.score >= picking.LEAST_SCORE])
            )

    boxes = Counter(item.name for objects in trained.labels.values() for item in objects)
    priorities = picking.pick(doubts, boxes, len(images))
    ranked = (
        _distinct([images[index] for index in priorities], count)
        if count
        else [images[i] for i in priorities]
    )
    source = f"Model-labelled by Shelfsight: {model.name}, version {model.version}"
    written = write_labelled(Path(), ranked, model.classes, out, to, source)
    by_file = {images[index].file: priority for index, priority in priorities.items()}
    photos = [
        LabelledPhoto(
            image.file, str(out / copy.file), round(by_file[image.file], 4), len(image.objects)
        )
        for image, copy in zip(ranked, written, strict=True)
    ]
    return Labelling(str(out), photos, notes)


def _read(files: list[Path]) -> tuple[list[LabelledImage], list[str]]:
    images, notes = [], []
    for file in files:
        try:
            photo = read_photo(file)
        except Unreadable as error:
            notes.append(f"{file} {error}, so it is left out.")
            continue
        images.append(
            LabelledImage(str(file), "train", *photo.size, (), photo.sha256, photo.fingerprint)
        )
    if not images:
        raise InputError("\n".join(notes))
    return images, notes


def _already_labelled(paths: list[Path]) -> set[Path]:
    folders = [open_source(path) for path in paths if path.is_dir()]
    return {
        (f.root / e.image).resolve() for f in folders for find in FORMATS.values() for e in find(f)
    }


def _distinct(ranked: list[LabelledImage], count: int) -> list[LabelledImage]:
    """The first `count`. One that nearly repeats an earlier one, as in a burst, goes to the end."""
    kept: list[LabelledImage] = []
    for image in ranked:
        if len(kept) < count and TrainingPhotos.of(kept).unseen([image]):
            kept.append(image)
    files = {image.file for image in kept}
    return [*kept, *(image for image in ranked if image.file not in files)][:count]
