"""Training in one worker process, from the starting weights or a checkpoint to the export."""

import math
import time
from pathlib import Path

import tensorflow as tf

from shelfsight.data.errors import InputError, ShelfsightError
from shelfsight.trainer_module.detectors import DETECTORS
from shelfsight.trainer_module.detectors.convolution import LayerSource
from shelfsight.trainer_module.detectors.detector import Detector
from shelfsight.trainer_module.export import export_model
from shelfsight.trainer_module.inputs.batches import augmented_scenes, training_batches
from shelfsight.trainer_module.job import Job
from shelfsight.trainer_module.training import checkpoints, schedule
from shelfsight.trainer_module.training.board import Board
from shelfsight.trainer_module.training.checkpoints import Checkpoint, History
from shelfsight.trainer_module.training.learner import Learner
from shelfsight.trainer_module.training.strategy import choose_strategy, is_chief
from shelfsight.trainer_module.weights import imagenet
from shelfsight.trainer_module.weights.trained import TrainedWeights

_STEPS_PER_REPORT = 10
_SCORINGS, _MIN_STEPS_PER_SCORING = 4, 50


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
    steps = range(start.step, job.steps)
    batches = strategy.distribute_datasets_from_function(
        lambda context: training_batches(job.train_files, detector, options, steps, context)
    )
    chief = Chief(job, learner, start) if is_chief(strategy) else None
    for step, batch in zip(steps, batches, strict=False):
        rate = schedule.learning_rate(options, step, job.steps)
        losses = learner.step(batch, step, rate)
        if not math.isfinite(losses["total"]):
            parts = [name for name, loss in losses.items() if not math.isfinite(loss)]
            raise ShelfsightError(
                f"Training diverged: the loss ({', '.join(parts)}) is not finite at step "
                f"{step + 1}, at a learning rate of {rate:g}. Try a lower --learning-rate."
            )
        if chief:
            chief.after_step(step + 1, losses, rate)
    if chief:
        chief.finish()


def starting_detector(job: Job) -> Detector:
    options = job.options

    def build(arrays: imagenet.Arrays, trainable: bool = True) -> Detector:
        source = LayerSource(arrays, trainable, options.seed)
        return DETECTORS[options.model](source, len(job.classes), options.input_size)

    if not options.fine_tune_from:
        return build(imagenet.read(options.model, job.weights_file))
    earlier = TrainedWeights.load(job.weights_file)
    fresh = build(earlier.without_classes(), trainable=False).arrays()
    return build(earlier.for_classes(job.classes, fresh))


class Chief:
    """All that one worker alone does: it writes progress, summaries, checkpoints and the model."""

    def __init__(self, job: Job, learner: Learner, start: Checkpoint) -> None:
        self._job, self._learner, self._history = job, learner, start.history
        self._first_step = start.step + 1
        self._recent: list[dict[str, float]] = []
        self._board = Board(job.log_dir, job.classes, learner.detector)
        if start.step:
            job.tell(note=f"Resuming from the checkpoint of step {start.step} of {job.steps}.")
        style, steps = learner.detector.augmentation, range(job.steps)
        alone = tf.distribute.InputContext()
        self._board.samples(0, augmented_scenes(job.train_files, style, job.options, steps, alone))
        self._began = self._reported = self._saved = time.monotonic()

    def after_step(self, step: int, losses: dict[str, float], rate: float) -> None:
        job, now = self._job, time.monotonic()
        self._recent.append(losses)
        if step == self._first_step:
            self._began = now  # The first step builds the graph, and would spoil the estimate.
        is_last = step == job.steps
        if is_last or step == self._first_step or step % _STEPS_PER_REPORT == 0:
            self._report(step, rate, now)
        if step % max(job.steps // _SCORINGS, _MIN_STEPS_PER_SCORING) == 0:
            with self._learner.averaged():
                self._board.score(step, job.eval_files)
        if is_last or now - self._saved >= job.options.checkpoint_seconds:
            checkpoint = Checkpoint(step, self._learner.state(), self._history)
            checkpoints.save(job.checkpoint_dir, checkpoint, self._weights())
            self._saved = time.monotonic()

    def finish(self) -> None:
        export_model(self._weights(), self._job.options, Path(self._job.model_dir))
        (self._job.log_dir / "history.json").write_text(self._history.to_json())

    def _weights(self) -> TrainedWeights:
        with self._learner.averaged() as detector:
            return TrainedWeights(self._job.options.model, self._job.classes, detector.arrays())

    def _report(self, step: int, rate: float, now: float) -> None:
        job, count = self._job, len(self._recent)
        means = {name: sum(one[name] for one in self._recent) / count for name in self._recent[0]}
        self._history.add(step, means)
        speed = count * job.options.batch_size / (now - self._reported)
        scalars = {f"loss/{name}": mean for name, mean in means.items()}
        self._board.scalars(step, scalars | {"learning_rate": rate, "images_per_second": speed})
        timed = step - self._first_step
        left = (now - self._began) / timed * (job.steps - step) if timed else None
        job.tell(
            progress={
                "step": step,
                "steps": job.steps,
                "loss": means["total"],
                "seconds_left": left,
            }
        )
        self._recent, self._reported = [], now
