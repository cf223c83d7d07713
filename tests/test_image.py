"""The image, built with buildah, runs the main job and the server as its own user."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
import requests
from command_support import shelfsight
from mysql_support import mysql
from servers import ROOT, free_ports, listens, started

from shelfsight.trainer_module.models import imagenet

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        os.geteuid() or not all(map(shutil.which, ("buildah", "debootstrap", "micromamba"))),
        reason="needs root, buildah, debootstrap and micromamba",
    ),
]


@contextmanager
def container(work):
    """Gives the start of a command that runs in it."""
    subprocess.run([ROOT / "scripts/build_image.sh"], check=True, capture_output=True)
    name = subprocess.check_output(["buildah", "from", "localhost/shelfsight"], text=True).strip()
    try:
        yield lambda *options: [
            *("buildah", "run", "--isolation=chroot", f"--volume={work}:/work"),
            *("--env=NO_GCE_CHECK=true", *options, name, "--"),
        ]
    finally:
        subprocess.run(["buildah", "rm", name], check=True, capture_output=True)


def test_it_trains_on_mysql_and_serves(sample_folder, tmp_path):
    shutil.copytree(sample_folder, tmp_path / "photos")
    shutil.copy(imagenet.fetch("ssd_mobile"), tmp_path / "weights")
    subprocess.run(["chmod", "-R", "a+rX", tmp_path], check=True)
    options = "--steps=60 --input-size=128 --recognizer=off --min-map=0 --weights=weights --json"
    with container(tmp_path) as inside, mysql(8) as database:
        run = inside(*(f"--env={name}={value}" for name, value in database.items()))
        run += ["shelfsight", "run", "photos", *options.split()]
        refused = subprocess.run(run, capture_output=True, text=True)
        assert "Permission denied" in refused.stderr  # As on a new volume.
        subprocess.run([*inside("--user=0"), "chown", "1000:1000", "/work"], check=True)
        done = subprocess.run(run, capture_output=True, text=True)
        assert json.loads(done.stdout or "{}").get("pushed"), done.stderr
        assert (tmp_path / "shelfsight-runs/models").stat().st_uid == 1000

        grpc, rest = free_ports(2)
        serve = [*inside(), "shelfsight", "serve", f"--port={grpc}", f"--rest-port={rest}"]
        with started(serve, tmp_path / "log", lambda: listens(grpc)) as server:
            assert requests.get(f"http://127.0.0.1:{rest}/healthz").ok
            photo = next(sample_folder.rglob("*.jpg"))
            answer = shelfsight("predict", photo, "--server", f"127.0.0.1:{grpc}", "--json")
            assert json.loads(answer.stdout)[0]["version"] == 1
            server.terminate()
            server.wait()
