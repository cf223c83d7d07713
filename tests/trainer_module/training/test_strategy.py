import psutil
import tensorflow as tf

from shelfsight.trainer_module.inputs.records import untuned
from shelfsight.trainer_module.training.strategy import distributed

STREAMS = 40


def threads_for_each(make_stream):
    before = psutil.Process().num_threads()
    streams = [make_stream() for _ in range(STREAMS)]
    assert [next(stream) for stream in streams] == [0] * STREAMS
    return round((psutil.Process().num_threads() - before) / STREAMS)


def test_the_batches_have_no_tuner_thread_for_the_end_of_training_to_wait_for():
    strategy, numbers = tf.distribute.OneDeviceStrategy("/cpu:0"), tf.data.Dataset.range(5)

    ours = threads_for_each(lambda: distributed(strategy, lambda _: untuned(numbers)))

    assert ours < threads_for_each(lambda: iter(numbers))
