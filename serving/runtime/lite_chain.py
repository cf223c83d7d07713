"""A version's stages in LiteRT and Pillow. It imports no TensorFlow, which would take seconds."""

from functools import partial
from typing import Any

import numpy as np

from shelfsight.serving.runtime import lite_encoder
from shelfsight.serving.runtime.chain import Chain, Stage, Tensors
from shelfsight.serving.runtime.lite_network import LiteNetwork
from shelfsight.serving.runtime.lite_stage import LiteStage
from shelfsight.serving.runtime.photo import Photo, Tiles
from shelfsight.storage.version import (
    CROP,
    DECODE,
    LAY_OUT,
    NAME,
    NETWORK,
    PICTURE,
    PLACE,
    PROJECT,
    SUPPRESS,
    ModelVersion,
)

_WHOLE = np.array([[0, 0, 1, 1]], np.float32)


def lite_chain(version: ModelVersion) -> Chain | None:
    """None if one of the version's stages needs TensorFlow."""
    file = version.lite_stage_file
    if file(SUPPRESS).exists() and _can_find(version):
        return Chain(finding_stages(version) | {SUPPRESS: _answering(version, SUPPRESS)}, None)
    is_classifier = not file(CROP).exists()
    if not (file(NAME).exists() and (is_classifier or _can_find(version))):
        return None
    encoder = lite_encoder.shared(version.lite_encoder_file)
    stages: dict[str, Stage] = {
        PICTURE: lambda photo: {"crops": photo.crops(_WHOLE, encoder.side, encoder.side)},
        PROJECT: LiteStage(file(PROJECT)),
        NAME: _answering(version, NAME),
    }
    if not is_classifier:
        stages |= finding_stages(version)
        stages[CROP] = partial(_crop, LiteStage(file(CROP)), encoder.side)
    return Chain(stages, encoder)


def _can_find(version: ModelVersion) -> bool:
    settings = version.settings()
    return (
        version.lite_network_file.exists()
        and settings.get("resize_method") == "bilinear"  # Pillow's other filters differ.
        and (not settings.get("tiling") or version.lite_stage_file(LAY_OUT).exists())
    )


def finding_stages(version: ModelVersion) -> dict[str, Stage]:
    side = version.settings()["input_size"]

    def squeeze(photo: Photo) -> Tensors:
        return {"pixels": photo.resized(lambda *_: (side, side))[None]}

    stages: dict[str, Stage] = {NETWORK: LiteNetwork(version.lite_network_file.read_bytes()).run}
    if not version.settings().get("tiling"):
        return stages | {DECODE: squeeze}
    lay_out, place = (LiteStage(version.lite_stage_file(name)) for name in (LAY_OUT, PLACE))
    return stages | {DECODE: partial(_cut_tiles, lay_out, side), PLACE: place}


def _cut_tiles(lay_out: Stage, side: int, photo: Photo) -> dict[str, Any]:
    def layout(width: int, height: int) -> Tensors:
        return lay_out(shape=np.array([height, width], np.int32))

    pixels = photo.resized(lambda *size: tuple(layout(*size)["shape"][::-1].tolist()))
    where = layout(*photo.size)
    del where["shape"]
    return where | {"pixels": Tiles(pixels, where["windows"], side)}


def _crop(find_objects: Stage, side: int, photo: Photo, **candidates: np.ndarray) -> Tensors:
    objects = find_objects(**candidates)
    crops = photo.crops(objects.pop("crop_boxes"), side, objects.pop("side").item())
    return objects | {"crops": crops}


def _answering(version: ModelVersion, name: str) -> Stage:
    """The last stage, which gives the outputs of `serving_default`."""
    stage = LiteStage(version.lite_stage_file(name))
    names = np.array([one.encode() for one in ("", *version.classes())], object)
    threshold = np.array([version.threshold_file.read_text()], np.float32)

    def answer(**inputs: np.ndarray) -> Tensors:
        # A classifier's stage gives a threshold of its own.
        outputs = {"score_threshold": threshold} | stage(**inputs, threshold=threshold)
        return outputs | {"detection_names": names[outputs["detection_classes"]]}

    return answer
