"""Real servers on loopback. `make test` installs them under .tools/servers."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def program(name, package):
    """Skips the test if it is missing. `package` is its folder under .tools/servers."""
    folders = f"{ROOT}/.tools/servers/{package}/bin:{os.environ['PATH']}:/usr/sbin"
    if not (found := shutil.which(name, path=folders)):
        pytest.skip(f"{name} is not installed; see docs/development.md")
    return found


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(command, log, is_ready, **settings):
    with log.open("w") as output:
        process = subprocess.Popen([*map(str, command)], stdout=output, stderr=output, **settings)
    try:
        deadline = time.monotonic() + 300
        while not is_ready():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def write_certificate(folder, host="localhost"):
    """One that signs itself, and its key."""
    certificate, key = folder / f"{host}.crt", folder / f"{host}.key"
    names = f"DNS:{host}" + ",IP:127.0.0.1" * (host == "localhost")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    command += ["-subj", f"/CN={host}", "-addext", f"subjectAltName={names}"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
