"""Locks that end with their process. An object store has none, so there MySQL holds them."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock

from shelfsight.storage import mysql
from shelfsight.storage.paths import in_bucket
from shelfsight.support.errors import ShelfsightError

_A_YEAR = 365 * 24 * 3600


@contextmanager
def locked(file: Path, patience: int = _A_YEAR) -> Iterator[None]:
    """Raises TimeoutError if another holds the lock for more than `patience` seconds."""
    file.parent.mkdir(parents=True, exist_ok=True)
    lock: AbstractContextManager[object] = (
        _named_lock(str(file), patience) if in_bucket(file) else FileLock(file, patience)
    )
    with lock:
        yield


@contextmanager
def _named_lock(name: str, patience: int) -> Iterator[None]:
    import pymysql

    login = mysql.login()
    server: dict = {**login, "database": None}  # ML Metadata may not have created it yet.
    try:
        connection = pymysql.connect(**server, init_command=f"SET wait_timeout = {_A_YEAR}")
    except pymysql.MySQLError as error:
        raise ShelfsightError(f"MySQL at {login['host']} can't be opened: {error}") from None
    with connection, connection.cursor() as cursor:
        short_name = hashlib.sha256(name.encode()).hexdigest()
        cursor.execute("SELECT GET_LOCK(%s, %s)", (short_name, patience))
        if cursor.fetchone() != (1,):
            raise TimeoutError(name)
        yield
