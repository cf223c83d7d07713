"""One loaded version of a model."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from shelfsight.data.images import ImageError
from shelfsight.serving.runtime import lite_encoder
from shelfsight.serving.runtime.chain import OF_A_PHOTO, Chain, Stage, Tensors, joined
from shelfsight.serving.runtime.lite_chain import lite_chain
from shelfsight.serving.runtime.lite_network import LiteNetwork, busy
from shelfsight.serving.runtime.photo import Photo
from shelfsight.serving.runtime.warmup import warmup_images
from shelfsight.serving.turns import IsWanted, always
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
    ModelVersion,
)
from shelfsight.support.errors import ShelfsightError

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
            version = ModelVersion(path)
            self.recognizer, self.chain = RecognizerFacts.of(version), self._chain(version)
            has_lite_network = version.lite_network_file.exists() and not self.has_gpu
            self._in_stages = (
                self.chain.encoder if self.recognizer else has_lite_network or self.is_tiled
            )
            # The first run is slow, and it is the one that shows whether the version works.
            for signature_name, images in warmup_images(version):
                self.run(images, signature_name)

    def _chain(self, version: ModelVersion) -> Chain:
        """LiteRT runs what it can, unless there is a GPU."""
        stages: dict[str, Stage] = {
            name: partial(self._stage, name) for name in STAGES if name in self._definitions
        }
        if self.has_gpu:
            return Chain(stages, None, _TILES_AT_ONCE)
        if lite := lite_chain(version):
            for name, stage in lite.stages.items():
                stages[name] = (
                    partial(_either, stage, stages[name]) if name in OF_A_PHOTO else stage
                )
            return Chain(stages, lite.encoder)
        if version.lite_network_file.exists():
            stages[NETWORK] = LiteNetwork(version.lite_network_file.read_bytes()).run
        encoder = lite_encoder.shared(version.lite_encoder_file) if NAME in stages else None
        return Chain(stages, encoder, _TILES_AT_ONCE)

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
        is_embedding = signature_name == EMBED_SIGNATURE
        answer = self.chain.embed if is_embedding else self.chain.detect
        with busy():
            if self._in_stages and images and (is_embedding or signature_name == DEFAULT_SIGNATURE):
                return joined([answer(Photo(content), is_wanted) for content in images])
            if (
                self.chain.encoder
                and not images
                and (is_embedding or CROP not in self._definitions)
            ):
                # The whole signature would unpack the encoder's weights for nothing.
                features = np.empty((0, self.chain.encoder.width), np.float32)
                return self.call(PROJECT if is_embedding else NAME, {"features": features})
            # NumPy's own strings lose final zeros.
            return self.call(signature_name, {input_name: np.array(images, object)})

    def candidates(self, content: bytes) -> Tensors:
        """One photo's, as a batch of one."""
        return self.chain.candidates(Photo(content))

    def _stage(self, name: str, photo: Photo | None = None, /, **inputs: np.ndarray) -> Tensors:
        if photo and name == CROP:
            inputs["content"] = np.array(photo.source, object)
        elif photo:
            inputs["image_bytes"] = np.array([photo.source], object)
        return self.call(name, inputs)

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


def _either(in_pillow: Stage, in_tensorflow: Stage, photo: Photo, **inputs: np.ndarray) -> Tensors:
    """TensorFlow judges other formats and damaged files, as it does in TF Serving."""
    if isinstance(photo.source, bytes) and photo.source.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        with suppress(ImageError):
            return in_pillow(photo, **inputs)
    return in_tensorflow(photo, **inputs)


@contextmanager
def _as_model_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        # The session wraps the op's own error in one with a stack trace and this machine's paths.
        cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
        message = re.sub(r"\{\{.*?\}\}", "", cause.message.partition("\n\t [[")[0]).strip()
        raise ModelError(message, error.error_code) from None
