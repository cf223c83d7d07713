"""The stream of training batches. Its memory does not depend on the size of the data.

It is a function of the seed and the step, so a resumed run sees what an unbroken one would.
"""

import tensorflow as tf

from shelfsight.trainer_module.detectors.detector import Detector, Targets
from shelfsight.trainer_module.inputs import records
from shelfsight.trainer_module.inputs.augmentation import Scene, augment
from shelfsight.trainer_module.inputs.dice import Dice
from shelfsight.trainer_module.job import Job

_SHUFFLE_BYTES = 200_000_000
_MOSAIC_UNTIL = 0.8  # The last steps see whole photos only, as the served model will.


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
    job: Job, detector: Detector, steps_done: int, context: tf.distribute.InputContext
) -> tf.data.Dataset:
    """One worker's share of each step's images, with their targets."""
    options = job.options
    seen = steps_done * options.batch_size
    mosaics_until = int(_MOSAIC_UNTIL * job.steps) * options.batch_size

    @tf.autograph.experimental.do_not_convert
    def make(index: tf.Tensor, group: tf.Tensor) -> tuple[tf.Tensor, Targets]:
        dice = Dice(tf.stack([tf.constant(options.seed << 16, tf.int64), index]))
        scenes = [Scene(*records.parse(one)[:3]) for one in tf.unstack(group, 4)]
        scene = augment(dice, scenes, index < mosaics_until, detector.augmentation, options)
        return scene.pixels, detector.match(scene.boxes, scene.labels)

    return (
        shuffled_records(job, seen)
        # A scene's partners in a mosaic are the next three, so no record is read for them alone.
        .window(4, shift=1)
        .flat_map(lambda group: group.batch(4))
        .enumerate(seen)
        # By record and not by file, since Transform may write a single file.
        .shard(context.num_input_pipelines, context.input_pipeline_id)
        .map(make, num_parallel_calls=tf.data.AUTOTUNE)
        .batch(context.get_per_replica_batch_size(options.batch_size), drop_remainder=True)
        .prefetch(2)
    )
