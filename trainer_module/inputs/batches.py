"""The stream of training batches. Its memory does not depend on the size of the data.

It is a function of the seed and the step, so a resumed run sees what an unbroken one would.
"""

import os
from functools import partial

import tensorflow as tf

from shelfsight.data.limits import MAX_BOXES_PER_IMAGE
from shelfsight.trainer_module.inputs import records
from shelfsight.trainer_module.inputs.augmentation import Sample, augment, random_tile
from shelfsight.trainer_module.inputs.randomness import StatelessRandom
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.models.detector import LabelledBoxes
from shelfsight.trainer_module.models.presets import DETECTORS

_SHUFFLE_BYTES = 200_000_000
_LARGE_RECORD_BYTES = 8_000_000
_MAX_BOXES = 4 * MAX_BOXES_PER_IMAGE  # Of a mosaic. A fixed shape keeps the step to one trace.
_PHOTOS_HELD, _MOST_TILES_PER_READING, _LEAST_EPOCHS = 8, 16, 4

plain_python = tf.autograph.experimental.do_not_convert


def shuffled_records(job: Job, skipped: int) -> tf.data.Dataset:
    """Epoch after epoch, each in an order of its own."""
    files = job.train_files
    record_bytes = _LARGE_RECORD_BYTES if job.tiling else 3 * job.options.input_size**2

    @plain_python
    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        seed = (job.options.seed << 32) + number + 1
        return (
            tf.data.Dataset.from_tensor_slices(files)
            .shuffle(len(files), seed, reshuffle_each_iteration=False)
            .interleave(records.read, cycle_length=min(len(files), 8))
            .shuffle(_SHUFFLE_BYTES // record_bytes, seed, False)
        )

    epochs_done, rest = divmod(skipped, job.train_images)
    return tf.data.Dataset.counter(epochs_done).flat_map(epoch).skip(rest)


def training_batches(
    job: Job, steps_done: int, context: tf.distribute.InputContext
) -> tf.data.Dataset:
    """One replica's share of each step's images, with their boxes."""
    options, policy = job.options, DETECTORS[job.options.model].augmentation
    seen = steps_done * options.batch_size
    plain_from = round((1 - policy.plain_ending) * job.steps) * options.batch_size

    @plain_python
    def make(index: tf.Tensor, source: tf.Tensor | Sample) -> tuple[tf.Tensor, LabelledBoxes]:
        random = StatelessRandom(tf.stack([tf.constant(options.seed << 16, tf.int64), index]))
        if job.tiling:
            pixels, boxes, labels = random_tile(random, source, policy, options)
        else:
            samples = [Sample(*records.parse(one)[:3]) for one in tf.unstack(source, 4)]
            pixels, boxes, labels = augment(random, samples, index >= plain_from, policy, options)
        return pixels, LabelledBoxes(boxes, labels)

    examples = (
        (_large_photos if job.tiling else _groups_of_four)(job, seen)
        .enumerate(seen)
        # By record and not by file, since Transform may write a single file.
        .shard(context.num_input_pipelines, context.input_pipeline_id)
        .map(make, num_parallel_calls=os.cpu_count())
    )
    batches = examples.padded_batch(
        context.get_per_replica_batch_size(options.batch_size),
        (
            (options.input_size, options.input_size, 3),
            LabelledBoxes((_MAX_BOXES, 4), (_MAX_BOXES,)),
        ),
        drop_remainder=True,
    )
    return records.untuned(batches.prefetch(2))


def _groups_of_four(job: Job, seen: int) -> tf.data.Dataset:
    """A sample's partners in a mosaic are the next three, so no record is read for them alone."""
    groups = shuffled_records(job, seen).window(4, shift=1)
    return groups.flat_map(plain_python(lambda group: group.batch(4)))


def _large_photos(job: Job, seen: int) -> tf.data.Dataset:
    """Decoding takes far longer than cutting a tile, so a few photos take several turns."""
    per_photo = job.steps * job.options.batch_size // job.train_images
    turns = max(1, min(per_photo // _LEAST_EPOCHS, _MOST_TILES_PER_READING))
    groups_done, rest = divmod(seen, _PHOTOS_HELD * turns)

    @plain_python
    def in_turns(*record: tf.data.Dataset) -> tf.data.Dataset:
        return tf.data.Dataset.zip(Sample(*record[:3])).repeat(turns)

    photos = shuffled_records(job, groups_done * _PHOTOS_HELD)
    groups = photos.map(partial(records.parse, tiled=True)).window(_PHOTOS_HELD)
    return groups.flat_map(plain_python(lambda group: in_turns(*group))).skip(rest)
