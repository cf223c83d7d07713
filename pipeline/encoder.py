"""The recognizer's encoder by itself, for the commands that compare pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from shelfsight.trainer_module.recognizing.config import RecognizerConfig


def load_encoder(
    weights: Path | None, merge_tokens: bool
) -> tuple[Callable[[np.ndarray], np.ndarray], bytes]:
    """From a crop to its features, with the LiteRT file that does it."""
    file = RecognizerConfig.of(weights, "").weights()
    from shelfsight.serving.runtime.lite_encoder import LiteEncoder
    from shelfsight.trainer_module.export.lite_encoder import convert_encoder
    from shelfsight.trainer_module.models.recognizer import siglip

    content = convert_encoder(siglip.read_quantized(file), merge_tokens)
    return LiteEncoder(content).features, content
