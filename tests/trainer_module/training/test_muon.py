import keras
import numpy as np
import pytest
import tensorflow as tf

from shelfsight.trainer_module.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(16, 96), (96, 16)])
@pytest.mark.parametrize("scale", [1e-4, 1e3])
def test_singular_values_become_equal_and_their_directions_stay(shape, scale):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    matrix = left * np.geomspace(1, 0.01, 16) @ right * scale
    values = left.T @ orthogonalised(tf.constant(matrix, tf.float32)).numpy() @ right.T / 96**0.5
    np.testing.assert_allclose(values, np.eye(16), atol=0.35)
    assert np.abs(values - np.diag(np.diag(values))).max() < 0.01


def test_no_gradient_gives_no_update():
    assert not orthogonalised(tf.zeros((4, 8))).numpy().any()


def test_matrices_are_orthogonalised_and_the_rest_moves_by_the_rate():
    vector = keras.Variable("zeros", (6,), "float32")
    Muon([(2, 2)], 0.1).apply([tf.constant([30.0, 0, 0, -1, 500, -0.01])], [vector])
    np.testing.assert_allclose(
        vector.numpy()[:4], np.array([-1, 0, 0, 1]) * 0.1 * 2**0.5, rtol=0.35
    )
    np.testing.assert_allclose(vector.numpy()[4:], [-0.1, 0.1], rtol=1e-4)
