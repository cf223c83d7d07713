"""Training in one worker process, from the starting weights or a checkpoint to the export."""

import math

from shelfsight.data.errors import InputError, ShelfsightError
from shelfsight.trainer_module.detectors import DETECTORS
from shelfsight.trainer_module.detectors.convolution import LayerSource
from shelfsight.trainer_module.detectors.detector import Detector
from shelfsight.trainer_module.inputs.batches import training_batches
from shelfsight.trainer_module.job import Job
from shelfsight.trainer_module.training import checkpoints, schedule
from shelfsight.trainer_module.training.checkpoints import Checkpoint, History
from shelfsight.trainer_module.training.chief import Chief
from shelfsight.trainer_module.training.learner import Learner
from shelfsight.trainer_module.training.strategy import choose_strategy, is_chief
from shelfsight.trainer_module.weights import imagenet
from shelfsight.trainer_module.weights.trained import TrainedWeights


def train(job: Job) -> None:
    options, strategy = job.options, choose_strategy()
    if options.batch_size % (replicas := strategy.num_replicas_in_sync):
        raise InputError(f"--batch-size must be a multiple of the {replicas} training devices")
    with strategy.scope():
        detector = starting_detector(job)
    learner = Learner(strategy, detector, options)
    start = checkpoints.latest(job.checkpoint_dir) or Checkpoint(0, [], History())
    if start.step:
        learner.restore(start.state)
    batches = strategy.distribute_datasets_from_function(
        lambda context: training_batches(job, detector.augmentation, start.step, context)
    )
    chief = Chief(job, learner, start) if is_chief(strategy) else None
    for step, batch in zip(range(start.step, job.steps), batches, strict=False):
        rate = schedule.learning_rate(options, step, job.steps)
        losses = learner.step(batch, step, rate)
        if not math.isfinite(losses["total"]):
            parts = [name for name, loss in losses.items() if not math.isfinite(loss)]
            raise ShelfsightError(
                f"Training diverged: the loss ({', '.join(parts)}) is not finite at step "
                f"{step + 1}, at a learning rate of {rate:g}. Try a lower --learning-rate."
            )
        if chief:
            chief.after_step(step + 1, batch, losses, rate)
    if chief:
        chief.finish()


def starting_detector(job: Job) -> Detector:
    options = job.options

    def build(arrays: imagenet.Arrays, trainable: bool = True) -> Detector:
        source = LayerSource(arrays, trainable, options.seed, schedule.adaptation(job.train_images))
        return DETECTORS[options.model](source, len(job.classes), options.input_size)

    if not options.fine_tune_from:
        return build(imagenet.read(options.model, job.weights_file))
    earlier = TrainedWeights.load(job.weights_file)
    fresh = build(earlier.without_classes(), trainable=False).arrays()
    return build(earlier.for_classes(job.classes, fresh))
