"""An error that both protocols can report."""

from grpc import StatusCode

from shelfsight.serving.admission import Overloaded
from shelfsight.serving.runtime.session import ModelError
from shelfsight.serving.turns import CallerLeft

_BY_NUMBER = {code.value[0]: code for code in StatusCode}


class Refusal(Exception):
    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


EXPECTED_ERRORS = (Refusal, ModelError, Overloaded, CallerLeft)


def invalid(message: str) -> Refusal:
    return Refusal(StatusCode.INVALID_ARGUMENT, message)


def not_found(message: str) -> Refusal:
    return Refusal(StatusCode.NOT_FOUND, message)


def status_code(error: Exception) -> StatusCode:
    match error:
        case Refusal():
            return error.code
        case ModelError():
            return _BY_NUMBER[error.code]  # TensorFlow's error numbers are those of gRPC.
        case Overloaded():
            return StatusCode.RESOURCE_EXHAUSTED
        case CallerLeft():
            return StatusCode.CANCELLED
    return StatusCode.UNKNOWN
