"""The MySQL that the environment names: for ML Metadata, and for the locks of a bucket."""

import os
from typing import TypedDict
from urllib.parse import unquote, urlsplit

from shelfsight.support.errors import InputError

URL_VARIABLE = "SHELFSIGHT_METADATA_URL"
PASSWORD_VARIABLE = "SHELFSIGHT_METADATA_PASSWORD"


class Login(TypedDict):
    host: str
    port: int
    database: str
    user: str
    password: str


def is_configured() -> bool:
    return bool(os.environ.get(URL_VARIABLE))


def login() -> Login:
    if not is_configured():
        raise InputError(f"A work folder in a bucket needs its MySQL. Set {URL_VARIABLE}.")
    # No message repeats the URL, in case it holds a password.
    wrong = InputError(
        f"{URL_VARIABLE} must look like mysql://USER@HOST:PORT/DATABASE, "
        f"with the password in {PASSWORD_VARIABLE}."
    )
    try:
        parts = urlsplit(os.environ[URL_VARIABLE].strip())
        port = parts.port or 3306
    except ValueError:
        raise wrong from None
    database = parts.path.strip("/")
    if parts.scheme != "mysql" or parts.password or not (parts.hostname and database):
        raise wrong
    return {
        "host": parts.hostname,
        "port": port,
        "database": database,
        "user": unquote(parts.username or ""),
        "password": os.environ.get(PASSWORD_VARIABLE, ""),
    }
