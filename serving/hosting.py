"""What both servers need of their process: a port, and the signal to stop."""

import resource
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shelfsight.support.errors import InputError

OPEN_FILES = 10_240  # The most that macOS grants.


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int, port_option: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # An empty host would mean every interface, and comes from an unset shell variable.
        if not host:
            raise OSError(0, "The host is empty")
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"Can't listen on {address(host, port)}: {reason}. Set another {port_option} or --host."
        ) from error


@contextmanager
def stop_signal() -> Iterator[Callable[[], None]]:
    """Gives a function that waits for SIGTERM or Ctrl-C. A second signal ends the process."""
    signals = (signal.SIGTERM, signal.SIGINT)
    received: list[int] = []

    def wait() -> None:
        while not received:
            time.sleep(0.05)

    for number in signals:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield wait
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)


def allow_many_connections() -> None:
    """A shell's limit of open files, 256 or 1,024, is soon used up by idle connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
