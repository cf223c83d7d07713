"""Runs a WSGI application under Tornado, whose event loop waits for slow callers with no thread."""

import asyncio
import io
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from enum import Enum, auto
from http import HTTPStatus
from socket import socket
from typing import Any

from flask import Flask, Response
from tornado import httputil
from tornado.httpserver import HTTPServer
from tornado.iostream import StreamClosedError
from tornado.wsgi import WSGIContainer

from shelfsight.serving.access import NEEDS_KEY, Access
from shelfsight.serving.admission import Overloaded
from shelfsight.serving.limits import (
    IDLE_SECONDS,
    MAX_CONNECTIONS,
    MAX_OPEN_BYTES,
    MAX_REQUEST_BYTES,
    MEGABYTE,
    SHUTDOWN_SECONDS,
    STALL_SECONDS,
    THREADS,
)
from shelfsight.serving.memory import note_freed
from shelfsight.serving.monitor import HEALTH_PATH, METRICS_PATH, Monitor, Visit

IS_WANTED = "shelfsight.is_wanted"
"""In the WSGI environment: a function that says whether the caller is still connected."""

CHUNK_BYTES = MEGABYTE // 4
COPIES_OF_A_BODY = 3  # About as many as an application makes.
# Many clients see a refusal only after they have sent all, so this much is read and thrown away.
MAX_DISCARDED_BYTES = 4 * MAX_REQUEST_BYTES
MAX_BYTES_WITHOUT_KEY = 4096  # Enough to sign in.


class HttpServer(httputil.HTTPServerConnectionDelegate):
    """Answers in background threads from the moment it is made. Bodies never touch the disk.

    When connections or memory run out, the caller that has been silent longest gives way.
    """

    def __init__(
        self, app: Flask, listener: socket, too_large: str, access: Access, monitor: Monitor
    ) -> None:
        self.app, self.too_large, self.access, self.monitor = app, too_large, access, monitor
        self.port = listener.getsockname()[1]
        self.threads = ThreadPoolExecutor(THREADS)
        self.exchanges: set[_Exchange] = set()  # Only the loop's thread uses it.
        self.finishing = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(listener)], daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Takes no new connection, and waits for the open requests."""
        self.finishing.set()
        self._thread.join()

    async def _run(self, listener: socket) -> None:
        server = _TellsOfClosing(
            self,
            ssl_options=self.access.ssl_context(),
            chunk_size=CHUNK_BYTES,
            idle_connection_timeout=IDLE_SECONDS,
            max_body_size=sys.maxsize,  # Tornado's own refusal says no reason.
            max_buffer_size=4 * CHUNK_BYTES,
        )
        listener.setblocking(False)
        server.add_socket(listener)
        while not self.finishing.is_set():
            await self._drop_stalled()
        server.stop()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while time.monotonic() < deadline and any(e.state != _State.IDLE for e in self.exchanges):
            await self._drop_stalled()
        await server.close_all_connections()

    async def _drop_stalled(self) -> None:
        await asyncio.sleep(0.2)
        for exchange in self._silent_longest():
            if exchange.state != _State.IDLE and time.monotonic() - exchange.heard > STALL_SECONDS:
                exchange.drop()

    def _silent_longest(self) -> list["_Exchange"]:
        """Those that wait for their callers."""
        waiting = (e for e in self.exchanges if e.state != _State.RUNNING)
        return sorted(waiting, key=lambda exchange: exchange.heard)

    def make_room(self) -> None:
        while sum(exchange.held for exchange in self.exchanges) > MAX_OPEN_BYTES:
            next(exchange for exchange in self._silent_longest() if exchange.held).shed()

    def start_request(self, server_conn: object, request_conn: Any) -> "_Exchange":
        """Tornado calls this as soon as a connection waits for its next request."""
        if len(self.exchanges) >= MAX_CONNECTIONS:
            for exchange in self._silent_longest()[:1]:
                exchange.drop()
        self.exchanges.add(exchange := _Exchange(self, server_conn, request_conn))
        return exchange

    def on_close(self, server_conn: object) -> None:
        for exchange in [e for e in self.exchanges if e.server_conn is server_conn]:
            exchange.is_connected = False
            if exchange.state != _State.RUNNING:
                exchange.end()


class _TellsOfClosing(HTTPServer):
    """Tornado's own passes `start_request` on to its delegate, but not `on_close`."""

    request_callback: HttpServer

    def on_close(self, server_conn: object) -> None:
        super().on_close(server_conn)
        self.request_callback.on_close(server_conn)


class _State(Enum):
    IDLE = auto()
    RECEIVING = auto()
    RUNNING = auto()
    SENDING = auto()


