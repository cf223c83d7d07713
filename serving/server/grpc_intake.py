"""Bounds the memory of gRPC messages that are still arriving, or not yet parsed.

gRPC shows a message only when it is whole, but it lets little arrive until the message is asked
for. So each method is handled as a stream, which is the same on the wire and can wait to ask.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import islice
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from shelfsight.serving.limits import MAX_IMAGES_PER_REQUEST, MAX_REQUEST_BYTES
from shelfsight.serving.memory import note_freed
from shelfsight.serving.turns import POLL_SECONDS

RECEIVING_AT_ONCE = 2
UPLOAD_SECONDS = 60
CROWDED_UPLOAD_SECONDS = 3  # While another call waits for the place.

# A field of one or two bytes takes tens of bytes once it is parsed.
MAX_FIELDS = 4 * MAX_IMAGES_PER_REQUEST
MAX_BYTES_BESIDE_IMAGES = 64 * 1024
PATH_TO_IMAGES = (2, 2, 8)  # The numbers of PredictRequest.inputs, its value, and string_val.
VARINT, LENGTH_DELIMITED = 0, 2


class Intake(grpc.ServerInterceptor):
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[grpc.ServicerContext] = []
        self._receiving: dict[grpc.ServicerContext, float] = {}  # Since when, oldest first.
        threading.Thread(target=self._cancel_stalled, daemon=True).start()

    def intercept_service(self, continuation: Callable, details: grpc.HandlerCallDetails) -> Any:
        if not (handler := continuation(details)):
            return None
        method = handler.unary_unary or handler.unary_stream

        @wraps(method)
        def receive(messages: Iterator[bytes], context: Any, *more: Any) -> Any:
            with self._place(context):
                request = _parse(_first(messages), handler.request_deserializer, context)
            return method(request, context, *more)

        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(receive, None, handler.response_serializer)
        return grpc.stream_unary_rpc_method_handler(receive, None, handler.response_serializer)

    @contextmanager
    def _place(self, context: grpc.ServicerContext) -> Iterator[None]:
        """The newest call goes first, so that none waits behind a crowd of stalled ones."""
        with self._changed:
            self._waiting.append(context)
            while context.is_active() and (
                len(self._receiving) >= RECEIVING_AT_ONCE or self._waiting[-1] is not context
            ):
                self._changed.wait(POLL_SECONDS)
            self._waiting.remove(context)
            self._receiving[context] = time.monotonic()
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                del self._receiving[context]
                self._changed.notify_all()

    def _cancel_stalled(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._changed:
                for rank, (context, since) in enumerate(self._receiving.items()):
                    allowed = (
                        CROWDED_UPLOAD_SECONDS if rank < len(self._waiting) else UPLOAD_SECONDS
                    )
                    if time.monotonic() - since > allowed:
                        context.cancel()


def _first(messages: Iterator[bytes]) -> bytes:
    size = MAX_REQUEST_BYTES  # Of a cancelled call, gRPC does not say how much had arrived.
    try:
        message = next(messages, b"")
        size = len(message)
        return message
    finally:
        note_freed(size)


def _parse(message: bytes, deserialize: Callable[[bytes], Any], context: Any) -> Any:
    if len(message) > MAX_BYTES_BESIDE_IMAGES and not _is_mostly_images(message):
        context.abort(
            grpc.StatusCode.INVALID_ARGUMENT,
            f"A request takes {MAX_IMAGES_PER_REQUEST} images at most, as JPEG or PNG files in the "
            "string_val of a DT_STRING tensor. This one holds too many other values.",
        )
    try:
        return deserialize(message)
    except DecodeError:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The request is no message of this method.")


def _is_mostly_images(message: bytes) -> bool:
    try:
        sizes = list(islice(_image_sizes(memoryview(message), PATH_TO_IMAGES), MAX_FIELDS))
    except DecodeError:
        return False
    return len(message) - sum(sizes) <= MAX_BYTES_BESIDE_IMAGES


def _image_sizes(rest: memoryview, path: tuple[int, ...]) -> Iterator[int]:
    """For each field, the size of the image that it is, or 0."""
    while rest:
        tag, rest = _varint(rest)
        size, rest = _varint(rest)
        number, kind = divmod(tag, 8)
        if kind not in (VARINT, LENGTH_DELIMITED):
            raise DecodeError
        size *= kind == LENGTH_DELIMITED
        content, rest = rest[:size], rest[size:]
        yield len(content) if path == (number,) else 0
        if number == path[0] and path[1:]:
            yield from _image_sizes(content, path[1:])


def _varint(data: memoryview) -> tuple[int, memoryview]:
    value = 0
    for index, byte in enumerate(data[:10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, data[index + 1 :]
    raise DecodeError
