"""`shelfsight web`: the page, and the API that it and the mini program call."""

from collections.abc import Callable
from contextlib import closing
from functools import cache, partial

from shelfsight.serving.access import Access
from shelfsight.serving.client import ServerError, UnknownModel
from shelfsight.serving.connecting import connect
from shelfsight.serving.hosting import address, allow_many_connections, listen, stop_signal
from shelfsight.serving.http_server import HttpServer
from shelfsight.serving.monitor import Monitor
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
    access: Access,
    access_log: bool,
) -> None:
    """Serves until SIGTERM or Ctrl-C. The model server, and its first model, may come later."""
    client = cache(partial(connect, server, name, workdir))
    try:
        client()
    except (ServerError, UnknownModel) as error:
        err.print(printable(str(error)))
    allow_many_connections()
    with closing(Monitor(access_log)) as monitor:
        with stop_signal() as wait_for_signal:
            listener = listen(host, port, "--port")
            access.warn_if_open(listener.getsockname()[0])
            audience = Audience(reports).on(listener.getsockname()[0])
            app = create_app(
                client, workdir, audience, access, monitor, history, client.cache_clear
            )
            http = HttpServer(app, listener, TOO_LARGE, access, monitor)
            err.print(f"Listening: web app on {access.scheme}://{address(host, http.port)}")
            wait_for_signal()
        http.finish()
