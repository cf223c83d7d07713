"""Locks that end with their process. Where the storage has none, MySQL holds them."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock

from shelfsight.storage import mysql
from shelfsight.storage.mounts import why_locks_stay_local
from shelfsight.storage.paths import in_bucket

_A_YEAR = 365 * 24 * 3600


@contextmanager
def locked(file: Path, patience: int = _A_YEAR) -> Iterator[None]:
    """Raises TimeoutError if another holds the lock for more than `patience` seconds."""
    file.parent.mkdir(parents=True, exist_ok=True)
    in_mysql = in_bucket(file) or (mysql.is_configured() and why_locks_stay_local(file))
    lock: AbstractContextManager[object] = (
        _named_lock(str(file.resolve()), patience) if in_mysql else FileLock(file, patience)
    )
    with lock:
        yield


@contextmanager
def _named_lock(name: str, patience: int) -> Iterator[None]:
    connection = mysql.connect(f"SET wait_timeout = {_A_YEAR}")
    with connection, connection.cursor() as cursor:
        short_name = hashlib.sha256(name.encode()).hexdigest()
        cursor.execute("SELECT GET_LOCK(%s, %s)", (short_name, patience))
        if cursor.fetchone() != (1,):
            raise TimeoutError(name)
        yield
