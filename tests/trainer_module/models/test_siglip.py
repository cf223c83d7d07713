"""The import of SigLIP's weights, against the published model."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from shelfsight.serving.runtime.lite_encoder import LiteEncoder
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.export.lite_encoder import convert_encoder
from shelfsight.trainer_module.models import published
from shelfsight.trainer_module.models.presets import SIGLIP
from shelfsight.trainer_module.models.recognizer import siglip
from shelfsight.trainer_module.recognizing.config import RecognizerConfig

# Every 96th value that Hugging Face's SiglipVisionModel gives for `rings()`, scaled to length 1.
PUBLISHED = [0.000255, -0.015744, 0.022751, -0.008011, 0.003915, 0.006796, -0.030813, 0.004928]


def rings():
    y, x = np.mgrid[:224, :224]
    waves = [np.sin(np.hypot(y - 80, x - 130) / period) for period in (5, 9, 17)]
    return np.uint8(127 + 127 * np.stack(waves, axis=-1))[None]


def test_the_float_network_is_the_published_one_and_litert_is_close_to_it():
    file = published.fetch(SIGLIP)
    [exact] = siglip.embed(rings(), siglip.from_transformers(load_file(file))).numpy()
    np.testing.assert_allclose(exact[::96], PUBLISHED, atol=2e-5)
    weights = siglip.read_quantized(file)
    for merge_tokens, least in ((False, 0.99), (True, 0.95)):
        encoder = LiteEncoder(convert_encoder(weights, merge_tokens))
        assert encoder.features(rings()[0]) @ exact > least


def test_a_file_of_another_network_is_refused(tmp_path):
    save_file({"weight": np.zeros(3)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="--encoder-weights: .* is not the model.safetensors of"):
        RecognizerConfig.of(tmp_path / "other.safetensors", "")
