import pytest
from command_support import built_once, shelfsight


@pytest.fixture(scope="session")
def package_file(tmp_path_factory):
    """A package with the default settings."""

    def build(folder):
        folder.mkdir()
        options = ["--image", "example.com/shelfsight:1", "--output", folder / "包 [1].yaml"]
        assert shelfsight("kubeflow", "compile", *options).stderr == ""

    return built_once(tmp_path_factory, "package", build) / "包 [1].yaml"
