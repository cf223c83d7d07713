import numpy as np
import pytest
from PIL import Image
from voc_support import encode

from shelfsight.data.images import open_upright, to_model_input
from shelfsight.transforms.decoding import decode_and_resize

RAMP = np.tile(np.linspace(0, 1, 64), (64, 1))


@pytest.mark.parametrize(
    "low, high", [(0, 1023), (0, 4095), (0, 16383), (29000, 31000), (0, 65535)]
)
def test_training_and_serving_see_the_same_full_contrast(low, high):
    png = encode(Image.fromarray(np.uint16(low + RAMP * (high - low))), "PNG")
    for content in (png, to_model_input(png).content):
        np.testing.assert_allclose(
            decode_and_resize(content, 64, "nearest")[..., 1], 255 * RAMP, atol=1.01
        )


def test_a_thermal_tiff_in_degrees():
    tiff = encode(Image.fromarray(np.float32(-5 + 40 * RAMP)), "TIFF")
    np.testing.assert_allclose(np.asarray(open_upright(tiff))[..., 0], 255 * RAMP, atol=1)
