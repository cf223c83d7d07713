"""One loaded version of a model."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from shelfsight.data.images import ImageError, open_squeezed
from shelfsight.serving.runtime import lite_encoder
from shelfsight.serving.runtime.lite_detector import LiteDetector
from shelfsight.serving.runtime.lite_network import LiteNetwork, busy
from shelfsight.serving.runtime.warmup import warmup_images
from shelfsight.serving.turns import CallerLeft, IsWanted, always
from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.storage.paths import plain_path
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import (
    CROP,
    DECODE,
    DEFAULT_SIGNATURE,
    EMBED_SIGNATURE,
    NAME,
    NETWORK,
    PICTURE,
    PLACE,
    PROJECT,
    STAGES,
    SUPPRESS,
    ModelVersion,
)
from shelfsight.support.errors import ShelfsightError

Tensors = dict[str, np.ndarray]

# Placing ops that no request runs, and the optimizer's second pass, only make loading slower.
SESSION_CONFIG = tf.compat.v1.ConfigProto(
    graph_options={
        "place_pruned_graph": True,
        "rewrite_options": {"meta_optimizer_iterations": "ONE"},
    }
)
# The stages around the network are hundreds of tiny ops, which a thread pool only delays.
IN_THIS_THREAD = tf.compat.v1.RunOptions(inter_op_thread_pool=-1)

_TILES_AT_ONCE = 8

tf.get_logger().setLevel("ERROR")


class ModelError(ShelfsightError):
    """A version can't be loaded, or refuses its input."""

    def __init__(self, message: str, code: int = tf.errors.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code  # One of `tf.errors`.


class LoadedModel:
    """Runs in a session of its own, as in TF Serving, which frees all when it is dropped."""

    def __init__(self, folder: Path) -> None:
        self.cache: EmbeddingCache | None = None  # For those who ask about the same photos again.
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=SESSION_CONFIG)
        self.has_gpu = bool(tf.config.list_physical_devices("GPU"))
        with busy(), plain_path(folder) as path, self._session.graph.as_default():
            with _as_model_error():
                meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
            self._definitions = {
                name: SignatureDef.FromString(signature.SerializeToString())  # Frees the rest.
                for name, signature in meta_graph.signature_def.items()
            }
            self.signatures = {n: s for n, s in self._definitions.items() if n not in STAGES}
            self.signature(DEFAULT_SIGNATURE)
            version, self.lite_network = ModelVersion(path), None
            if version.lite_network_file.exists() and not self.has_gpu:  # A GPU is the faster.
                self.lite_network = LiteNetwork(version.lite_network_file.read_bytes())
            is_lite = self.lite_network and version.lite_suppression_file.exists()
            self._lite = LiteDetector(version, self.lite_network) if is_lite else None
            self.recognizer, self.encoder = RecognizerFacts.of(version), None
            if self.recognizer and not self.has_gpu:
                self.encoder = lite_encoder.shared(version.lite_encoder_file)
            # The first run is slow, and it is the one that shows whether the version works.
            for signature_name, images in warmup_images(version):
                self.run(images, signature_name)

    @property
    def input_size(self) -> int | None:
        """The side that images are resized to, if the version has stages."""
        for stage, output in ((DECODE, "pixels"), (PICTURE, "crops")):
            if stage in self._definitions:
                return self._definitions[stage].outputs[output].tensor_shape.dim[1].size
        return None

    @property
    def is_tiled(self) -> bool:
        return PLACE in self._definitions

    def signature(self, name: str) -> SignatureDef:
        if name not in self.signatures:
            known = ", ".join(sorted(key for key in self.signatures if not key.startswith("__")))
            message = f"The model has no signature {name!r}. It has: {known}."
            raise ModelError(message, tf.errors.FAILED_PRECONDITION)
        return self.signatures[name]

    def detect(self, content: bytes) -> Tensors:
        """One image's rows of the outputs."""
        return {name: values[0] for name, values in self.run([content]).items()}

    def embed(self, images: Sequence[bytes]) -> np.ndarray:
        return self.run(images, EMBED_SIGNATURE)["embeddings"]

    def run(
        self,
        images: Sequence[bytes],
        signature_name: str = DEFAULT_SIGNATURE,
        is_wanted: IsWanted = always,
    ) -> Tensors:
        """A signature's outputs for encoded images. Memory grows with their number."""
        [input_name] = self.signature(signature_name).inputs
        inputs = {input_name: np.array(images, object)}  # NumPy's own strings lose final zeros.
        with busy():
            if self.encoder and (
                signature_name == EMBED_SIGNATURE or CROP not in self._definitions
            ):
                features = self._features(self.call(PICTURE, inputs)["crops"], is_wanted)
                return self.call(PROJECT if signature_name == EMBED_SIGNATURE else NAME, features)
            in_stages = self.encoder if self.recognizer else self.lite_network or self.is_tiled
            if signature_name == DEFAULT_SIGNATURE and in_stages and images:
                return _joined([self._detect(content, is_wanted) for content in images])
            return self.call(signature_name, inputs)

    def candidates(self, content: bytes, is_wanted: IsWanted = always) -> Tensors:
        """One photo's, as a batch of one."""
        decoded = self.call(DECODE, {"image_bytes": np.array([content], object)})
        if not self.is_tiled:
            return self._network(decoded["pixels"])
        placed = []
        for start in range(0, len(decoded["pixels"]), _TILES_AT_ONCE):
            if not is_wanted():
                raise CallerLeft
            tiles = {name: x[start : start + _TILES_AT_ONCE] for name, x in decoded.items()}
            placed.append(self.call(PLACE, self._network(tiles.pop("pixels")) | tiles))
        return {name: x.reshape(1, -1, x.shape[-1]) for name, x in _joined(placed).items()}

    def _network(self, pixels: np.ndarray) -> Tensors:
        if self.lite_network:
            return self.lite_network.run(pixels)
        return self.call(NETWORK, {"pixels": pixels})

    def _detect(self, content: bytes, is_wanted: IsWanted) -> Tensors:
        if self._lite and content.startswith((b"\xff\xd8\xff", b"\x89PNG")):
            with suppress(ImageError):  # TensorFlow judges such a file, as it does in TF Serving.
                return self._lite.detect(open_squeezed(content, self._lite.side).image)
        candidates = self.candidates(content, is_wanted)
        if not self.recognizer:
            return self.call(SUPPRESS, candidates)
        objects = self.call(CROP, {"content": np.array(content, object), **candidates})
        features = self._features(objects.pop("crops"), is_wanted)
        return self.call(NAME, objects | features)

    def _features(self, crops: np.ndarray, is_wanted: IsWanted) -> Tensors:
        assert self.encoder, "Without one, TensorFlow runs the whole signature."
        rows = np.empty((len(crops), self.encoder.width), np.float32)
        for index, crop in enumerate(crops):
            if not is_wanted():  # A full shelf takes many seconds.
                raise CallerLeft
            encode = partial(self.encoder.features, crop)
            rows[index] = (
                self.cache.get(sha256(crop).hexdigest(), encode) if self.cache else encode()
            )
        return {"features": rows}

    def call(self, name: str, inputs: Tensors) -> Tensors:
        """Runs a signature or a stage in TensorFlow."""
        definition = self._definitions[name]
        with _as_model_error():
            return self._session.run(
                {key: tensor.name for key, tensor in definition.outputs.items()},
                {definition.inputs[key].name: values for key, values in inputs.items()},
                IN_THIS_THREAD if name in STAGES and name != NETWORK else None,
            )


def load_version(folder: Path) -> LoadedModel:
    try:
        return LoadedModel(folder)
    except Exception as error:  # A damaged file can fail in TensorFlow, protobuf or the system.
        raise ShelfsightError(f"{folder} can't be loaded: {error}") from error


def _joined(batches: list[Tensors]) -> Tensors:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


@contextmanager
def _as_model_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        # The session wraps the op's own error in one with a stack trace and this machine's paths.
        cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
        message = re.sub(r"\{\{.*?\}\}", "", cause.message.partition("\n\t [[")[0]).strip()
        raise ModelError(message, error.error_code) from None
