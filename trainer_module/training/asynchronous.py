"""Training with parameter servers. Each worker updates the weights without waiting for others.

The chief makes the batches and hands them out, so a worker reads no data and may come and go.
"""

import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import NoReturn

import tensorflow as tf

from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.training.learner import Learner, Lesson, Update

_POLL_SECONDS = 1


def serve_task(
    job: Job, cluster: tf.distribute.cluster_resolver.TFConfigClusterResolver
) -> NoReturn:
    """A worker or a parameter server does what the chief sends it, until the training ends."""
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices(gpus[: cluster.task_type == "worker"], "GPU")
    server = tf.distribute.Server(cluster.cluster_spec(), cluster.task_type, cluster.task_id)
    server.start()
    while True:
        time.sleep(_POLL_SECONDS)
        with suppress(OSError):
            if job.messages.has_ended():
                os._exit(0)  # TensorFlow's server can't be stopped.


def asynchronous_updates(
    learner: Learner, workers: int, lessons: Iterator[Lesson]
) -> Iterator[Update]:
    """As they finish, without end. Past the last lesson, free workers repeat that one, so the
    training does not wait for a stalled worker either."""
    coordinator = tf.distribute.coordinator.ClusterCoordinator(learner.strategy)
    endless, handing_out = _repeating_the_last(lessons), threading.Lock()
    results: queue.Queue[Update | Exception] = queue.Queue(1)

    def keep_a_worker_busy() -> None:
        try:
            while True:
                with handing_out:
                    lesson = next(endless)
                    pending = coordinator.schedule(learner.update, learner.arguments(lesson))
                results.put((lesson, {name: float(x) for name, x in pending.fetch().items()}))
        except Exception as error:
            results.put(error)

    for _ in range(workers + 1):  # One more has the next batch ready.
        threading.Thread(target=keep_a_worker_busy, daemon=True).start()
    while not isinstance(result := results.get(), Exception):
        yield result
    raise result


def _repeating_the_last(lessons: Iterator[Lesson]) -> Iterator[Lesson]:
    for lesson in lessons:
        yield lesson
    yield from repeat(lesson)
