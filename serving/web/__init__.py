"""`shelfsight web`: the page, and the API that it and the mini program call."""

from functools import cache, partial

from shelfsight.serving.client import ServerError
from shelfsight.serving.connecting import connect
from shelfsight.serving.hosting import HttpServer, address, listen, stop_signal
from shelfsight.serving.web.app import create_app
from shelfsight.storage.workdir import Workdir
from shelfsight.support.terminal import err, printable

THREADS = 8


def serve_web(server: str, name: str | None, workdir: Workdir, host: str, port: int) -> None:
    """Serves until SIGTERM or Ctrl-C. The model server may come up later."""
    client = cache(partial(connect, server, name, workdir))
    try:
        client()
    except ServerError as error:
        err.print(printable(str(error)))
    with stop_signal() as wait_for_signal:
        app, listener = create_app(client, workdir), listen(host, port, "--port")
        http = HttpServer(app, listener, THREADS, in_memory=app.config["MAX_CONTENT_LENGTH"])
        err.print(f"Listening: web app on http://{address(host, http.port)}")
        wait_for_signal()
    http.finish()
