"""The one or two files of a version, and how their user gets detections from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np
from PIL import Image

from shelfsight.storage.atomic import write_whole
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.trainer_module.export.portable import graphs
from shelfsight.trainer_module.export.portable.graphs import Graph
from shelfsight.trainer_module.models.presets import SIGLIP
from shelfsight.trainer_module.models.recognizer import siglip
from shelfsight.trainer_module.models.recognizer.naming import Namer
from shelfsight.trainer_module.recognizing.config import RecognizerConfig

Format = Literal["onnx", "tflite"]
Outputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class ExportedFiles:
    format: Format
    files: list[Path]  # The second, if any, is the recognizer.
    metadata: dict[str, Any]

    def load(self) -> Callable[[Image.Image], Outputs]:
        """Does what the examples of docs/export.md do. It gives one photo's rows of the outputs."""
        find, *recognizers = map(_backend(self.format).load, self.files)
        size, names = (self.metadata["width"], self.metadata["height"]), self.metadata["classes"]

        def detect(photo: Image.Image) -> Outputs:
            pixels = np.asarray(photo.resize(size, Image.Resampling.BILINEAR))
            found = {key: x[0] for key, x in find(images=pixels[None]).items()}
            if recognizers and found["num_detections"]:
                found = _named(photo, found, recognizers[0])
            labels = found["detection_classes"][: found["num_detections"]]
            return found | {
                "detection_names": np.array([names[n - 1].encode() for n in labels], object)
            }

        return detect


def write_files(
    version: ModelVersion,
    format: Format,
    output: Path,
    photo: tuple[int, int] | None,
    about: dict[str, Any],
) -> ExportedFiles:
    threshold = float(version.threshold_file.read_text())
    parts = list(_graphs(version, threshold, photo))
    files = [output, output.with_name(f"{output.stem}.recognizer{output.suffix}")][: len(parts)]
    about = about | {"classes": list(version.classes()), "score_threshold": threshold}
    metadata = []
    for graph in parts:
        _, height, width, _ = graph.inputs["images"].shape
        metadata.append(about | {"width": width, "height": height})
    if parts[1:]:
        metadata[0]["recognizer"] = files[1].name
    for file, content in zip(
        files, list(map(_backend(format).convert, parts, metadata)), strict=True
    ):
        write_whole(file, content)
    return ExportedFiles(format, files, metadata[0])


def _graphs(
    version: ModelVersion, threshold: float, photo: tuple[int, int] | None
) -> Iterator[Graph]:
    if not (facts := RecognizerFacts.of(version)):
        yield graphs.finder(version, threshold, None, photo)
        return
    source, namer = facts.weights["source"], Namer.load(version.namer_file)
    config = RecognizerConfig(weights_file=None if source == SIGLIP.repository else source)
    weights = siglip.read_quantized(config.weights())
    if facts.is_classifier:
        yield graphs.classifier(namer, weights)
    else:
        yield graphs.finder(version, threshold, namer, photo)
        yield graphs.recognizer(namer, weights, threshold)


def _backend(format: Format) -> ModuleType:
    return import_module(f"{__package__}.{format}_file")  # Each takes a second or more.


def _named(photo: Image.Image, found: Outputs, recognize: Callable[..., Outputs]) -> Outputs:
    rows = []
    for index in range(found["num_detections"]):
        top, left, bottom, right = found["crop_boxes"][index] * np.tile(photo.size[::-1], 2)
        crop = photo.resize(
            (siglip.SIDE,) * 2, Image.Resampling.BICUBIC, (left, top, right, bottom)
        )
        guesses = recognize(
            images=np.asarray(crop)[None],
            score=found["detection_scores"][index][None],
            probabilities=found["probabilities"][index][None],
        )
        rows += [
            (
                found["detection_boxes"][index],
                guesses["detection_scores"][0, n],
                guesses["detection_classes"][0, n],
            )
            for n in range(guesses["num_detections"][0])
        ]
    keys = ("detection_boxes", "detection_scores", "detection_classes")
    columns = dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))
    return columns | {"num_detections": np.array(len(rows))}
