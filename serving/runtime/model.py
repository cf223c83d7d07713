"""One loaded version of a model."""

from collections.abc import Sequence
from contextlib import suppress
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
from shelfsight.serving.runtime.session import ModelError, Session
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

_TILES_AT_ONCE = 8


class LoadedModel:
    def __init__(self, folder: Path) -> None:
        self.has_gpu = bool(tf.config.list_physical_devices("GPU"))
        with busy(), plain_path(folder) as path:
            session = Session(path)
            self.call, self._definitions = session.call, session.definitions
            self.signatures = {n: s for n, s in self._definitions.items() if n not in STAGES}
            self.signature(DEFAULT_SIGNATURE)
            version = ModelVersion(path)
            self.recognizer = RecognizerFacts.of(version)
            self.chain = _chain(version, session, self.has_gpu)
            has_lite_network = version.lite_network_file.exists() and not self.has_gpu
            self._in_stages = (
                self.chain.encoder if self.recognizer else has_lite_network or self.is_tiled
            )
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


def load_version(folder: Path) -> LoadedModel:
    try:
        return LoadedModel(folder)
    except Exception as error:  # A damaged file can fail in TensorFlow, protobuf or the system.
        raise ShelfsightError(f"{folder} can't be loaded: {error}") from error


def _chain(version: ModelVersion, session: Session, has_gpu: bool) -> Chain:
    """LiteRT runs what it can, unless there is a GPU."""
    stages: dict[str, Stage] = {
        name: partial(session.stage, name) for name in STAGES if name in session.definitions
    }
    if has_gpu:
        return Chain(stages, None, _TILES_AT_ONCE)
    if lite := lite_chain(version):
        for name, stage in lite.stages.items():
            stages[name] = partial(_either, stage, stages[name]) if name in OF_A_PHOTO else stage
        return Chain(stages, lite.encoder)
    if version.lite_network_file.exists():
        stages[NETWORK] = LiteNetwork(version.lite_network_file.read_bytes()).run
    encoder = lite_encoder.shared(version.lite_encoder_file) if NAME in stages else None
    return Chain(stages, encoder, _TILES_AT_ONCE)


def _either(in_pillow: Stage, in_tensorflow: Stage, photo: Photo, **inputs: np.ndarray) -> Tensors:
    """TensorFlow judges other formats and damaged files, as it does in TF Serving."""
    if isinstance(photo.source, bytes) and photo.source.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        with suppress(ImageError):
            return in_pillow(photo, **inputs)
    return in_tensorflow(photo, **inputs)
