import pytest
from command_support import built_once, shelfsight
from kubernetes_support import control_plane


@pytest.fixture(scope="session")
def package_file(tmp_path_factory):
    """A package with the default settings."""

    def build(folder):
        folder.mkdir()
        options = ["--image", "example.com/shelfsight:1", "--output", folder / "包 [1].yaml"]
        assert shelfsight("kubeflow", "compile", *options).stderr == ""

    return built_once(tmp_path_factory, "package", build) / "包 [1].yaml"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as started:
        yield started
