"""The table of detectors. Code is named by its import path, so that this imports no TensorFlow."""

from dataclasses import dataclass
from typing import Literal

_MODELS = "shelfsight.trainer_module.models"


@dataclass(frozen=True)
class PublishedWeights:
    repository: str  # On the Hugging Face hub.
    sha256: str
    convert: str  # A function that renames and lays out its tensors for our layers.
    landmark: tuple[str, list[int]]  # A tensor and its shape that other networks lack.
    called: str = "the ImageNet weights"
    flag: str = "--weights"  # The option that takes a file in their place.


@dataclass(frozen=True)
class AugmentationPolicy:
    window: Literal["jitter", "ssd"]
    color_strength: float
    mosaic_share: float
    plain_ending: float  # The share of the steps that see whole photos, as the served model will.


@dataclass(frozen=True)
class ParameterGroup:
    """How fast the weights whose names match `pattern` learn. The first group that matches counts.

    `rate` multiplies the learning rate. A kernel's is also relative to 1 / √(its inputs) with the
    scale `fan_in`, and to each filter's own size with `pretrained`.
    """

    pattern: str
    rate: float = 1.0
    scale: Literal["none", "fan_in", "pretrained"] = "none"
    hidden: bool = True  # Muon leaves the layers that give the outputs to Adam.


@dataclass(frozen=True)
class Preset:
    """A detector with the way to train it. The defaults are made for a few minutes on a CPU."""

    layer: str
    weights: PublishedWeights
    augmentation: AugmentationPolicy = AugmentationPolicy("jitter", 0.5, 0.4, 0.2)
    parameter_groups: tuple[ParameterGroup, ...] = (
        ParameterGroup("blocks.*", 4, "pretrained"),
        ParameterGroup("*offsets.*", 4, "fan_in", hidden=False),
        ParameterGroup("*classes.*", 8, "fan_in", hidden=False),
        ParameterGroup("*objectness.*", 8, "fan_in", hidden=False),
        ParameterGroup("*", 8, "fan_in"),
    )
    voting_iou: float | None = 0.65  # Boxes that overlap a kept one this much vote on its place.
    optimizer: str = "muon"
    rate_share: float = 1.0  # Of an optimizer's default learning rate.
    fixed_input_size: int | None = None
    least_steps: int = 0  # Of the default.
    uses_of_an_image: int = 1  # By a detector that has `freeze`.
    scored_photos: int = 24  # For TensorBoard, during the training.


MOBILENET = PublishedWeights(
    "timm/mobilenetv3_large_100.ra_in1k",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    f"{_MODELS}.backbones.mobilenet:from_timm",
    ("blocks.5.2.se.conv_reduce.weight", [240, 960, 1, 1]),
)
VGG16 = PublishedWeights(
    "timm/vgg16.tv_in1k",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    f"{_MODELS}.backbones.vgg:from_timm",
    ("features.26.weight", [512, 512, 3, 3]),
)
DINOV2 = PublishedWeights(
    "facebook/dinov2-small",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    f"{_MODELS}.backbones.dinov2:from_transformers",
    ("embeddings.position_embeddings", [1, 1370, 384]),
    called="the DINOv2 weights",
)
SIGLIP = PublishedWeights(
    "google/siglip-base-patch16-224",
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    f"{_MODELS}.recognizer.siglip:from_transformers",
    ("vision_model.embeddings.position_embedding.weight", [196, 768]),
    called="the recognizer's encoder",
    flag="--encoder-weights",
)

DETECTORS = {
    "ssd_mobile": Preset(f"{_MODELS}.detectors.ssd_mobile:SsdMobile", MOBILENET),
    "ssd_dino": Preset(
        f"{_MODELS}.detectors.ssd_dino:SsdDino",
        DINOV2,
        least_steps=900,
        uses_of_an_image=10,
        scored_photos=6,
    ),
    "faster_rcnn": Preset(f"{_MODELS}.detectors.faster_rcnn:FasterRcnn", MOBILENET),
    "ssd_vgg_300": Preset(
        f"{_MODELS}.detectors.ssd_vgg_300:SsdVgg300",
        VGG16,
        AugmentationPolicy("ssd", color_strength=1.0, mosaic_share=0.0, plain_ending=0.0),
        (
            ParameterGroup("offsets.*", hidden=False),
            ParameterGroup("classes.*", hidden=False),
            ParameterGroup("*"),
        ),
        voting_iou=None,
        optimizer="adamw",
        rate_share=0.05,  # Its groups take the rate as it is, where the others scale it down.
        fixed_input_size=300,
    ),
}
