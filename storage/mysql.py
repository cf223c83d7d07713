"""The MySQL that the environment names: for ML Metadata, and for the locks of a bucket."""

import os
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import unquote, urlsplit

from shelfsight.support.errors import InputError, ShelfsightError

URL_VARIABLE = "SHELFSIGHT_METADATA_URL"
PASSWORD_VARIABLE = "SHELFSIGHT_METADATA_PASSWORD"
PLUGIN_VARIABLE = "MARIADB_PLUGIN_DIR"
NEEDS_PLUGIN = (
    "the login is right, but ML Metadata needs a plugin for MySQL's caching_sha2_password. "
    "Install MariaDB's client library (`apt install libmariadb3`), or set "
    f"{PLUGIN_VARIABLE} to the folder that holds caching_sha2_password.so. ML Metadata also "
    "has no TLS, so the server must not require it."
)
# Those of Debian and Ubuntu, of Red Hat, and of Homebrew.
_PLUGIN_FOLDERS = (
    "/usr/lib/x86_64-linux-gnu/libmariadb3/plugin",
    "/usr/lib64/mariadb/plugin",
    "/opt/homebrew/opt/mariadb-connector-c/lib/mariadb/plugin",
)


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


def connect(first_command: str | None = None) -> Any:
    import pymysql

    given = login()
    server: dict = {**given, "database": None}  # ML Metadata may not have created it yet.
    try:
        return pymysql.connect(**server, init_command=first_command)
    except pymysql.MySQLError as error:
        raise ShelfsightError(
            f"MySQL at {given['host']}:{given['port']} can't be opened: {error.args[-1]}"
        ) from None


def offer_login_plugin() -> None:
    """MySQL 8 and later ask for caching_sha2_password. The MariaDB client inside ML Metadata
    lacks that, but loads it from the folder that this variable names."""
    for folder in _PLUGIN_FOLDERS:
        if Path(folder, "caching_sha2_password.so").exists():
            os.environ.setdefault(PLUGIN_VARIABLE, folder)


def log_in_first() -> None:
    """A user's first login to MySQL takes RSA, at which that plugin fails beside TensorFlow's own
    OpenSSL. The server remembers this one. Unlike ML Metadata, it also says why it fails."""
    if is_configured():
        connect().close()