class _Exchange(httputil.HTTPMessageDelegate):
    """One request and its response."""

    def __init__(self, server: HttpServer, server_conn: object, connection: Any) -> None:
        self.server_conn, self.is_connected = server_conn, True
        self.state, self.heard = _State.IDLE, time.monotonic()
        self.held = 0  # Bytes in memory.
        self._server, self._connection = server, connection
        self._body, self._received = io.BytesIO(), 0
        self._refusal: Response | None = None

    def headers_received(self, start_line: Any, headers: httputil.HTTPHeaders) -> None:
        self.state, self.heard = _State.RECEIVING, time.monotonic()
        self._request = httputil.HTTPServerRequest(
            start_line=start_line, headers=headers, connection=self._connection
        )
        target = f"{self._request.method} {self._request.path}"[:200]
        self._visit = Visit("http", str(self._request.remote_ip), target)
        self._is_admitted = self._server.access.admits(headers)
        with suppress(ValueError):  # Tornado refuses a length that is no number.
            self._check_size(int(headers.get("Content-Length", "0")))

    def data_received(self, chunk: bytes) -> None:
        self._received += len(chunk)
        self.heard = time.monotonic()
        self._check_size(self._received)
        if not self._refusal:
            self.held += self._body.write(chunk)
            self._server.make_room()

    def finish(self) -> None:
        self.state = _State.RUNNING
        self._task = asyncio.create_task(self._answer())  # The loop holds tasks only weakly.

    def shed(self) -> None:
        if self.state == _State.RECEIVING:
            self._refuse(429, str(Overloaded("uploads")))
        else:
            self.drop()

    def drop(self) -> None:
        """Closes the connection. An unfinished upload is first told why."""
        refusal = self._refuse(408, "The upload stalled.")
        if self.state == _State.RECEIVING:
            self._write_head(refusal, refusal.data)
            self._connection.finish()
        self._connection.close()
        self.end()

    def end(self) -> None:
        self._free_body()
        self._server.exchanges.discard(self)
        if self.state == _State.SENDING:
            self._task.cancel()  # A write to a closed connection may never return.

    def _check_size(self, size: int) -> None:
        if size > MAX_BYTES_WITHOUT_KEY and not self._is_admitted:
            self._refuse(401, NEEDS_KEY)
        if size > self._server.app.config["MAX_CONTENT_LENGTH"]:
            self._refuse(413, self._server.too_large)
        if size > MAX_DISCARDED_BYTES:
            self.drop()

    def _refuse(self, status: int, message: str) -> Response:
        """The first refusal stands. What arrives from now on is thrown away."""
        self._free_body()
        if not self._refusal:
            content = json.dumps({"error": message})
            self._refusal = Response(content, status, mimetype="application/json")
        return self._refusal

    def _free_body(self) -> None:
        self._body.close()
        note_freed(COPIES_OF_A_BODY * self.held)
        self.held = 0

    async def _answer(self) -> None:
        try:
            loop, threads = asyncio.get_running_loop(), self._server.threads
            response = self._refusal or await loop.run_in_executor(threads, self._call_app)
            self._free_body()
            self.state, self.heard = _State.SENDING, time.monotonic()
            with closing(response), suppress(StreamClosedError):
                await self._send(response)
        except Exception:
            self._connection.close()
            raise
        finally:
            self.end()

    def _call_app(self) -> Any:
        environ = WSGIContainer(self._server.app, self._server.threads).environ(self._request)
        environ.pop("HTTP_TRANSFER_ENCODING", None)  # Tornado has joined the chunks.
        environ["CONTENT_LENGTH"], environ["wsgi.input"] = str(self._received), self._body
        environ[IS_WANTED] = lambda: self.is_connected
        self._body.seek(0)
        with self._visit.as_current():
            return Response.from_app(self._server.app, environ)

    async def _send(self, response: Response) -> None:
        self._write_head(response)
        for part in response.iter_encoded():
            self.held = len(part)
            self._server.make_room()
            for start in range(0, len(part), CHUNK_BYTES):
                await self._connection.write(part[start : start + CHUNK_BYTES])
                self.heard = time.monotonic()
        self._connection.finish()

    def _write_head(self, response: Response, content: bytes | None = None) -> None:
        code, headers = response.status_code, httputil.HTTPHeaders(dict(response.headers))
        if code == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        if self._request.path not in (HEALTH_PATH, METRICS_PATH) or code == HTTPStatus.UNAUTHORIZED:
            self._server.monitor.record(self._visit, str(code), code >= 400)
        if self._server.finishing.is_set():
            headers["Connection"] = "close"  # Or a busy caller keeps the server from ending.
        start_line = httputil.ResponseStartLine("HTTP/1.1", code, HTTPStatus(code).phrase)
        self._connection.write_headers(start_line, headers, content)
