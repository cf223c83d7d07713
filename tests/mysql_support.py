"""Real MariaDB and MySQL servers for ML Metadata."""

import getpass
import secrets
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from servers import flags, free_ports, program, started


def mariadb():
    server = program("mariadbd", "mariadb")
    return _running(server, ["mariadb-install-db"], ["--innodb-log-file-size=8M"], "--skip-test-db")


def mysql(major):
    """With MySQL's own way to log in, caching_sha2_password."""
    server = program("mysqld", f"mysql{major}")
    options = ["--mysqlx=OFF", "--performance-schema=OFF", "--skip-log-bin"]
    return _running(server, [server], options, "--initialize-insecure")


@contextmanager
def _running(server, installer, options, install_option):
    """Starts an empty server on loopback, and gives the variables that point Shelfsight at it."""
    password, [port] = secrets.token_hex(8), free_ports(1)
    # Not pytest's folder: the path of a Unix socket must be short.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        common = ["--no-defaults", f"--datadir={folder}/data", *options]
        subprocess.run([*installer, *common, install_option], check=True, capture_output=True)
        (folder / "init.sql").write_text(
            f"CREATE USER trainer@'127.0.0.1' IDENTIFIED BY '{password}';\n"
            "GRANT ALL ON shelfsight.* TO trainer@'127.0.0.1';\n"
        )
        own = {
            "user": getpass.getuser(),
            "bind-address": "127.0.0.1",
            "port": port,
            "skip-name-resolve": 1,
            "character-set-server": "utf8mb4",
            "socket": folder / "socket",
            "init-file": folder / "init.sql",
        }
        command, log = [server, *common, *flags(own)], folder / "log"
        with started(command, log, lambda: "ready for connections" in log.read_text()):
            yield {
                "SHELFSIGHT_METADATA_URL": f"mysql://trainer@127.0.0.1:{port}/shelfsight",
                "SHELFSIGHT_METADATA_PASSWORD": password,
            }
