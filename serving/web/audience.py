"""Who may open the reports, which show photos of the eval split."""

import ipaddress
import re
from enum import Enum

from flask import Request

LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PROXY_HEADER = re.compile(r"forwarded|via$|-(real|client|connecting)-ip$", re.IGNORECASE)


class Audience(Enum):
    LOCAL = "local"
    EVERYONE = "everyone"
    NOBODY = "nobody"

    def on(self, listening_address: str) -> "Audience":
        """Off loopback a local caller can't be told from one whom a container's port forwards."""
        is_open = not ipaddress.ip_address(listening_address).is_loopback
        return Audience.NOBODY if self == Audience.LOCAL and is_open else self

    def includes(self, request: Request) -> bool:
        return self == Audience.EVERYONE or (self == Audience.LOCAL and _is_direct(request))


def _is_direct(request: Request) -> bool:
    """A proxy on this machine also calls from loopback, and so does a page whose DNS name was
    pointed here. Both keep their own Host, or leave other traces."""
    return (
        bool(LOOPBACK_HOST.fullmatch(request.headers.get("Host", "")))
        and not any(PROXY_HEADER.search(name) for name, _ in request.headers)
        and request.environ["SERVER_PROTOCOL"] != "HTTP/1.0"  # All that a bare nginx changes.
    )
