"""Training with parameter servers. Each worker updates the weights without waiting for others.

The chief makes the batches and hands them out, so a worker reads no data and may come and go.
"""

import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NoReturn

import numpy as np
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
    last step waits for no slow worker either."""
    coordinator = tf.distribute.coordinator.ClusterCoordinator(learner.strategy)
    ready: queue.Queue[tuple[Lesson, tuple]] = queue.Queue(1)
    results: queue.Queue[Update | Exception] = queue.Queue(1)

    # A thread that frees a tensor which a worker has a copy of waits for that worker. So the
    # arguments go as arrays, and the thread that makes the batches touches no result.
    def make_batches() -> None:
        for lesson in lessons:
            ready.put(
                last := (lesson, tf.nest.map_structure(np.asarray, learner.arguments(lesson)))
            )
        while True:
            ready.put(last)

    def keep_a_worker_busy() -> None:
        while True:
            lesson, arguments = ready.get()
            losses = coordinator.schedule(learner.update, arguments).fetch()
            results.put((lesson, {name: float(loss) for name, loss in losses.items()}))

    def reporting_failure(work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            results.put(error)

    for work in [make_batches, *[keep_a_worker_busy] * (workers + 1)]:
        threading.Thread(target=reporting_failure, args=[work], daemon=True).start()
    while not isinstance(result := results.get(), Exception):
        yield result
    raise result
