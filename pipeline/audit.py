"""`shelfsight audit`: ranks the labels that are probably wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import groupby
from pathlib import Path

import numpy as np

from shelfsight.data.annotation import Dataset
from shelfsight.data.images import to_model_input
from shelfsight.data.outputs import require_outside, write_page
from shelfsight.data.reading import Sources, read_dataset, require_readable
from shelfsight.evaluation.audit.boxes import box_suspects
from shelfsight.evaluation.audit.names import Labelled, similar_names, wrong_names
from shelfsight.evaluation.audit.page import render_audit
from shelfsight.evaluation.audit.suspects import Suspect
from shelfsight.evaluation.scoring.boxes import RankedDetections
from shelfsight.pipeline.catalog import served_model
from shelfsight.pipeline.encoder import load_encoder
from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.logs import command_log
from shelfsight.support.progress import with_progress

MOST_COMPARED = 5000  # Boxes. Each takes a seventh of a second on two cores.


@dataclass(frozen=True)
class Audit:
    suspects: list[Suspect]
    notes: list[str]
    report: str | None


def audit_labels(
    data: Sources,
    workdir: Workdir,
    name: str | None,
    report: Path | None,
    skip_invalid: bool,
    encoder_weights: Path | None,
) -> Audit:
    if report:
        require_outside(report, data)
    name, version = served_model(workdir, name) if name or workdir.names() else (None, None)
    dataset = read_dataset(data, show_progress=True, keep_repeats=True)
    require_readable(dataset, skip_invalid)
    suspects, notes = list(similar_names(dataset)), []
    by_hash = sorted(dataset.images, key=lambda image: image.sha256)
    boxes = [(image, item) for image in by_hash for item in image.objects if not item.difficult]
    if len(boxes) > MOST_COMPARED:
        notes.append(
            f"The names of only {MOST_COMPARED:,} of the {len(boxes):,} boxes were checked."
        )
        del boxes[MOST_COMPARED:]
    facts = RecognizerFacts.of(version) if version else None
    with command_log("audit"):
        if len({item.name for _, item in boxes}) > 1:
            if facts and not encoder_weights and Path(facts.weights["source"]).is_file():
                encoder_weights = Path(facts.weights["source"])
            cache = workdir.embeddings_dir(name) / "audit" if name else None
            typos = {(one.file, one.box) for one in suspects}
            named = wrong_names(boxes, _features(dataset, boxes, encoder_weights, cache))
            suspects += [one for one in named if (one.file, one.box) not in typos]
        if version and version.settings() and not dataset.whole_photos:
            suspects += _of_boxes(dataset, version)
        elif not dataset.whole_photos:
            notes.append("Missing and badly placed boxes are found only with a served detector.")
    suspects = [replace(one, score=round(one.score, 4)) for one in suspects]
    suspects.sort(key=lambda one: (-one.score, one.file))
    if report:
        write_page(report, render_audit(dataset, suspects, notes))
    return Audit(suspects, notes, str(report) if report else None)


def _features(
    dataset: Dataset, boxes: list[Labelled], weights: Path | None, cache_dir: Path | None
) -> np.ndarray:
    """They are kept by the crop, so an audit after some corrections takes seconds."""
    encode, encoder = load_encoder(weights, merge_tokens=True)
    from shelfsight.trainer_module.export.with_recognizer import crops_of

    cache = EmbeddingCache(cache_dir, sha256(encoder).hexdigest()) if cache_dir else None

    def crops() -> Iterator[np.ndarray]:
        for image, own in groupby(boxes, lambda pair: pair[0]):
            corners = np.divide([item.box for _, item in own], (image.width, image.height) * 2)
            content = to_model_input((dataset.root / image.file).read_bytes()).content
            yield from crops_of(content, np.float32(corners[:, [1, 0, 3, 2]])).numpy()

    rows = [
        cache.get(sha256(crop.data).hexdigest(), partial(encode, crop)) if cache else encode(crop)
        for crop in with_progress(crops(), "Comparing boxes", len(boxes))
    ]
    if cache:
        cache.save()
    return np.array(rows)


def _of_boxes(dataset: Dataset, version: ModelVersion) -> Iterator[Suspect]:
    """By the detector alone. Naming each object would take twenty times as long."""
    import tensorflow as tf

    from shelfsight.serving.runtime.model import load_version
    from shelfsight.trainer_module.models.recognizer.naming import find_objects

    model, find = (
        load_version(version.folder),
        tf.function(find_objects, autograph=False, reduce_retracing=True),
    )
    classes = np.array(model.recognizer.labelled if model.recognizer else version.classes(), object)
    for image in with_progress(dataset.images, "Looking for objects", len(dataset.images)):
        content = to_model_input((dataset.root / image.file).read_bytes()).content
        candidates = model.candidates(content)
        boxes, scores, chances = (
            x.numpy() for x in find(candidates["boxes"][0], candidates["scores"][0], 0.65)
        )
        corners = boxes[:, [1, 0, 3, 2]].astype(float) * ((image.width, image.height) * 2)
        yield from box_suspects(
            image, RankedDetections(classes[chances.argmax(1)], scores, corners)
        )
