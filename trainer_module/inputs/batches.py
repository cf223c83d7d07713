"""The endless stream of training images. Its memory does not depend on the size of the data."""

import tensorflow as tf

from shelfsight.trainer_module.detectors.detector import Detector, Targets
from shelfsight.trainer_module.inputs import records
from shelfsight.trainer_module.inputs.augmentation import Scene, Style, augment
from shelfsight.trainer_module.inputs.dice import Dice
from shelfsight.trainer_module.options import TrainingOptions

_SHUFFLE_BYTES = 300_000_000
_MOSAIC_UNTIL = 0.8  # The last steps see whole photos only, as the served model will.


def augmented_scenes(
    files: list[str],
    style: Style,
    options: TrainingOptions,
    steps: range,
    context: tf.distribute.InputContext,
) -> tf.data.Dataset:
    """One worker's share of the images for `steps`, and on without end."""
    workers, worker = context.num_input_pipelines, context.input_pipeline_id
    seed = (options.seed * 1_000_003 + steps.start) % 2**31
    # All workers read one order and keep every nth record: Transform may write a single file.
    serialized = (
        tf.data.Dataset.from_tensor_slices(files)
        .shuffle(len(files), seed)
        .interleave(records.read, cycle_length=min(len(files), 8))
        .shuffle(_SHUFFLE_BYTES // (3 * options.input_size**2), seed)
        .repeat()
        .shard(workers, worker)
    )
    # A scene's partners in a mosaic are the next three, so no record is read for them alone.
    groups = serialized.window(4, shift=1).flat_map(lambda group: group.batch(4))
    mosaics_until = int(_MOSAIC_UNTIL * steps.stop - steps.start) * options.batch_size // workers

    def make(index: tf.Tensor, group: tf.Tensor) -> Scene:
        dice = Dice(tf.stack([tf.constant(seed << 16, tf.int64), index * workers + worker]))
        scenes = [Scene(*records.parse(one)[:3]) for one in tf.unstack(group, 4)]
        return augment(dice, scenes, index < mosaics_until, style, options)

    return groups.enumerate().map(make, num_parallel_calls=tf.data.AUTOTUNE)


def training_batches(
    files: list[str],
    detector: Detector,
    options: TrainingOptions,
    steps: range,
    context: tf.distribute.InputContext,
) -> tf.data.Dataset:
    def with_targets(scene: Scene) -> tuple[tf.Tensor, Targets]:
        return scene.pixels, detector.match(scene.boxes, scene.labels)

    return (
        augmented_scenes(files, detector.augmentation, options, steps, context)
        .map(with_targets, num_parallel_calls=tf.data.AUTOTUNE)
        .batch(context.get_per_replica_batch_size(options.batch_size), drop_remainder=True)
        .prefetch(2)
    )
