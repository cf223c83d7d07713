import numpy as np
import pytest
import tensorflow as tf

from shelfsight.trainer_module.models.building import assign, build_detector
from shelfsight.trainer_module.models.detector import LabelledBoxes
from shelfsight.trainer_module.models.trained import TrainedWeights
from shelfsight.trainer_module.options import TrainingOptions


def test_two_halves_of_a_batch_have_the_losses_of_the_whole(exported_model, monkeypatch):
    weights = TrainedWeights.load(exported_model / "assets.extra/weights.npz")
    options = TrainingOptions(model="ssd_mobile", input_size=128)
    assign(detector := build_detector(options, len(weights.classes)), weights.arrays)
    images = np.random.default_rng(0).uniform(0, 255, (4, 128, 128, 3)).astype(np.float32)
    boxes = tf.constant([[[0.1 * n, 0.1, 0.7, 0.3 + 0.2 * n]] for n in range(4)])
    truth = LabelledBoxes(boxes, tf.constant([[1], [2], [3], [0]]))

    def losses(threads):
        monkeypatch.setattr(
            tf.config.threading, "get_intra_op_parallelism_threads", lambda: threads
        )
        return {name: float(x) for name, x in detector.losses(tf.constant(images), truth).items()}

    assert losses(1) == pytest.approx(losses(0), rel=1e-4)
