"""Buckets on this machine: a real S3 server, and an emulator of Google's."""

import os
import secrets
import socket
import tempfile
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from unittest.mock import patch

import fsspec
import requests
from gcp_storage_emulator.server import HANDLERS, create_server
from servers import free_ports, listens, program, started


def _refuse(request, response, storage):
    response.status = HTTPStatus.BAD_REQUEST


# The emulator can't move an object. Told so plainly, gcsfs copies it without first retrying.
NO_MOVES = (r".*/moveTo/.*", {"POST": _refuse})


@contextmanager
def google_bucket():
    """Gives the URL of an empty bucket, which no login of this machine is offered to."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="shop")
    server.start()
    try:
        with (
            patch.dict(os.environ, STORAGE_EMULATOR_HOST=f"http://127.0.0.1:{port}"),
            patch.dict("fsspec.config.conf", gs={"token": "anon"}),
            patch("gcp_storage_emulator.server.HANDLERS", (NO_MOVES, *HANDLERS)),
        ):
            yield "gs://shop"
    finally:
        server.stop()


@contextmanager
def s3_bucket():
    """Gives the URL of an empty bucket in MinIO, and sets the variables that lead there."""
    minio, [port], password = program("minio", "minio"), free_ports(1), secrets.token_hex(8)
    endpoint = f"http://127.0.0.1:{port}"
    own = {"ROOT_USER": "shop", "ROOT_PASSWORD": password, "UPDATE": "off", "BROWSER": "off"}
    login = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "shop", "SECRET_ACCESS_KEY": password}

    def is_ready():
        return listens(port) and requests.get(f"{endpoint}/minio/health/cluster").ok

    with tempfile.TemporaryDirectory() as folder:
        command = [minio, "server", "--address", f"127.0.0.1:{port}", f"{folder}/data"]
        variables = {"HOME": folder} | {f"MINIO_{name}": value for name, value in own.items()}
        with (
            started(command, Path(folder, "log"), is_ready, env=variables),
            patch.dict(os.environ, {f"AWS_{name}": value for name, value in login.items()}),
        ):
            fsspec.get_filesystem_class("s3").clear_instance_cache()
            fsspec.filesystem("s3").mkdir("shop")
            yield "s3://shop"
