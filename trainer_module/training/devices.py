"""The devices of this process. Ask before TensorFlow runs anything."""

import os
from collections import Counter
from dataclasses import dataclass

import tensorflow as tf

from shelfsight.support.environment import ALLOWED_CORES, NVIDIA_DRIVER, REQUIRED_GPUS
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.options import TrainingOptions

_FIRST_WITH_BFLOAT16 = (8, 0)
_ADVICE = "docs/install.md says how to add NVIDIA's libraries, and the run's log what is missing."


@dataclass(frozen=True)
class Devices:
    gpus: list[str]  # Their names.
    precision: str  # A Keras dtype policy.

    def note(self) -> str:
        if self.gpus:
            kinds = ", ".join(f"{count} × {name}" for name, count in Counter(self.gpus).items())
            return f"Training on {kinds}, in {self.precision.replace('_', ' ')}."
        if NVIDIA_DRIVER.exists() and "CUDA_VISIBLE_DEVICES" not in os.environ:
            return f"Training on the CPU: TensorFlow can't use this machine's NVIDIA GPU. {_ADVICE}"
        return "Training on the CPU."


def set_up_devices() -> Devices:
    """Fails if GPUs were asked for and TensorFlow has fewer, since a CPU may take days longer."""
    gpus = tf.config.list_physical_devices("GPU")
    for asker, wanted in _requests().items():
        if len(gpus) < wanted:
            raise ShelfsightError(
                f"{asker} asks for {wanted} GPU{'s' * (wanted > 1)}, but TensorFlow can use "
                f"{len(gpus)}. {_ADVICE}"
            )
    # TF32 keeps ten bits of a float32 product, on which Muon's iteration diverges.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
    oldest = min((one.get("compute_capability", (0, 0)) for one in details), default=(0, 0))
    return Devices(
        [one.get("device_name", "GPU") for one in details],
        "mixed_bfloat16" if oldest >= _FIRST_WITH_BFLOAT16 else "float32",
    )


def give_each_core_half_a_batch(options: TrainingOptions) -> None:
    """On two cores that is 8% faster than both on each op. More cores have not been measured."""
    is_alone = not (os.environ.get("TF_CONFIG") or tf.config.list_physical_devices("GPU"))
    can_split = options.model == "ssd_mobile" and not options.module_file
    if ALLOWED_CORES == 2 and is_alone and can_split and options.batch_size % 2 == 0:
        tf.config.threading.set_intra_op_parallelism_threads(1)  # `SsdMobile.losses` sees this.
        tf.config.threading.set_inter_op_parallelism_threads(2)


def _requests() -> dict[str, int]:
    # CUDA reads its list up to the first entry that names no device, such as -1.
    visible, listed = os.environ.get("CUDA_VISIBLE_DEVICES", ""), 0
    for entry in map(str.strip, visible.split(",")):
        if not (entry.isdecimal() or entry.startswith(("GPU-", "MIG-"))):
            break
        listed += 1
    return {
        "--gpus": int(os.environ.get(REQUIRED_GPUS, 0)),
        f"CUDA_VISIBLE_DEVICES={visible}": listed,
    }
