import os
from pathlib import Path

import pytest
from support import built_once, shelfsight

# Google's client libraries would otherwise probe for a cloud metadata server.
os.environ["NO_GCE_CHECK"] = "true"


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
