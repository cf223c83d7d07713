import colorsys

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from shelfsight.trainer_module.inputs.augmentation import Sample, augment
from shelfsight.trainer_module.inputs.color import distort_color
from shelfsight.trainer_module.inputs.randomness import StatelessRandom
from shelfsight.trainer_module.inputs.windows import ssd_window
from shelfsight.trainer_module.models.boxes import iou
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.options import TrainingOptions

SIDE = 100
MODELS = ["ssd_mobile", "ssd_vgg_300"]  # One for each policy.
BOXES = np.float32([[0.1, 0.2, 0.5, 0.45], [0.55, 0.6, 0.9, 0.95]])
NOTHING = dict.fromkeys(["flip", "color", "zoom_out", "crop", "mosaic"], False)


def scene():
    """Box 1 is pure red and box 2 pure green, on black."""
    pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
    for channel, (top, left, bottom, right) in enumerate((BOXES * SIDE).round().astype(int)):
        pixels[top:bottom, left:right, channel] = 255
    return Sample(tf.constant(pixels), tf.constant(BOXES), tf.constant([1, 2]))


def samples(model, count, **switches):
    options, policy = (
        TrainingOptions(model="ssd_mobile", input_size=SIDE, **switches),
        DETECTORS[model].augmentation,
    )
    once = tf.function(
        lambda seed: augment(
            StatelessRandom(seed), [scene()] * 4, tf.constant(False), policy, options
        ),
        autograph=False,
    )
    return [[x.numpy() for x in once(tf.constant([7, n], tf.int64))] for n in range(count)]


def outlines(mask):
    """The tight box around each connected patch."""
    patches = ndimage.find_objects(ndimage.label(mask)[0])
    return [[rows.start, columns.start, rows.stop, columns.stop] for rows, columns in patches]


@pytest.mark.parametrize("model", MODELS)
def test_each_box_is_the_outline_of_its_object(model):
    counts = set()
    for pixels, boxes, labels in samples(model, 100, color=False):
        counts.add(len(boxes))
        for box, label in zip(boxes * SIDE, labels, strict=True):
            own = outlines(pixels[..., label - 1] > 150)
            assert min(np.abs(box - outline).max() for outline in own) < 2
    assert (max(counts) > 2) == (model == "ssd_mobile"), "only ssd_mobile makes mosaics"


@pytest.mark.parametrize("model", MODELS)
def test_with_every_switch_off_nothing_changes(model):
    for pixels, boxes, _ in samples(model, 10, **NOTHING):
        np.testing.assert_allclose(pixels, scene().pixels, atol=0.01)
        np.testing.assert_allclose(boxes, BOXES, atol=1e-6)


def test_half_are_mirrored():
    lefts = [boxes[0, 1] for _, boxes, _ in samples("ssd_mobile", 100, **NOTHING | {"flip": True})]
    assert {round(float(left), 2) for left in lefts} == {0.2, 0.55}
    assert 35 < sum(left > 0.5 for left in lefts) < 65


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("switch", ["zoom_out", "crop"])
def test_only_zoom_out_shows_the_grey_around_a_photo(model, switch):
    filled = [(p[..., 2] == 114).mean() for p, _, _ in samples(model, 40, **NOTHING | {switch: 1})]
    assert (max(filled) > 0.2) if switch == "zoom_out" else (max(filled) < 0.05)


def test_the_papers_windows():
    def windows(**switches):
        once = tf.function(
            lambda s: ssd_window(StatelessRandom(s), BOXES, **switches), autograph=False
        )
        return np.array([once(tf.constant([3, n], tf.int64)) for n in range(300)])

    canvases = windows(zoom_out=True, crop=False)
    sides = canvases[:, 2] - canvases[:, 0]
    assert 0.4 < np.mean(sides == 1) < 0.6
    assert 3.8 < sides.max() <= 4

    crops = windows(zoom_out=False, crop=True)
    heights, widths = (crops[:, 2:] - crops[:, :2]).T
    assert crops.min() >= 0 and crops.max() <= 1 and min(heights.min(), widths.min()) >= 0.3
    assert (np.maximum(heights / widths, widths / heights) <= 2).all()
    assert iou(crops[:, None], BOXES).numpy().max() > 0.7


def test_colour_changes_keep_red_red_and_grey_grey():
    pixels = tf.constant([[[180.0, 40, 40], [100, 100, 100]] * 4])
    changed = np.array(
        [distort_color(StatelessRandom(tf.constant([0, n])), pixels, 0.5)[0] for n in range(40)]
    )
    hues = [(colorsys.rgb_to_hsv(*red)[0] + 0.5) % 1 - 0.5 for red in changed[:, 0]]
    assert 0.005 < np.abs(hues).max() < 15 / 360
    assert np.ptp(changed[:, 1], axis=1).max() < 0.1 < np.ptp(changed[:, 1, 0])
