"""Metrics of the models: what is served, what waits, and what is found, which shows drift."""

from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from shelfsight.data.names import UNKNOWN
from shelfsight.serving.runtime.chain import Tensors
from shelfsight.serving.server.repository import Repository
from shelfsight.serving.turns import Turns

_COUNTS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500)
_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
_LABELS = ("model", "version")


class ModelMetrics(Collector):
    """A detection counts if it reaches the version's own threshold."""

    def __init__(self, registry: CollectorRegistry, repository: Repository, turns: Turns) -> None:
        self._repository, self._turns = repository, turns
        own: dict = {"labelnames": _LABELS, "namespace": "shelfsight", "registry": registry}
        self._detections = Counter("detections", "Detections.", **own)
        self._unknown = Counter("unknown_detections", "Those that match no product.", **own)
        self._counts = Histogram("image_detections", "Of one image.", buckets=_COUNTS, **own)
        self._scores = Histogram("detection_score", "Their scores.", buckets=_SCORES, **own)
        registry.register(self)

    def observe(self, model: str, version: int, outputs: Tensors) -> None:
        if not {"detection_scores", "detection_names", "score_threshold"} <= outputs.keys():
            return
        scores, labels = outputs["detection_scores"], (model, str(version))
        shown = (scores > 0) & (scores >= outputs["score_threshold"][:, None])
        self._detections.labels(*labels).inc(np.count_nonzero(shown))
        unknown = outputs["detection_names"][shown].tolist().count(UNKNOWN.encode())
        self._unknown.labels(*labels).inc(unknown)
        for histogram, values in ((self._counts, shown.sum(axis=1)), (self._scores, scores[shown])):
            observe = histogram.labels(*labels).observe
            for value in values.tolist():
                observe(value)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        versions = GaugeMetricFamily("shelfsight_model_version", "Served now.", labels=["model"])
        for name in self._repository.names():
            if served := self._repository.served(name):
                versions.add_metric([name], served.number)
        yield versions
        waiting, running = self._turns.counts()
        yield GaugeMetricFamily("shelfsight_queue_length", "Requests that wait.", waiting)
        yield GaugeMetricFamily("shelfsight_running_requests", "Those being worked on.", running)
