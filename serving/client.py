"""A client for `shelfsight serve` and for stock TF Serving. Imports no TensorFlow."""

import io
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc

from shelfsight.data.images import EncodedImage, ImageError, open_preview
from shelfsight.serving import wire, wire_pb2
from shelfsight.serving.access import KEY_VARIABLE, api_key
from shelfsight.serving.image_source import (
    ImageSource,
    as_model_input,
    decoding_turn,
    is_one_image,
    naming_the_damage,
    naming_the_image,
)
from shelfsight.serving.limits import MAX_UPLOAD_BYTES
from shelfsight.serving.prediction import Prediction, check_threshold, read_outputs
from shelfsight.serving.turns import POLL_SECONDS, CallerLeft, IsWanted, always
from shelfsight.support.errors import InputError, ShelfsightError

AUTHORITY_VARIABLE = "SHELFSIGHT_TLS_CA"  # A certificate to trust, in place of the public ones.
_SMALLER_SIDE = 4000


class ServerError(ShelfsightError):
    """The model server gave no usable answer."""


class ServerDown(ServerError):
    pass


class ServerBusy(ServerError):
    pass


class ServerTimeout(ServerError):
    pass


class UnknownModel(InputError):
    pass


class Client:
    """One model of one server. Threads may share it.

    `timeout` is in seconds per image. Without a `version`, the served one answers.
    """

    def __init__(
        self, server: str, name: str, timeout: float = 60.0, version: int | None = None
    ) -> None:
        self.server, self.name, self.timeout, self.version = server, name, timeout, version
        self._channel = _open_channel(server)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def detect(
        self,
        images: ImageSource | Iterable[ImageSource],
        threshold: float | None = None,
        *,
        is_wanted: IsWanted = always,
    ) -> list[Prediction]:
        """One prediction per image. `threshold` is the lowest score kept; default: the model's.

        Once `is_wanted()` is false, the server is told to stop and CallerLeft is raised.
        """
        check_threshold(threshold)
        sources: Any = [images] if is_one_image(images) else images
        return [self._detect(source, threshold, is_wanted) for source in sources]

    def _detect(
        self, source: ImageSource, threshold: float | None, is_wanted: IsWanted
    ) -> Prediction:
        with naming_the_image(source):
            image = _as_upload(source, is_wanted)
            with naming_the_damage(image, ImageError):
                response = self._ask(image.content, is_wanted)
        outputs = {name: x.string_val or x.float_val for name, x in response.outputs.items()}
        try:
            found = read_outputs(outputs, image.width, image.height, threshold)
        except (KeyError, IndexError):
            raise ServerError(f"{self.name} does not answer like a Shelfsight model.") from None
        version = response.model_spec.version.value
        return Prediction(image.width, image.height, self.name, version, *found, source)

    def _ask(self, content: bytes, is_wanted: IsWanted) -> Any:
        tensor = wire_pb2.Tensor(
            dtype=wire_pb2.DT_STRING, tensor_shape={"dim": [{"size": 1}]}, string_val=[content]
        )
        request = wire_pb2.PredictRequest(
            model_spec={"name": self.name}, inputs={"image_bytes": tensor}
        )
        if self.version is not None:
            request.model_spec.version.value = self.version
        try:
            return _predict(self._channel, request, self.timeout, is_wanted)
        except grpc.RpcError as error:
            raise _explain(error, self.server, self.name) from None


def served_names(server: str, timeout: float = 10.0) -> list[str]:
    """The server's models. Stock TF Serving names none."""
    with _open_channel(server) as channel:
        try:
            _predict(channel, wire_pb2.PredictRequest(), timeout)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise _explain(error, server, "") from None
            return _names_in(error)
    return []


