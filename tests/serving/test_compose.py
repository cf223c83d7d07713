import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import typer.main

from shelfsight.cli.app import app

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version"], capture_output=True, text=True)
            if "Docker Compose version" in version.stdout:  # Not the old one in Python.
                return [*command, "-f", ROOT / "serving/compose.yaml", "config", "--format=json"]
    pytest.skip("Docker Compose 2 or newer is not installed")


def test_both_services_see_the_model_and_listen_on_loopback(compose, tmp_path):
    variables = {**os.environ, "MODEL_NAME": "products", "WORKDIR": str(tmp_path)}
    services = json.loads(subprocess.check_output(compose, env=variables))["services"]
    models, web = services["models"], services["web"]
    assert models["image"].startswith("tensorflow/serving:")
    assert models["environment"] == {"MODEL_NAME": "products"}
    assert Path(web["build"]["context"], web["build"]["dockerfile"]).is_file()

    name, *arguments = web["command"]
    options = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert (name, options["server"], options["name"]) == ("web", "models:8500", "products")
    assert options["reports"] == "nobody"
    for service in (models, web):
        [volume] = service["volumes"]
        assert (volume["source"], volume["read_only"]) == (str(tmp_path / "models"), True)
        assert Path(volume["target"]) == Path(options["workdir"], "models") == Path("/models")
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}


def test_it_asks_for_the_models_name(compose):
    done = subprocess.run(compose, env={**os.environ, "MODEL_NAME": ""}, capture_output=True)
    assert done.returncode != 0 and b"MODEL_NAME" in done.stderr
