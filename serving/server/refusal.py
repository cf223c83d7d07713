"""An error that both protocols can report."""

from grpc import StatusCode

_BY_NUMBER = {code.value[0]: code for code in StatusCode}


class Refusal(Exception):
    def __init__(self, code: StatusCode | int, message: str) -> None:
        """TensorFlow's error numbers are those of gRPC."""
        super().__init__(message)
        self.code = code if isinstance(code, StatusCode) else _BY_NUMBER[code]


def invalid(message: str) -> Refusal:
    return Refusal(StatusCode.INVALID_ARGUMENT, message)


def not_found(message: str) -> Refusal:
    return Refusal(StatusCode.NOT_FOUND, message)
