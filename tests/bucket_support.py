"""Buckets on this machine: a folder by its `file://` URL, and an emulator of Google's."""

import os
import socket
from contextlib import contextmanager
from http import HTTPStatus
from unittest.mock import patch

from gcp_storage_emulator.server import HANDLERS, create_server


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