def _open_channel(server: str) -> grpc.Channel:
    if not server or server.startswith(("http://", "https://")):
        raise InputError(
            f"The server is HOST:PORT, such as localhost:8500, or {wire.TLS_PREFIX}HOST:PORT, "
            f"not {server!r}."
        )
    options = {
        "grpc.enable_http_proxy": 0,  # Or $http_proxy gets the photos meant for localhost.
        "grpc.max_reconnect_backoff_ms": 1000,  # Or a server that is back is missed for minutes.
    }
    if not server.startswith(wire.TLS_PREFIX):
        return grpc.insecure_channel(server, list(options.items()))
    authority = os.environ.get(AUTHORITY_VARIABLE)
    trusted = grpc.ssl_channel_credentials(Path(authority).read_bytes() if authority else None)
    return grpc.secure_channel(server.removeprefix(wire.TLS_PREFIX), trusted, list(options.items()))


def _predict(
    channel: grpc.Channel, request: Any, timeout: float, is_wanted: IsWanted = always
) -> Any:
    method = channel.unary_unary(wire.PREDICT_METHOD)
    metadata = [("authorization", f"Bearer {key}")] if (key := api_key()) else None
    call = method.future(request.SerializeToString(), timeout=timeout, metadata=metadata)
    try:
        while is_wanted():
            with suppress(grpc.FutureTimeoutError):
                return wire_pb2.PredictResponse.FromString(call.result(POLL_SECONDS))
        raise CallerLeft
    finally:
        call.cancel()


def _as_upload(source: ImageSource, is_wanted: IsWanted) -> EncodedImage:
    """Boxes come back as fractions, so a smaller copy of a huge file does as well."""
    image = as_model_input(source, is_wanted)
    if len(image.content) <= MAX_UPLOAD_BYTES:
        return image
    with decoding_turn(image.content, is_wanted) as content:
        smaller = io.BytesIO()
        open_preview(content, _SMALLER_SIDE).image.save(smaller, "JPEG", quality=95)
        return EncodedImage(smaller.getvalue(), "jpeg", image.width, image.height)


def _names_in(error: grpc.RpcError) -> list[str]:
    return json.loads(dict(error.trailing_metadata() or ()).get(wire.MODELS_KEY, "[]"))


def _explain(error: grpc.RpcError, server: str, name: str) -> ShelfsightError:
    match error.code():
        case grpc.StatusCode.UNAUTHENTICATED:
            problem = "is not its key" if api_key() else "is not set"
            return ServerError(f"The server at {server} needs a key, and {KEY_VARIABLE} {problem}.")
        case grpc.StatusCode.UNAVAILABLE if re.search(
            "handshake|in peer cert", error.details(), re.I
        ):
            return ServerDown(
                f"TLS with {server} failed. Its certificate must name that host, and be signed by "
                f"a public authority or by the one in {AUTHORITY_VARIABLE}. {error.details()}"
            )
        case grpc.StatusCode.UNAVAILABLE if "queue" not in error.details():
            return ServerDown(
                f"No model server answers at {server}. Start one with `shelfsight serve`, "
                f"or set --server to its gRPC port, as {wire.TLS_PREFIX}HOST:PORT if it has TLS."
            )
        # TF Serving reports a full batching queue as UNAVAILABLE.
        case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.RESOURCE_EXHAUSTED:
            return ServerBusy(f"The model server at {server} refused: {error.details()}")
        case grpc.StatusCode.CANCELLED:
            return ServerBusy(f"The model server at {server} dropped the request. Try again later.")
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return ServerTimeout(f"The model server at {server} did not answer in time.")
        case grpc.StatusCode.NOT_FOUND if name in _names_in(error):
            return UnknownModel(f"{name} at {server}: {error.details()}")
        case grpc.StatusCode.NOT_FOUND:
            names = _names_in(error)
            known = f" It has: {', '.join(names)}." if names else ""
            return UnknownModel(f"The server at {server} has no model named {name!r}.{known}")
        case grpc.StatusCode.INVALID_ARGUMENT if name:
            return ImageError(f"was refused by the model: {error.details()}")
    return ServerError(f"The server at {server} answered {error.code().name}: {error.details()}")
