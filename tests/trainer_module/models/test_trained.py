from types import SimpleNamespace

import numpy as np
import pytest

from shelfsight.trainer_module.models.building import arrays_of
from shelfsight.trainer_module.models.trained import TrainedWeights, read_source
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.training.start import starting_detector


def test_classes_move_by_name_within_each_anchor():
    old = TrainedWeights("any", ["a", "b"], {"classes.0.bias": np.array([0, 1, 2, 10, 11, 12])})
    moved = old.for_classes(["B", "new", "a"], {"classes.0.bias": np.full(8, -1)})
    assert moved["classes.0.bias"].tolist() == [0, 2, -1, 1, 10, 12, -1, 11]


@pytest.mark.parametrize("source", ["model", "checkpoints/*/step-00000100.npz"])
def test_fine_tuning_starts_from_what_was_learned(training, source):
    (source,) = training.glob(source)
    file, earlier = read_source(source)
    options = TrainingOptions(model="ssd_mobile", fine_tune_from=source, input_size=64)
    classes = ["watch", "new", "audio"]
    job = SimpleNamespace(options=options, classes=classes, weights_file=file, train_images=9)
    detector, note = starting_detector(job)

    arrays = arrays_of(detector)
    assert detector.trainable_variables and note is None
    assert arrays.keys() == earlier.arrays.keys()
    for name, array in earlier.arrays.items():
        assert name.startswith("classes.") or np.array_equal(arrays[name], array)
    old, new = earlier.arrays["classes.wide.kernel"], arrays["classes.wide.kernel"]
    slots = [1 + earlier.classes.index(name) for name in ("watch", "audio")]
    assert np.array_equal(new[..., [1, 3]], old[..., slots])


def test_fine_tuning_starts_from_a_version_of_0_1_which_had_fewer_layers(exported_model, tmp_path):
    _, now = read_source(exported_model)
    arrays = {k: a for k, a in now.arrays.items() if ".select" not in k and ".detail" not in k}
    TrainedWeights(now.model, now.classes, arrays).save(file := tmp_path / "weights.npz")
    options = TrainingOptions(model="ssd_mobile", fine_tune_from=file, input_size=64)
    job = SimpleNamespace(options=options, classes=now.classes, weights_file=file, train_images=9)
    detector, note = starting_detector(job)
    started = arrays_of(detector)
    assert "14 of the 186 weights" in note
    assert started.keys() == now.arrays.keys() > arrays.keys()
    assert all(np.array_equal(started[name], array) for name, array in arrays.items())
