"""The learner before its first step."""

from functools import partial

import numpy as np

from shelfsight.support.errors import InputError
from shelfsight.trainer_module.detectors import DETECTORS
from shelfsight.trainer_module.detectors.convolution import LayerSource
from shelfsight.trainer_module.detectors.detector import Detector
from shelfsight.trainer_module.inputs.batches import blank_batches
from shelfsight.trainer_module.job import Plan
from shelfsight.trainer_module.training import schedule
from shelfsight.trainer_module.training.learner import Learner
from shelfsight.trainer_module.training.strategy import choose_strategy, distributed
from shelfsight.trainer_module.weights import imagenet
from shelfsight.trainer_module.weights.trained import TrainedWeights


def new_learner(plan: Plan) -> Learner:
    strategy = choose_strategy()
    if plan.options.batch_size % (replicas := strategy.num_replicas_in_sync):
        raise InputError(f"--batch-size must be a multiple of the {replicas} training devices")
    with strategy.scope():
        detector = starting_detector(plan)
    return Learner(strategy, detector, plan.options)


def rehearsed_learner(plan: Plan) -> Learner:
    """A new learner whose graphs are built and optimized, which takes ten seconds and no data."""
    learner, side = new_learner(plan), plan.options.input_size
    batches = distributed(learner.strategy, partial(blank_batches, plan.options))
    untouched = learner.state()
    learner.step(next(batches), step=0, rate=0.0)
    learner.restore(untouched)
    learner.detect(np.zeros((1, side, side, 3), np.uint8))
    return learner


def starting_detector(plan: Plan) -> Detector:
    options, adaptation = plan.options, schedule.adaptation(plan.train_images)

    def build(arrays: imagenet.Arrays, trainable: bool = True) -> Detector:
        source = LayerSource(arrays, trainable, options.seed, adaptation)
        return DETECTORS[options.model](source, len(plan.classes), options.input_size)

    if not options.fine_tune_from:
        return build(imagenet.read(options.model, plan.weights_file))
    earlier = TrainedWeights.load(plan.weights_file)
    fresh = build(earlier.without_classes(), trainable=False).arrays()
    return build(earlier.for_classes(plan.classes, fresh))
