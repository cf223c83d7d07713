"""A detector of whole photos, from pixels to outputs in LiteRT. It imports no TensorFlow."""

import threading

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from shelfsight.serving.runtime.lite_network import LiteNetwork
from shelfsight.storage.version import ModelVersion


class LiteDetector:
    def __init__(self, version: ModelVersion, network: LiteNetwork | None = None) -> None:
        self.side: int = version.settings()["input_size"]
        self._network = network or LiteNetwork(version.lite_network_file.read_bytes())
        self._names = np.array([name.encode() for name in ("", *version.classes())], object)
        self._threshold = np.array([version.threshold_file.read_text()], np.float32)
        self._suppression = Interpreter(model_content=version.lite_suppression_file.read_bytes())
        self._suppression.allocate_tensors()
        self._inputs = [one["index"] for one in self._suppression.get_input_details()]
        self._output = self._suppression.get_output_details()[0]["index"]
        self._lock = threading.Lock()

    def detect(self, square: Image.Image) -> dict[str, np.ndarray]:
        """The outputs of `serving_default`, as a batch of one."""
        found = self._network.run(np.asarray(square)[None])
        given = found["boxes"], found["scores"], self._threshold
        with self._lock:
            for index, values in zip(self._inputs, given, strict=True):
                self._suppression.set_tensor(index, values)
            self._suppression.invoke()
            rows = self._suppression.get_tensor(self._output)[None]
        labels = rows[..., 5].astype(np.int32)
        return {
            "detection_boxes": rows[..., :4],
            "detection_scores": rows[..., 4],
            "detection_classes": labels,
            "detection_names": self._names[labels],
            "num_detections": np.count_nonzero(labels, axis=1).astype(np.int32),
            "score_threshold": self._threshold,
        }
