"""Training in one worker process, from the starting weights or a checkpoint to the export."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import tensorflow as tf

from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.trainer_module.inputs.batches import training_batches
from shelfsight.trainer_module.inputs.pool import pooled_batches
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.training import checkpoints
from shelfsight.trainer_module.training.asynchronous import (
    asynchronous_updates,
    serve_task,
)
from shelfsight.trainer_module.training.checkpoints import Checkpoint, History
from shelfsight.trainer_module.training.chief import Chief
from shelfsight.trainer_module.training.devices import give_each_core_half_a_batch, set_up_devices
from shelfsight.trainer_module.training.learner import Learner, Lesson, Update
from shelfsight.trainer_module.training.schedule import learning_rates
from shelfsight.trainer_module.training.start import starting_detector
from shelfsight.trainer_module.training.strategy import (
    choose_strategy,
    cluster_with_parameter_servers,
    distributed,
    is_chief,
)


def train(job: Job) -> None:
    devices = set_up_devices()
    give_each_core_half_a_batch(job.options)
    cluster = cluster_with_parameter_servers()
    if cluster and cluster.task_type != "chief":
        serve_task(job, cluster)
    options, strategy = job.options, choose_strategy(len(devices.gpus))
    if options.batch_size % (replicas := strategy.num_replicas_in_sync):
        raise InputError(f"--batch-size must be a multiple of the {replicas} training devices")
    with tf.device("/job:ps/task:0") if cluster else nullcontext():  # Workers reach only these.
        detector, about_weights = starting_detector(job, devices.precision)
    learner = Learner(strategy, detector, options, job.train_views)
    start = checkpoints.latest(job.checkpoint_dir) or Checkpoint(0, [], History())
    notes = ["Training with parameter servers." if cluster else devices.note(), about_weights]
    if start.step:
        learner.restore(start.state)
        notes.append(f"Resuming from the checkpoint of step {start.step} of {job.steps}.")
    if freeze := getattr(detector, "freeze", None):
        notes.append("The backbone reads all training images first, so the steps begin later.")
    chief = None
    if cluster or is_chief(strategy):
        job.messages.send_notes(*filter(None, notes))
        chief = Chief(job, learner, start)
    batches_of = partial(pooled_batches, freeze) if freeze else training_batches
    stream = partial(batches_of, job, start.step)
    batches = stream(tf.distribute.InputContext()) if cluster else distributed(strategy, stream)
    steps, rate_at = range(start.step, job.steps), learning_rates(options, job.steps)
    rate_at(job.steps - 1)  # An op's first use waits for every worker, so not in mid-training.
    lessons = (Lesson(batch, n, rate_at(n)) for n, batch in zip(steps, batches, strict=False))
    updates: Iterator[Update] = (
        asynchronous_updates(learner, cluster.cluster_spec().num_tasks("worker"), lessons)
        if cluster
        else ((lesson, learner.step(*lesson)) for lesson in lessons)
    )
    for step, ((batch, _, rate), losses) in zip(steps, updates, strict=False):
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
    if cluster:
        job.messages.send_end()
