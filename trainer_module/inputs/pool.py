"""Batches for a detector whose backbone is frozen, and costs far more than the rest.

Its features are computed once for a pool of augmented images, and each is then used many times.
Like the images, the batches are a function of the seed and the step.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.inputs.batches import training_batches
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.models.presets import DETECTORS

_POOL_PIXELS = 720 * 320**2  # About 700 MB, with their features.
_IMAGES_AT_ONCE = 2  # More are slower on a CPU.


def pooled_batches(
    freeze: Callable[[tf.Tensor], Any],
    job: Job,
    steps_done: int,
    context: tf.distribute.InputContext,
) -> Iterator[Any]:
    """As `training_batches`, with what `freeze` makes of the images in their place."""
    options, uses = job.options, DETECTORS[job.options.model].uses_of_an_image
    fresh = job.model_copy(update={"steps": math.ceil(job.steps / uses)})
    per_pool = max(_POOL_PIXELS // (options.batch_size * options.input_size**2), 1)
    compiled = tf.function(freeze, autograph=False)

    def examples_of(images: tf.Tensor, truth: Any) -> Iterator[Any]:
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            part = slice(start, start + _IMAGES_AT_ONCE)
            both = (
                compiled(images[part]),
                tf.nest.map_structure(lambda x, part=part: x[part], truth),
            )
            yield from _rows(both)

    pools_done, skipped = divmod(steps_done, per_pool * uses)
    for first in count(pools_done * per_pool, per_pool):
        size = min(per_pool, fresh.steps - first)
        batches = islice(training_batches(fresh, first, context), size)
        pool = list(chain.from_iterable(examples_of(*batch) for batch in batches))
        random = np.random.default_rng([options.seed, first])
        order = np.concatenate([random.permutation(len(pool)) for _ in range(uses)])
        for rows in order.reshape(size * uses, -1)[skipped:]:
            yield tf.nest.map_structure(lambda *x: tf.stack(x), *map(pool.__getitem__, rows))
        pool, skipped = [], 0


def _rows(batch: Any) -> Iterator[Any]:
    for row in zip(*map(tf.unstack, tf.nest.flatten(batch)), strict=True):
        yield tf.nest.pack_sequence_as(batch, row)
