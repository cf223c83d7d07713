"""The trace that each request leaves: a line in the access log, and Prometheus metrics."""

import json
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime, timezone

from flask import Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)

HEALTH_PATH, METRICS_PATH = "/healthz", "/monitoring/prometheus/metrics"
LIST_MODELS = "ListModels"
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_WAITING_LINES = 10_000


@dataclass
class Visit:
    """One request. `call` and `model` become labels, so they never hold a caller's own text."""

    protocol: str
    peer: str
    target: str
    call: str = "other"
    model: str = ""
    version: int | None = None
    images: int = 0
    started: float = field(default_factory=time.monotonic)

    @contextmanager
    def as_current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Visit] = ContextVar("visit")


def note(**facts: str | int) -> None:
    """Adds to what is known of the request that this thread answers."""
    if visit := _current.get(None):
        vars(visit).update(facts)


class Monitor:
    """Make it before standard output is redirected: the access log goes there."""

    def __init__(self, access_log: bool = False) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ["protocol", "call", "model"]
        self._requests = Counter(
            "shelfsight_requests", "Requests.", [*labels, "status"], registry=registry
        )
        self._errors = Counter(
            "shelfsight_errors", "Requests that failed.", [*labels, "status"], registry=registry
        )
        self._seconds = Histogram(
            "shelfsight_request_seconds", "Latency.", labels, registry=registry, buckets=_SECONDS
        )
        self._log = _AccessLog() if access_log else None

    def record(self, visit: Visit, status: str, failed: bool) -> None:
        seconds = time.monotonic() - visit.started
        labels = visit.protocol, visit.call, visit.model
        self._requests.labels(*labels, status).inc()
        self._seconds.labels(*labels).observe(seconds)
        if failed and visit.call != LIST_MODELS:
            self._errors.labels(*labels, status).inc()
        if self._log:
            facts = {name: x for name, x in vars(visit).items() if x and name != "started"}
            now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
            self._log.add({"time": now, **facts, "status": status, "ms": round(1000 * seconds, 1)})

    def metrics(self) -> Response:
        return Response(generate_latest(self.registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    def close(self) -> None:
        if self._log:
            self._log.close()


class _AccessLog:
    """A thread writes it, so that a pipe which nobody reads loses lines and stops no request."""

    def __init__(self) -> None:
        self._entries: queue.Queue[dict | None] = queue.Queue(_WAITING_LINES)
        self._writer = threading.Thread(target=self._write, args=[os.dup(1)], daemon=True)
        self._writer.start()

    def add(self, entry: dict | None) -> None:
        with suppress(queue.Full):
            self._entries.put_nowait(entry)

    def close(self) -> None:
        self.add(None)
        self._writer.join(timeout=1)

    def _write(self, descriptor: int) -> None:
        for entry in iter(self._entries.get, None):
            with suppress(OSError):
                os.write(descriptor, f"{json.dumps(entry)}\n".encode())
