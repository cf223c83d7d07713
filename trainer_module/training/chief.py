"""All that one worker alone does: it writes progress, summaries, checkpoints and the model."""

import math
import time
from itertools import islice

import tensorflow as tf

from shelfsight.storage.version import NETWORK, starting_point
from shelfsight.trainer_module.export.finding import candidates_of_tiles, finding_stages
from shelfsight.trainer_module.export.saved_model import export_model
from shelfsight.trainer_module.inputs import records
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.launch.messages import Progress
from shelfsight.trainer_module.models.building import arrays_of, own_detector
from shelfsight.trainer_module.models.detector import Candidates
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.suppression import Detections, suppress
from shelfsight.trainer_module.models.trained import TrainedWeights
from shelfsight.trainer_module.options import INHERITED
from shelfsight.trainer_module.training import checkpoints
from shelfsight.trainer_module.training.checkpoints import Checkpoint
from shelfsight.trainer_module.training.learner import Batch, Learner
from shelfsight.trainer_module.training.summaries import Summaries
from shelfsight.transforms.tiles import cut_tiles

_STEPS_PER_REPORT = 10
_SECONDS_PER_MESSAGE = 1  # A bucket takes one write a second to a file.
_SCORINGS, _MIN_STEPS_PER_SCORING = 4, 50
_SCORED_TILED = 2  # Photos.


class Chief:
    def __init__(self, job: Job, learner: Learner, start: Checkpoint) -> None:
        self._job, self._learner, self._history = job, learner, start.history
        self._first_step = start.step + 1
        self._recent: list[dict[str, float]] = []
        self._told = -math.inf
        self._summaries = Summaries(job.log_dir, job.classes)
        self._stages = finding_stages(self._candidates, job.options, job.tiling)
        photo = tf.TensorSpec([None, None, 3], tf.uint8)
        self._detect = tf.function(self._detections, input_signature=[photo], autograph=False)
        self._began = self._reported = self._saved = time.monotonic()

    def after_step(self, step: int, batch: Batch, losses: dict[str, float], rate: float) -> None:
        job, now = self._job, time.monotonic()
        self._recent.append(losses)
        if step == self._first_step:
            self._began = now  # The first step builds the graph, and would spoil the estimate.
            inputs, truth = self._learner.strategy.experimental_local_results(batch)[0]
            self._summaries.samples(step, tf.nest.flatten(inputs)[0], truth)
        is_last = step == job.steps
        if is_last or step == self._first_step or step % _STEPS_PER_REPORT == 0:
            self._report(step, rate, now)
        if step % max(job.steps // _SCORINGS, _MIN_STEPS_PER_SCORING) == 0:
            self._learner.assign_average()
            count = _SCORED_TILED if job.tiling else DETECTORS[job.options.model].scored_photos
            photos = islice(records.parsed(job.eval_files, bool(job.tiling)), count)
            self._summaries.score(step, photos, self._detect)
        if is_last or now - self._saved >= job.options.checkpoint_seconds:
            checkpoint = Checkpoint(step, self._learner.state(), self._history)
            checkpoints.save(job.checkpoint_dir, checkpoint, self._weights())
            self._saved = time.monotonic()
        self._reported += time.monotonic() - now  # `images_per_second` is of the steps alone.

    def finish(self) -> None:
        self._summaries.flush()
        export_model(self._weights(), self._job.options, self._job.model_dir, self._job.tiling)
        (self._job.log_dir / "history.json").write_text(self._history.to_json())

    def _candidates(self, pixels: tf.Tensor) -> Candidates:
        return Candidates(*self._learner.detector.candidates(tf.cast(pixels, tf.float32)))

    def _detections(self, photo: tf.Tensor) -> Detections:
        options, tiling = self._job.options, self._job.tiling
        if tiling:
            tiles = cut_tiles(photo, options.input_size, tiling.overlap)
            found = candidates_of_tiles(self._stages, tiles._asdict())
        else:
            found = self._stages[NETWORK](tf.reshape(photo, [1, *[options.input_size] * 2, 3]))
        return suppress(Candidates(**found), DETECTORS[options.model].voting_iou)

    def _weights(self) -> TrainedWeights:
        options = self._job.options
        photos = starting_point(self._job.checkpoint_dir).training_photos_file
        self._learner.assign_average()
        return TrainedWeights(
            options.model,
            self._job.classes,
            arrays_of(self._learner.detector),
            options.model_dump(include=INHERITED),
            own_detector(options) is not None,
            photos.read_bytes() if photos.exists() else b"",
        )

    def _report(self, step: int, rate: float, now: float) -> None:
        job, count = self._job, len(self._recent)
        means = {name: sum(one[name] for one in self._recent) / count for name in self._recent[0]}
        self._history.add(step, means)
        speed = count * job.options.batch_size / (now - self._reported)
        scalars = {f"loss/{name}": mean for name, mean in means.items()}
        self._summaries.scalars(step, scalars | {"learning_rate": rate, "images_per_second": speed})
        self._recent, self._reported = [], now
        if step == job.steps or now - self._told >= _SECONDS_PER_MESSAGE:
            self._tell_progress(step, means["total"], now)

    def _tell_progress(self, step: int, loss: float, now: float) -> None:
        steps, timed = self._job.steps, step - self._first_step
        left = (now - self._began) / timed * (steps - step) if timed else None
        progress = Progress(step=step, steps=steps, loss=loss, seconds_left=left)
        self._job.messages.send_progress(progress)
        self._told = now
