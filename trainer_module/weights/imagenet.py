"""timm's published ImageNet weights, renamed and laid out for our layers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from shelfsight.storage.files import readable_on_disk
from shelfsight.support.errors import InputError, ShelfsightError

Arrays = dict[str, np.ndarray]
"""`LAYER.kernel` as [height, width, in, out], and `LAYER.bias`."""

PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_PIXEL_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_BATCH_NORM_EPSILON = 1e-5
_FILE = "model.safetensors"


def _layer(name: str, kernel: np.ndarray, bias: np.ndarray, takes_pixels: bool = False) -> Arrays:
    kernel = kernel.transpose(2, 3, 1, 0)
    if takes_pixels:
        kernel = kernel / _PIXEL_DEVIATION[:, None]
    return {
        f"{name}.kernel": np.ascontiguousarray(kernel, np.float32),
        f"{name}.bias": np.ascontiguousarray(bias, np.float32),
    }


def _mobilenet(published: Arrays) -> Arrays:
    """Folds each batch norm into its convolution, so its statistics stay those of ImageNet."""
    arrays: Arrays = {}
    for key, kernel in published.items():
        if kernel.ndim != 4 or key.startswith("conv_head"):
            continue
        name = key.removesuffix(".weight")
        if ".se." in name:
            arrays |= _layer(name, kernel, published[f"{name}.bias"])
            continue
        block, _, part = name.rpartition(".")
        expands = f"{block}.conv_pwl.weight" in published
        order = ["conv_pw", "conv_dw", "conv_pwl"] if expands else ["conv_dw", "conv_pw"]
        norm = f"{block}.bn{order.index(part) + 1 if part in order else 1}".lstrip(".")
        deviation = np.sqrt(published[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        scale = published[f"{norm}.weight"] / deviation
        bias = published[f"{norm}.bias"] - published[f"{norm}.running_mean"] * scale
        arrays |= _layer(name, kernel * scale[:, None, None, None], bias, name == "conv_stem")
    return arrays


def _vgg(published: Arrays) -> Arrays:
    """conv6 and conv7 are the two fully connected layers, subsampled as in the SSD paper."""

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return published[f"{name}.weight"], published[f"{name}.bias"]

    arrays: Arrays = {}
    stages = [(0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)]
    for stage, indices in enumerate(stages, 1):
        for number, index in enumerate(indices, 1):
            arrays |= _layer(f"conv{stage}_{number}", *pair(f"features.{index}"), index == 0)
    kernel, bias = pair("pre_logits.fc1")
    arrays |= _layer("conv6", kernel[::4, :, ::3, ::3], bias[::4])
    kernel, bias = pair("pre_logits.fc2")
    return arrays | _layer("conv7", kernel[::4, ::4], bias[::4])


@dataclass(frozen=True)
class Backbone:
    repository: str
    convert: Callable[[Arrays], Arrays]
    landmark: tuple[str, list[int]]  # A tensor and its shape that other networks lack.


BACKBONES = {
    "ssd_mobile": Backbone(
        "timm/mobilenetv3_large_100.ra_in1k",
        _mobilenet,
        ("blocks.5.2.se.conv_reduce.weight", [240, 960, 1, 1]),
    ),
    "ssd_vgg_300": Backbone("timm/vgg16.tv_in1k", _vgg, ("features.26.weight", [512, 512, 3, 3])),
}


def fetch(model: str) -> Path:
    """The hub's file. Once it is in the hub's cache, this uses no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = BACKBONES[model].repository
    if isinstance(cached := try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:  # The hub's client passes on those of its transports.
        raise ShelfsightError(
            f"Could not download the ImageNet weights ({type(error).__name__}). Get "
            f"https://huggingface.co/{repository}/resolve/main/{_FILE} on a machine with a "
            "network, and pass it as --weights FILE."
        ) from error


def check(model: str, file: Path) -> None:
    backbone = BACKBONES[model]
    name, shape = backbone.landmark
    try:
        with readable_on_disk(file) as local, safe_open(local, "numpy") as tensors:
            fits = tensors.get_slice(name).get_shape() == shape
    except (SafetensorError, OSError):
        fits = False
    if not fits:
        raise InputError(f"--weights: {file} is not the {_FILE} of {backbone.repository}")


def read(model: str, file: Path) -> Arrays:
    with readable_on_disk(file) as local:
        return BACKBONES[model].convert(load_file(local))
