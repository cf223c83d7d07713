"""The stream of training batches. Its memory does not depend on the size of the data.

It is a function of the seed and the step, so a resumed run sees what an unbroken one would.
"""

import os

import tensorflow as tf

from shelfsight.data.limits import MAX_BOXES_PER_IMAGE
from shelfsight.trainer_module.inputs import records
from shelfsight.trainer_module.inputs.augmentation import Sample, augment
from shelfsight.trainer_module.inputs.randomness import StatelessRandom
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.models.detector import LabelledBoxes
from shelfsight.trainer_module.models.presets import DETECTORS

_SHUFFLE_BYTES = 200_000_000
_MAX_BOXES = 4 * MAX_BOXES_PER_IMAGE  # Of a mosaic. A fixed shape keeps the step to one trace.


def shuffled_records(job: Job, skipped: int) -> tf.data.Dataset:
    """Epoch after epoch, each in an order of its own."""
    files = job.train_files

    @tf.autograph.experimental.do_not_convert
    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        seed = (job.options.seed << 32) + number + 1
        return (
            tf.data.Dataset.from_tensor_slices(files)
            .shuffle(len(files), seed, reshuffle_each_iteration=False)
            .interleave(records.read, cycle_length=min(len(files), 8))
            .shuffle(_SHUFFLE_BYTES // (3 * job.options.input_size**2), seed, False)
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

    @tf.autograph.experimental.do_not_convert
    def make(index: tf.Tensor, group: tf.Tensor) -> tuple[tf.Tensor, LabelledBoxes]:
        random = StatelessRandom(tf.stack([tf.constant(options.seed << 16, tf.int64), index]))
        samples = [Sample(*records.parse(one)[:3]) for one in tf.unstack(group, 4)]
        pixels, boxes, labels = augment(random, samples, index >= plain_from, policy, options)
        return pixels, LabelledBoxes(boxes, labels)

    examples = (
        shuffled_records(job, seen)
        # A sample's partners in a mosaic are the next three, so no record is read for them alone.
        .window(4, shift=1)
        .flat_map(lambda group: group.batch(4))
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
