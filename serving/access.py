"""Who may ask: the API key, and TLS."""

import hmac
import ipaddress
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from werkzeug.datastructures import Headers
from werkzeug.http import parse_cookie

from shelfsight.support.errors import InputError
from shelfsight.support.terminal import err

KEY_VARIABLE = "SHELFSIGHT_API_KEY"
COOKIE = "shelfsight"
NEEDS_KEY = "This server needs its API key, as the header `Authorization: Bearer KEY`."


def api_key() -> str:
    """Empty if there is none. A key that was made with `echo` ends in a line break."""
    given = os.environ.get(KEY_VARIABLE, "")
    if given and not re.fullmatch(r"[!-~]+", given.strip()):
        raise InputError(f"{KEY_VARIABLE} must be ASCII letters, digits and signs, with no space.")
    return given.strip()


@dataclass(frozen=True, repr=False)
class Access:
    """With no key, everyone is admitted."""

    key: str = ""
    certificate: Path | None = None
    private_key: Path | None = None

    @classmethod
    def from_options(cls, certificate: Path | None, private_key: Path | None) -> "Access":
        if bool(certificate) != bool(private_key):
            raise InputError("--tls-cert and --tls-key go together.")
        access = cls(api_key(), certificate, private_key)
        access.ssl_context()
        return access

    @property
    def scheme(self) -> str:
        return "https" if self.certificate else "http"

    @property
    def ticket(self) -> str:
        """What a browser keeps in place of the key."""
        return hmac.digest(self.key.encode(), b"signed in", "sha256").hex()

    def is_key(self, given: str) -> bool:
        return _same(given.strip(), self.key)

    def admits(self, headers: Mapping[str, str] | Headers) -> bool:
        if not self.key:
            return True
        kind, _, token = headers.get("authorization", "").partition(" ")
        ticket = parse_cookie(headers.get("cookie", "")).get(COOKIE, "")
        return (kind.lower() == "bearer" and self.is_key(token)) or _same(ticket, self.ticket)

    def ssl_context(self) -> ssl.SSLContext | None:
        if not self.certificate:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.private_key, password="")
        except OSError as error:
            raise InputError(
                "--tls-cert and --tls-key must be PEM files of a certificate and of its own key, "
                f"with no passphrase: {error.strerror}"
            ) from None
        return context

    def warn_if_open(self, listening_address: str) -> None:
        if ipaddress.ip_address(listening_address).is_loopback:
            return
        if not self.key:
            err.print(
                "Warning: there is no API key, so anyone who reaches this machine can use the "
                f"server. Set {KEY_VARIABLE}."
            )
        elif not self.certificate:
            err.print(
                "Warning: the API key and the photos travel unencrypted. Set --tls-cert and "
                "--tls-key, unless a proxy in front adds TLS."
            )


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
