"""There is no GPU to test on, so TensorFlow's list of devices is faked."""

import pytest
import tensorflow as tf

from shelfsight.support.environment import REQUIRED_GPUS
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.training import devices
from shelfsight.trainer_module.training.devices import set_up_devices

T4 = {"device_name": "Tesla T4", "compute_capability": (7, 5)}
A100 = {"device_name": "NVIDIA A100", "compute_capability": (8, 0)}


@pytest.fixture
def gpus(monkeypatch, tmp_path):
    found = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: found)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: gpu)
    monkeypatch.setattr(devices, "NVIDIA_DRIVER", tmp_path / "nvidiactl")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return found


@pytest.mark.parametrize(
    "found, note",
    [
        ([], "Training on the CPU."),
        ([A100, A100], "Training on 2 × NVIDIA A100, in mixed bfloat16."),
        ([A100, T4], "Training on 1 × NVIDIA A100, 1 × Tesla T4, in float32."),
    ],
)
def test_the_devices_are_named(gpus, found, note):
    gpus += found
    assert set_up_devices().note() == note


def test_tf32_is_off(gpus):
    gpus.append(A100)
    tf.config.experimental.enable_tensor_float_32_execution(True)
    set_up_devices()
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


@pytest.mark.parametrize(
    "variable, value",
    [(REQUIRED_GPUS, "2"), ("CUDA_VISIBLE_DEVICES", "0,3"), ("CUDA_VISIBLE_DEVICES", "GPU-a, 1")],
)
def test_fewer_gpus_than_were_asked_for_are_refused(gpus, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    gpus.append(T4)
    with pytest.raises(ShelfsightError, match="asks for 2 GPUs, but TensorFlow can use 1"):
        set_up_devices()
    gpus.append(T4)
    assert len(set_up_devices().gpus) == 2


@pytest.mark.parametrize("hidden", ["", "-1", "-1,0", "NoDevFiles"])
def test_a_driver_that_tensorflow_cannot_use_is_told_of_unless_hidden(gpus, monkeypatch, hidden):
    devices.NVIDIA_DRIVER.touch()
    assert "can't use this machine's NVIDIA GPU" in set_up_devices().note()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    assert set_up_devices().note() == "Training on the CPU."
