"""The `tf.distribute` strategy for this process. Choose it before TensorFlow runs anything."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import tensorflow as tf

from shelfsight.support.errors import InputError


def cluster_with_parameter_servers() -> Any:
    cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if "ps" not in cluster.cluster_spec().jobs:
        return None
    if not {"chief", "worker"} <= set(cluster.cluster_spec().jobs):
        raise InputError("TF_CONFIG has a `ps`, so it also needs a `chief` and a `worker`.")
    return cluster


def choose_strategy(gpus: int) -> tf.distribute.Strategy:
    if cluster := cluster_with_parameter_servers():
        return tf.distribute.ParameterServerStrategy(cluster)
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    if gpus > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.OneDeviceStrategy("/gpu:0" if gpus else "/cpu:0")


def distributed(
    strategy: tf.distribute.Strategy,
    batches_of: Callable[[tf.distribute.InputContext], Iterable[Any]],
) -> Iterator[Any]:
    """Each replica's batches. The strategy's own iterator can't be `records.untuned`."""
    count = strategy.num_replicas_in_sync

    @cache
    def stream(replica: int) -> Iterator[Any]:
        return iter(batches_of(tf.distribute.InputContext(count, replica, count)))

    while True:
        yield strategy.experimental_distribute_values_from_function(
            lambda context: next(stream(context.replica_id_in_sync_group))
        )


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return strategy.cluster_resolver is None or strategy.extended.should_checkpoint
