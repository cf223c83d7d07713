"""A real MariaDB server for ML Metadata."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def mariadb():
    """Starts an empty server on loopback, and gives the variables that point Shelfsight at it."""
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not server:
        pytest.skip("MariaDB is not installed (Debian's package is mariadb-server)")
    password = secrets.token_hex(8)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Not pytest's folder: the path of a Unix socket must be short.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        subprocess.run(
            ["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True
        )
        (folder / "init.sql").write_text(
            f"CREATE USER trainer@'127.0.0.1' IDENTIFIED BY '{password}';\n"
            "GRANT ALL ON shelfsight.* TO trainer@'127.0.0.1';\n"
        )
        options = {
            "user": getpass.getuser(),
            "bind-address": "127.0.0.1",
            "port": port,
            "skip-name-resolve": 1,
            "character-set-server": "utf8mb4",
            "socket": folder / "socket",
            "init-file": folder / "init.sql",
            "log-error": folder / "server.err",
        }
        with subprocess.Popen([server, *common, *(f"--{k}={v}" for k, v in options.items())]) as db:
            try:
                _wait_until_ready(db, folder / "server.err")
                yield {
                    "SHELFSIGHT_METADATA_URL": f"mysql://trainer@127.0.0.1:{port}/shelfsight",
                    "SHELFSIGHT_METADATA_PASSWORD": password,
                }
            finally:
                db.kill()


def _wait_until_ready(server, log):
    deadline = time.monotonic() + 120
    while "ready for connections" not in (text := log.read_text() if log.exists() else ""):
        assert server.poll() is None and time.monotonic() < deadline, text
        time.sleep(0.1)
