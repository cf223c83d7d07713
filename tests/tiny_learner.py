"""Trains a two-layer detector with ssd_mobile's matching and loss on one fixed batch.

As a program, `tiny_learner.py FILE REPLICAS` saves the weights after three steps.
"""

import sys

import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.detectors.convolution import LayerSource
from shelfsight.trainer_module.detectors.default_boxes import grid
from shelfsight.trainer_module.detectors.detector import Detector, Truth, join_levels
from shelfsight.trainer_module.detectors.ssd_mobile import SsdMobile
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.training.learner import Learner
from shelfsight.trainer_module.training.strategy import choose_strategy, distributed


class Tiny(SsdMobile):
    def __init__(self):
        Detector.__init__(self, None, 2, 8)
        source = LayerSource({})
        self.body = source.new("body", (3, 3, 8), 1.0, stride=2, activation="hard_swish")
        self.head = source.new("head", (1, 8, 7), 1.0, predicts=True)
        self.default_boxes = grid(4, 0.25, [(0.5, 0.5)])
        self.offset_units = 0.125

    def call(self, images):
        return tf.split(join_levels([self.head(self.body(images))], 7), [4, 3], axis=-1)


def fixed_batch():
    """The last two images, which a second replica gets, have no box."""
    boxes = np.zeros((4, 2, 4), np.float32)
    boxes[0, 0], boxes[1] = [0.1, 0.1, 0.6, 0.7], [[0, 0.4, 0.9, 1], [0.5, 0, 1, 0.4]]
    images = np.random.default_rng(0).normal(size=(4, 8, 8, 3)).astype(np.float32)
    return images, Truth(boxes, np.int32([[1, 0], [1, 2], [0, 0], [0, 0]]))


def learn(strategy, steps, **settings):
    options = TrainingOptions(**settings)
    with strategy.scope():
        detector = Tiny()
    learner, whole = Learner(strategy, detector, options), fixed_batch()

    def share(context):
        def part(x):
            return np.split(x, context.num_input_pipelines)[context.input_pipeline_id]

        return tf.data.Dataset.from_tensors(tf.nest.map_structure(part, whole))

    batch = next(distributed(strategy, share))
    return learner, [learner.step(batch, n, options.learning_rate)["total"] for n in range(steps)]


def outcome(strategy):
    # Muon alone would hide a gradient that is too large by a constant factor.
    runs = learn(strategy, 3, optimizer="momentum", learning_rate=0.1), learn(strategy, 3)
    parts = [x for learner, losses in runs for x in (losses, *learner.state())]
    return np.concatenate([np.ravel(part) for part in parts])


if __name__ == "__main__":
    file, local_replicas = sys.argv[1], int(sys.argv[2])
    if local_replicas > 1:
        cpus = [tf.config.LogicalDeviceConfiguration()] * local_replicas
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], cpus)
        chosen = tf.distribute.MirroredStrategy([f"/cpu:{n}" for n in range(local_replicas)])
    else:
        chosen = choose_strategy()
    assert chosen.num_replicas_in_sync == 2
    np.save(file, outcome(chosen))
