import os
from pathlib import Path

import pytest
from command_support import built_once, shelfsight

# Google's and Amazon's client libraries would otherwise probe for a cloud metadata server.
os.environ["NO_GCE_CHECK"] = os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets and reference values."""
    if "SHELFSIGHT_TEST_DATA" not in os.environ:
        pytest.skip("SHELFSIGHT_TEST_DATA does not name the folder of real data")
    return Path(os.environ["SHELFSIGHT_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    """A generated VOC folder. Copy it before changing it."""
    return built_once(tmp_path_factory, "sample", lambda f: shelfsight("sample", f, "--images", 60))


@pytest.fixture(scope="session")
def training(tmp_path_factory, sample_folder):
    """The folder of a short, real training on `sample_folder`: `model`, `run` and `checkpoints`."""

    def train(folder):
        from training_support import trainer_arguments, write_records

        from shelfsight.trainer_module.run import run_fn

        write_records(sample_folder, folder, 128)
        run_fn(trainer_arguments(folder, folder, input_size=128, steps=100))

    return built_once(tmp_path_factory, "training", train)


@pytest.fixture(scope="session")
def exported_model(training):
    return training / "model"
