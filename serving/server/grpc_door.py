"""Every gRPC call but a health check shows its key here, and is recorded."""

from collections.abc import Callable, Iterator
from typing import Any

import grpc

from shelfsight.serving.access import NEEDS_KEY, Access
from shelfsight.serving.monitor import Monitor, Visit


class Door(grpc.ServerInterceptor):
    """It stands before the Intake, so the message of a caller with no key is never read."""

    def __init__(self, access: Access, monitor: Monitor) -> None:
        self._access, self._monitor = access, monitor

    def intercept_service(self, continuation: Callable, details: grpc.HandlerCallDetails) -> Any:
        handler = continuation(details)
        if not handler or details.method.startswith("/grpc.health."):
            return handler
        call = details.method.rpartition("/")[2]

        def answer(messages: Iterator[bytes], context: Any) -> Any:
            visit = Visit("grpc", context.peer().partition(":")[2], details.method, call)
            status = grpc.StatusCode.UNKNOWN
            try:
                if not self._access.admits(dict(details.invocation_metadata)):
                    context.abort(grpc.StatusCode.UNAUTHENTICATED, NEEDS_KEY)
                with visit.as_current():
                    response = handler.stream_unary(messages, context)
                status = grpc.StatusCode.OK
                return response
            finally:
                status = context.code() or (
                    status if context.is_active() else grpc.StatusCode.CANCELLED
                )
                self._monitor.record(visit, status.name, status != grpc.StatusCode.OK)

        return grpc.stream_unary_rpc_method_handler(answer, None, handler.response_serializer)
