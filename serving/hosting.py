"""Runs a WSGI application under waitress, and stops it without dropping a request."""

import json
import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from waitress import create_server, wasyncore
from waitress.channel import HTTPChannel
from waitress.task import ErrorTask

from shelfsight.serving.limits import MAX_REQUEST_BYTES, MEGABYTE, SHUTDOWN_SECONDS
from shelfsight.support.errors import InputError


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int, port_option: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # An empty host would mean every interface, and comes from an unset shell variable.
        if not host:
            raise OSError(0, "The host is empty")
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"Can't listen on {address(host, port)}: {reason}. Set another {port_option} or --host."
        ) from error


@contextmanager
def stop_signal() -> Iterator[Callable[[], None]]:
    """Gives a function that waits for SIGTERM or Ctrl-C. A second signal ends the process."""
    signals = (signal.SIGTERM, signal.SIGINT)
    received: list[int] = []

    def wait() -> None:
        while not received:
            time.sleep(0.05)

    for number in signals:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield wait
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)


class _JsonErrorTask(ErrorTask):
    """What waitress refuses by itself gets the same kind of answer as all other errors."""

    def execute(self) -> None:
        error = self.request.error
        body = json.dumps({"error": f"{error.reason}: {error.body}"}).encode()
        self.status = f"{error.code} {error.reason}"
        self.response_headers.append(("Content-Type", "application/json"))
        self.set_close_on_finish()
        self.content_length = len(body)
        self.write(body)


class _Channel(HTTPChannel):
    error_task_class = _JsonErrorTask


class HttpServer:
    """Answers in background threads from the moment it is made.

    A body of up to `in_memory` bytes waits in memory, and a larger one in an unnamed file.
    """

    def __init__(
        self, application: Any, listener: socket.socket, threads: int, in_memory: int
    ) -> None:
        self.port = listener.getsockname()[1]
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = create_server(
            application,
            sockets=[listener],
            threads=threads,
            connection_limit=200,
            recv_bytes=MEGABYTE // 4,
            inbuf_overflow=in_memory + 1,
            # Many clients only see a refusal after they have sent all, so a body that is
            # somewhat too large is read to its end and left to the application to refuse.
            max_request_body_size=4 * MAX_REQUEST_BYTES,
            log_socket_errors=False,
            asyncore_use_poll=True,
        )
        self._server.channel_class = _Channel
        threading.Thread(target=self._server.run, daemon=True).start()

    def finish(self) -> None:
        """Takes no new connection and waits for open requests; waitress itself would drop them."""
        self._server.trigger.pull_trigger(lambda: wasyncore.dispatcher.close(self._server))
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.05)
            channels = list(self._server.active_channels.values())
            if not any(c.request or c.requests or c.total_outbufs_len for c in channels):
                return
