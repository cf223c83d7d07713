import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from voc_support import AS_STORED, difference, encode, scene

from shelfsight.evaluation.scoring.boxes import overlaps
from shelfsight.trainer_module.models.suppression import suppress_one
from shelfsight.transforms.tiles import cut_tiles, lay_out, place_in_photo, resized_shape, resizer
from shelfsight.transforms.tiling import MOST_PIXELS, Tiling
from shelfsight.transforms.window import Window

TILING = Tiling(side=640, overlap=0.3, usual_photo=(4000, 3000))


def boxes_within(low, high, least):
    corner, side = st.floats(low, high), st.floats(least, high - low)
    return st.tuples(corner, corner, side, side).map(
        lambda b: np.float32([b[0], b[1], b[0] + b[2], b[1] + b[3]])
    )


@settings(deadline=None)
@given(boxes_within(-1, 1, 0.01), boxes_within(0, 1, 0))
def test_a_box_comes_back_from_any_window(corners, box):
    window = Window(tf.constant(corners))
    np.testing.assert_allclose(window.to_photo(window.from_photo(box)), box, atol=1e-5)
    np.testing.assert_allclose(window.from_photo(corners), [0, 0, 1, 1], atol=1e-4)


@settings(deadline=None, max_examples=25)
@given(boxes_within(-0.2, 0.2, 0.35).map(lambda b: b + np.float32([0, 0, 0.5, 0.5])))
def test_pixels_move_as_their_box_does(corners):
    photo, window = np.full((200, 300, 3), 114, np.uint8), Window(tf.constant(corners))
    photo[60:100, 90:180] = 255
    rows, columns = np.nonzero(window.pixels(photo, tf.constant([100, 100]))[..., 0] > 184)
    seen = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
    np.testing.assert_allclose(
        seen, 100 * window.from_photo(np.float32([0.3, 0.3, 0.5, 0.6])), atol=1
    )


def perfect_detector(boxes, windows):
    """It reports the part that it sees of each box, but nothing under 12 pixels of 320."""
    seen = np.clip(Window(windows[:, None]).from_photo(boxes), 0, 1)
    return seen, np.float32((seen[..., 2:] - seen[..., :2]).min(axis=-1, keepdims=True) > 12 / 320)


@pytest.mark.parametrize("shape", [(1500, 2000), (2000, 700), (330, 3000), (320, 320), (150, 260)])
@pytest.mark.parametrize("pitch", [37, 71, 100, 145, 420, 1300])
def test_no_product_is_lost_or_doubled_whatever_its_size(shape, pitch):
    pitch = min(pitch + (shape[0] * shape[1] > 1000 * pitch**2) * 25, *shape)
    starts = (
        np.mgrid[: shape[0] - pitch + 1 : pitch, : shape[1] - pitch + 1 : pitch].reshape(2, -1).T
    )
    boxes = np.float32(np.hstack([starts, starts + 0.95 * pitch]) / np.tile(shape, 2))
    windows, least = lay_out(shape, 320, 0.3)
    placed, scores = place_in_photo(*perfect_detector(boxes, windows), windows, least, 0.3)
    found = suppress_one(tf.reshape(placed, [-1, 4]), tf.reshape(scores, [-1, 1]), 0.65, 0.5)
    shown = found.boxes.numpy()[found.scores.numpy() > 0.5]
    assert len(shown) == len(boxes)
    assert overlaps(shown[:, None], boxes).max(axis=0).min() > 0.99


def test_the_finest_tiles_are_exact_copies_and_the_last_shows_all():
    photo = np.random.default_rng(0).integers(0, 256, (100, 150, 3), np.uint8)
    pixels, windows, _ = cut_tiles(tf.constant(photo), 64, 0.25)
    assert len(pixels) == 2 * 3 + 1
    assert np.abs(np.int16(pixels[5]) - photo[-64:, -64:]).max() <= 1
    np.testing.assert_allclose(windows[-1], [0, 0, 1.5, 1])
    assert (pixels[-1][45:] == 114).numpy().all()


@pytest.mark.parametrize("format, orientation", [("JPEG", 1), ("JPEG", 6), ("PNG", 7), ("JPEG", 3)])
def test_a_photo_is_resized_upright_and_keeps_its_shape(format, orientation):
    photo = scene(1, (1800, 1200))
    stored = photo.transpose(AS_STORED[orientation]) if orientation > 1 else photo
    tiling = Tiling(side=800, overlap=0.3, usual_photo=(1800, 1200))
    resized = resizer(tiling, 320, "bilinear")(encode(stored, format, orientation))
    assert difference(resized, photo.resize((720, 480), Image.Resampling.BILINEAR)) < 1.5


def test_the_scale_follows_a_photos_size_halfway_unless_it_was_given():
    assert resized_shape([3000, 4000], TILING, 320).numpy().tolist() == [1500, 2000]
    assert resized_shape([750, 1000], TILING, 320).numpy().tolist() == [750, 1000]
    given = TILING.model_copy(update={"adapts": False})
    assert resized_shape([750, 1000], given, 320).numpy().tolist() == [375, 500]


@pytest.mark.parametrize("shape", [(10_000, 10_000), (100, 1_000_000), (1, 1), (65_000, 1500)])
def test_any_photo_takes_a_bounded_number_of_tiles(shape):
    resized = resized_shape(shape, TILING.model_copy(update={"side": 100}), 320)
    windows, _ = lay_out(resized, 320, 0.5)
    assert np.prod(resized) <= MOST_PIXELS and len(windows) < 600
    assert (windows[-1].numpy() * [-1, -1, 1, 1] >= [0, 0, 1, 1]).all()
