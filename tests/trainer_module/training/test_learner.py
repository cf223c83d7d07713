import os
import subprocess
import sys
from typing import get_args

import keras
import numpy as np
import pytest
import tensorflow as tf
import tiny_learner
from tiny_learner import fixed_batch, learn, outcome

from shelfsight.trainer_module.launch.processes import cluster_settings
from shelfsight.trainer_module.models.building import arrays_of
from shelfsight.trainer_module.options import OptimizerName

ALONE = tf.distribute.OneDeviceStrategy("/cpu:0")


def start(file, local_replicas, settings):
    command = [sys.executable, tiny_learner.__file__, file, str(local_replicas)]
    return subprocess.Popen(command, env=os.environ | settings)


@pytest.mark.parametrize("workers, local_replicas", [(1, 2), (2, 1)])
def test_two_replicas_give_the_update_of_one(tmp_path, workers, local_replicas):
    files = [tmp_path / f"{n}.npy" for n in range(workers)]
    settings = cluster_settings({"worker": workers}).values()
    processes = [start(f, local_replicas, s) for f, s in zip(files, settings, strict=True)]
    try:
        assert [process.wait(300) for process in processes] == [0] * workers
    finally:
        for process in processes:
            process.kill()
    for file in files:
        np.testing.assert_allclose(np.load(file), outcome(ALONE), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("optimizer", get_args(OptimizerName))
def test_each_optimizer_learns_at_its_default_rate(optimizer):
    _, losses = learn(ALONE, 150, optimizer=optimizer)
    assert losses[-1] < 0.8 * losses[0]


def test_the_average_weighs_steps_as_stated():
    first, second = (learn(ALONE, steps)[0].state() for steps in (1, 2))
    before, after, average = first[0], second[0], second[1]
    np.testing.assert_allclose(average, before + (after - before) / 1.1, rtol=1e-4, atol=1e-9)


def test_each_group_learns_at_its_own_rate():
    """Adam's first step is the learning rate, whatever the gradient."""
    start, end = (learn(ALONE, n, optimizer="adam", learning_rate=1e-3)[0] for n in (0, 1))
    end.assign_average()
    before, after = arrays_of(start.detector), arrays_of(end.detector)
    expected = {"body.kernel": 8 / 27**0.5, "body.bias": 8, "offsets.kernel": 4 / 8**0.5}
    moved = {name: np.abs(after[name] - before[name]).max() / 1e-3 for name in expected}
    assert moved == pytest.approx(expected, rel=0.01)


def test_what_a_layer_assigns_is_kept_and_restored():
    trained, fresh = learn(ALONE, 3)[0], learn(ALONE, 0)[0]
    fresh.restore(trained.state())
    assert float(fresh.detector.seen) == pytest.approx(3 * fixed_batch()[0].mean(), rel=1e-4)


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
def test_weight_decay_holds_weights_near_their_start(optimizer):
    free, held = (learn(ALONE, 40, optimizer=optimizer, weight_decay=d)[0] for d in (0, 30))
    assert np.linalg.norm(held.state()[0]) < 0.6 * np.linalg.norm(free.state()[0])


def test_mixed_precision_follows_float32():
    _, expected = learn(ALONE, 5)
    keras.mixed_precision.set_global_policy("mixed_bfloat16")
    try:
        _, losses = learn(ALONE, 5)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert losses != expected
    assert losses == pytest.approx(expected, rel=0.03)
