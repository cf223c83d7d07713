"""Training in one worker process, from the starting weights or a checkpoint to the export."""

import math
from functools import partial

from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.inputs.batches import training_batches
from shelfsight.trainer_module.job import Job
from shelfsight.trainer_module.training import checkpoints, schedule
from shelfsight.trainer_module.training.checkpoints import Checkpoint, History
from shelfsight.trainer_module.training.chief import Chief
from shelfsight.trainer_module.training.learner import Learner
from shelfsight.trainer_module.training.strategy import distributed, is_chief


def train(job: Job, learner: Learner) -> None:
    options, strategy = job.options, learner.strategy
    start = checkpoints.latest(job.checkpoint_dir) or Checkpoint(0, [], History())
    if start.step:
        learner.restore(start.state)
    style = learner.detector.augmentation
    batches = distributed(strategy, partial(training_batches, job, style, start.step))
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
