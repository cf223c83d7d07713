"""`shelfsight serve`: TF Serving's protocol over the models of a work folder."""

import faulthandler
import io
import os
import sys
from contextlib import redirect_stderr

from shelfsight.serving.hosting import HttpServer, address, listen, stop_signal
from shelfsight.serving.limits import MAX_OPEN_REQUESTS, MEGABYTE
from shelfsight.serving.server.admission import Admission
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.terminal import err

THREADS = MAX_OPEN_REQUESTS + 8  # The spare ones refuse overload and answer status calls.


def serve_models(workdir: Workdir, host: str, port: int, rest_port: int) -> None:
    """Serves until SIGTERM or Ctrl-C, then finishes the open requests."""
    workdir.check_format()
    if not workdir.models.is_dir():
        raise InputError(f"{workdir.root} holds no model. Train one, or set --workdir.")
    # Fail before the slow part. The ports open for good only when there is something to answer.
    with listen(host, port, "--port"), listen(host, rest_port, "--rest-port"):
        pass

    _silence_native_logs()
    with redirect_stderr(io.StringIO()):
        from shelfsight.serving.server.grpc_api import GrpcServer
        from shelfsight.serving.server.repository import Repository
        from shelfsight.serving.server.rest_api import create_rest_app
        from shelfsight.serving.server.service import Service

    admission = Admission()
    repository = Repository(workdir, admission)
    repository.refresh()
    service = Service(repository, admission)
    with stop_signal() as wait_for_signal:
        listener = listen(host, rest_port, "--rest-port")
        rest = HttpServer(create_rest_app(service), listener, THREADS, in_memory=4 * MEGABYTE)
        grpc = GrpcServer(service, host, port, THREADS)
        repository.watch(lambda: grpc.set_healthy(bool(repository.names())))
        if not repository.names():
            err.print("No model is loaded yet. Waiting for a push.")
        err.print(
            f"Listening: gRPC on {address(host, grpc.port)}, "
            f"REST on http://{address(host, rest.port)}"
        )
        wait_for_signal()
    err.print("Finishing open requests.")
    grpc_finished = grpc.stop()
    rest.finish()
    grpc_finished.wait()
    repository.stop_watching()


def _silence_native_logs() -> None:
    """TensorFlow's C++ writes to descriptor 2 at any log level. Python's errors still show."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    faulthandler.enable()
