import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from shelfsight.serving.runtime.photo import Photo
from shelfsight.transforms.cropping import crop, side_to_decode, with_margin

traced = tf.function(
    lambda content, boxes: crop(content, boxes, 64),
    input_signature=[tf.TensorSpec([], tf.string), tf.TensorSpec([None, 4])],
    autograph=False,
)


def encoded(image, format="JPEG", orientation=1):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    image.save(file, format, quality=98, subsampling=0, exif=exif.tobytes())
    return file.getvalue()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_crop_is_what_pillow_cuts_from_the_upright_photo(orientation):
    blotches = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    content = encoded(Image.fromarray(blotches).resize((600, 400)), orientation=orientation)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    with_margin = np.multiply((0.485, 0.08, 0.815, 0.52), upright.size * 2)
    expected = upright.crop(tuple(with_margin)).resize((64, 64), Image.Resampling.BICUBIC)
    [found] = traced(content, [[0.1, 0.5, 0.5, 0.8]]).numpy()
    assert np.abs(found.astype(int) - expected).mean() < 3


def test_a_small_product_in_a_large_photo_keeps_its_detail():
    stripes = np.zeros((3000, 3000), np.uint8)
    stripes[:, np.arange(3000) % 4 < 2] = 255
    [found] = traced(encoded(Image.fromarray(stripes)), [[0.5, 0.5, 0.52, 0.52]]).numpy()
    assert found.std() > 80


def test_no_box_an_empty_box_and_a_box_at_the_edge_do_not_fail():
    content = encoded(Image.new("RGB", (40, 30), "red"), "PNG")
    assert traced(content, np.zeros((0, 4), np.float32)).shape == (0, 64, 64, 3)
    assert (traced(content, [[1.0, 1, 1, 1], [0, 0, 0, 0]]).numpy() == (255, 0, 0)).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
@pytest.mark.parametrize("boxes", [[[0.11, 0.5, 0.53, 0.97]], [[1, 1, 1, 1], [0, 0, 0.07, 0.09]]])
def test_a_program_without_tensorflow_gets_the_same_crops(format, orientation, boxes):
    noise = np.random.default_rng(0).integers(0, 256, (401, 603, 3), np.uint8)
    content, boxes = encoded(Image.fromarray(noise), format, orientation), np.float32(boxes)
    found = Photo(content).crops(with_margin(boxes).numpy(), 64, int(side_to_decode(boxes, 64)))
    differences = np.abs(found.astype(int) - traced(content, boxes).numpy())
    assert differences.max() <= 2 and differences.mean() < 0.05
