"""`shelfsight web`: the page, and the API that it and the mini program call."""

from collections.abc import Callable
from functools import cache, partial

from shelfsight.serving.client import ServerError, UnknownModel
from shelfsight.serving.connecting import connect
from shelfsight.serving.hosting import address, allow_many_connections, listen, stop_signal
from shelfsight.serving.http_server import HttpServer
from shelfsight.serving.web.app import TOO_LARGE, create_app
from shelfsight.serving.web.audience import Audience
from shelfsight.serving.web.pages import History
from shelfsight.storage.workdir import Workdir
from shelfsight.support.terminal import err, printable


def serve_web(
    server: str,
    name: str | None,
    workdir: Workdir,
    host: str,
    port: int,
    reports: str,
    history: Callable[[], History],
) -> None:
    """Serves until SIGTERM or Ctrl-C. The model server, and its first model, may come later."""
    client = cache(partial(connect, server, name, workdir))
    try:
        client()
    except (ServerError, UnknownModel) as error:
        err.print(printable(str(error)))
    allow_many_connections()
    with stop_signal() as wait_for_signal:
        listener = listen(host, port, "--port")
        audience = Audience(reports).on(listener.getsockname()[0])
        http = HttpServer(
            create_app(client, workdir, audience, history, client.cache_clear), listener, TOO_LARGE
        )
        err.print(f"Listening: web app on http://{address(host, http.port)}")
        wait_for_signal()
    http.finish()
