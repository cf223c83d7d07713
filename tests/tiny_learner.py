"""Trains a two-layer detector with ssd_mobile's matching and loss on one fixed batch.

As a program, `tiny_learner.py FILE REPLICAS` saves the weights after three steps.
"""

import sys

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.anchors import grid, join_levels
from shelfsight.trainer_module.models.detector import LabelledBoxes
from shelfsight.trainer_module.models.heads.quality import quality_losses
from shelfsight.trainer_module.models.layers.convolution import Convolution
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.training.learner import Learner
from shelfsight.trainer_module.training.strategy import choose_strategy, distributed


class Tiny(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        np.random.set_bit_generator(np.random.PCG64(0))
        self.body = Convolution("body", (3, 3, 8), stride=2, activation="hard_swish")
        self.offsets = Convolution("offsets", (1, 8, 4))
        self.logits = Convolution("classes", (1, 8, 3))
        self.seen = self.add_weight((), "zeros", trainable=False)  # Like batch norm's statistics.

    def losses(self, images, truth):
        self.seen.assign_add(tf.reduce_mean(images))
        x, anchors = self.body(images, training=True), grid(4, 0.25, [(0.5, 0.5)])
        boxes = anchors + join_levels([self.offsets(x)], 4) / 8
        return quality_losses(boxes, join_levels([self.logits(x)], 3), truth, anchors)


def fixed_batch():
    """The last two images, which a second replica gets, have no box."""
    boxes = np.zeros((4, 2, 4), np.float32)
    boxes[0, 0], boxes[1] = [0.1, 0.1, 0.6, 0.7], [[0, 0.4, 0.9, 1], [0.5, 0, 1, 0.4]]
    images = np.random.default_rng(0).normal(size=(4, 8, 8, 3)).astype(np.float32)
    return images, LabelledBoxes(boxes, np.int32([[1, 0], [1, 2], [0, 0], [0, 0]]))


def learn(strategy, steps, **settings):
    options = TrainingOptions(**{"model": "ssd_mobile"} | settings)
    learner, whole = Learner(strategy, Tiny(), options, 4), fixed_batch()

    def share(context):
        def part(x):
            return np.split(x, context.num_input_pipelines)[context.input_pipeline_id]

        return tf.data.Dataset.from_tensors(tf.nest.map_structure(part, whole))

    batch = next(distributed(strategy, share))
    return learner, [learner.step(batch, n, options.learning_rate)["total"] for n in range(steps)]


def outcome(strategy):
    # Muon alone would hide a gradient that is too large by a constant factor.
    runs = learn(strategy, 3, optimizer="momentum", learning_rate=0.002), learn(strategy, 3)
    parts = [x for learner, losses in runs for x in (losses, *learner.state())]
    return np.concatenate([np.ravel(part) for part in parts])


if __name__ == "__main__":
    file, local_replicas = sys.argv[1], int(sys.argv[2])
    if local_replicas > 1:
        cpus = [tf.config.LogicalDeviceConfiguration()] * local_replicas
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], cpus)
        chosen = tf.distribute.MirroredStrategy([f"/cpu:{n}" for n in range(local_replicas)])
    else:
        chosen = choose_strategy(gpus=0)
    assert chosen.num_replicas_in_sync == 2
    np.save(file, outcome(chosen))
