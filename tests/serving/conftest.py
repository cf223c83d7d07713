import os
from types import SimpleNamespace

import pytest
from command_support import built_once
from serving_support import dead_address, export_tiny_model, push, running, serving


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return built_once(tmp_path_factory, "tiny", lambda folder: export_tiny_model(folder, 0.5))


@pytest.fixture(scope="session")
def tiny_workdir(tmp_path_factory, tiny_model):
    workdir = tmp_path_factory.mktemp("serving") / "货架 [1]*"
    push(tiny_model, workdir, "tiny", 7)
    return workdir


@pytest.fixture(scope="session")
def tiny_server(tiny_workdir):
    with serving(tiny_workdir) as server:
        yield server


@pytest.fixture(scope="session")
def web(tiny_server, tiny_workdir):
    options = ["--server", tiny_server.grpc, "--workdir", tiny_workdir.name, "--port", 0]
    with running("web", *options, cwd=tiny_workdir.parent) as app:
        yield app


@pytest.fixture(scope="session")
def web_without_models(tmp_path_factory):
    """A web app whose model server is down."""
    folder = tmp_path_factory.mktemp("empty")
    with dead_address() as dead, running("web", "--server", dead, "--port", 0, cwd=folder) as app:
        yield app


@pytest.fixture(scope="session")
def target(request, tmp_path_factory):
    """The server that the environment names, or else ours with a really trained model."""
    if "SHELFSIGHT_TEST_GRPC" in os.environ:
        grpc, url, name = (
            os.environ[f"SHELFSIGHT_TEST_{key}"] for key in ("GRPC", "REST", "MODEL")
        )
        yield SimpleNamespace(grpc=grpc, url=url, name=name, folder=None)
        return
    workdir = tmp_path_factory.mktemp("served")
    folder = push(request.getfixturevalue("exported_model"), workdir, "products", 3)
    with serving(workdir) as server:
        yield SimpleNamespace(**vars(server), name="products", folder=folder)
