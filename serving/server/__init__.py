"""`shelfsight serve`: TF Serving's protocol over the models of a work folder."""

import logging
import os
from contextlib import closing

from shelfsight.serving.access import Access
from shelfsight.serving.hosting import address, allow_many_connections, listen, stop_signal
from shelfsight.serving.http_server import HttpServer
from shelfsight.serving.limits import RUNNING_AT_ONCE
from shelfsight.serving.monitor import Monitor
from shelfsight.serving.turns import Turns
from shelfsight.serving.wire import TLS_PREFIX
from shelfsight.storage.publishing import followed
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log
from shelfsight.support.terminal import err

TENSORFLOW_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",  # Only crashes. Or each bad image adds a line to the log.
    # oneDNN's own pool never gives memory back, and needs twice as much for a large image.
    "TF_ONEDNN_USE_SYSTEM_ALLOCATOR": "1",
}


def serve_models(
    workdir: Workdir, host: str, port: int, rest_port: int, access: Access, access_log: bool
) -> None:
    """Serves until SIGTERM or Ctrl-C, then finishes the open requests."""
    workdir.check_format()
    if not workdir.models.is_dir():
        raise InputError(f"{workdir.root} holds no model. Train one, or set --workdir.")
    # Fail before the slow part. The ports open for good only when there is something to answer.
    with listen(host, port, "--port"), listen(host, rest_port, "--rest-port") as listener:
        access.warn_if_open(listener.getsockname()[0])
    allow_many_connections()
    for name, value in TENSORFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    with closing(Monitor(access_log)) as monitor, command_log("serve"), followed(workdir) as local:
        _serve(local, host, port, rest_port, access, monitor)


def _serve(
    workdir: Workdir, host: str, port: int, rest_port: int, access: Access, monitor: Monitor
) -> None:
    from shelfsight.serving.server.grpc_api import GrpcServer
    from shelfsight.serving.server.repository import Repository
    from shelfsight.serving.server.rest_api import TOO_LARGE, create_rest_app
    from shelfsight.serving.server.service import Service

    for name in ("shelfsight", "grpc"):  # They log the traceback of a request that met a bug.
        logging.getLogger(name).addHandler(logging.StreamHandler(err.file))
    turns = Turns(RUNNING_AT_ONCE)
    repository = Repository(workdir, turns)
    repository.refresh()
    service = Service(repository, turns, monitor)
    with stop_signal() as wait_for_signal:
        listener = listen(host, rest_port, "--rest-port")
        rest = HttpServer(
            create_rest_app(service, access, monitor), listener, TOO_LARGE, access, monitor
        )
        grpc = GrpcServer(service, host, port, access, monitor)
        repository.watch(lambda: grpc.set_healthy(bool(repository.names())))
        if not repository.names():
            err.print("No model is loaded yet. Waiting for a push.")
        prefix = TLS_PREFIX if access.certificate else ""
        err.print(
            f"Listening: gRPC on {prefix}{address(host, grpc.port)}, "
            f"REST on {access.scheme}://{address(host, rest.port)}"
        )
        wait_for_signal()
    err.print("Finishing open requests.")
    grpc_finished = grpc.stop()
    rest.finish()
    grpc_finished.wait()
    repository.stop_watching()
