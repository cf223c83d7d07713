"""A model's served versions, copied to a bucket, and from there to a server's disk.

TensorFlow reads no `s3://`, so this is how models get there and back.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from shelfsight.storage.atomic import write_whole
from shelfsight.storage.files import remove_folder
from shelfsight.storage.model_locks import versions_lock
from shelfsight.storage.moving import copy_version, remove_version
from shelfsight.storage.paths import BucketPath, in_bucket, place
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.support.repeating import every

OFF = "off"
FOLLOW_SECONDS = 5
_TARGET_FILE, _OWNER_FILE = "published-to", "published-by"


def check_target(workdir: Workdir, name: str, url: str) -> None:
    """Publishing removes versions, so it never starts on those of another work folder."""
    if not in_bucket(place(url)):
        raise InputError(f"--publish must be a URL, as s3://bucket/folder, or {OFF}.")
    target = Workdir(place(url))
    owner = target.state_dir(name) / _OWNER_FILE
    try:
        with suppress(PermissionError):  # The login may be good for a part of the bucket only.
            BucketPath(*target.root.parts[:2]).stat()
        is_foreign = (
            owner.read_text() != workdir.identity() if owner.exists() else target.versions(name)
        )
    except OSError as error:
        raise InputError(f"--publish: {url} can't be opened: {error.strerror}") from error
    if is_foreign or target.exists():
        raise InputError(
            f"--publish: {url} holds {name} from another work folder, or is a work folder itself. "
            "Choose another URL or --name."
        )


def set_target(workdir: Workdir, name: str, url: str) -> None:
    """It is kept, so that a later rollback or change of the catalogue gets there too."""
    if url == OFF:
        (workdir.state_dir(name) / _TARGET_FILE).unlink(missing_ok=True)
        return
    check_target(workdir, name, url)
    owner = Workdir(place(url)).state_dir(name) / _OWNER_FILE
    owner.parent.mkdir(parents=True, exist_ok=True)
    owner.write_bytes(str(workdir.identity()).encode())
    setting = {"url": url, "from": str(workdir.root.resolve())}
    write_whole(workdir.state_dir(name) / _TARGET_FILE, json.dumps(setting).encode())


def publish_to(workdir: Workdir, name: str | None, url: str | None) -> dict[str, str | None]:
    name = workdir.choose_name(name)
    if url:
        workdir.create()  # One of release 0.2.0 has no identity yet.
        set_target(workdir, name, url)
    return {"name": name, "url": publish(workdir, name)}


def publish(workdir: Workdir, name: str) -> str | None:
    """Makes the bucket's versions those of the watched folder. Gives its URL, if there is one."""
    if not (file := workdir.state_dir(name) / _TARGET_FILE).exists():
        return None
    setting = json.loads(file.read_bytes())
    if setting["from"] != str(workdir.root.resolve()):  # A copy must not change what is served.
        raise ShelfsightError(
            f"The work folder was changed, but not {setting['url']}, which is published from "
            f"{setting['from']}. If this folder has moved, run `shelfsight publish` with that URL. "
            f"If it is a copy, run `shelfsight publish {OFF}`."
        )
    target = Workdir(place(setting["url"]))
    try:
        with versions_lock(workdir, name):
            served = workdir.versions(name)
            for number in set(served) - set(_whole_versions(target, name)):
                copy_version(_folder(workdir, name, number), _folder(target, name, number))
            for number in sorted(set(target.versions(name)) - set(served)):
                remove_version(_folder(target, name, number))
    except OSError as error:
        raise ShelfsightError(
            f"The work folder serves version {workdir.served_version(name)}, but {target.root} "
            f"did not follow: {error.strerror}. `shelfsight publish` tries again."
        ) from error
    return str(target.model_dir(name))


@contextmanager
def followed(workdir: Workdir) -> Iterator[Workdir]:
    """A work folder on a disk: this one, or a copy of its two highest versions that keeps up."""
    if not in_bucket(workdir.root):
        yield workdir
        return
    with tempfile.TemporaryDirectory() as folder:
        local = Workdir(Path(folder))
        _fetch(workdir, local)
        with every(FOLLOW_SECONDS, lambda: _fetch(workdir, local)):
            yield local


def _fetch(remote: Workdir, local: Workdir) -> None:
    for name in {*remote.names(), *local.names()}:
        wanted = _whole_versions(remote, name, 2)
        for number in wanted:
            if number not in local.versions(name):
                remove_folder(staged := local.staging_dir(name))
                copy_version(_folder(remote, name, number), staged)
                local.model_dir(name).mkdir(parents=True, exist_ok=True)
                # A rollback may have begun to delete it meanwhile.
                if ModelVersion(_folder(remote, name, number)).graph_file.exists():
                    staged.rename(_folder(local, name, number))
        for number in sorted(set(local.versions(name)) - set(wanted)):
            remove_folder(staged := local.staging_dir(name))
            remove_folder(_folder(local, name, number).rename(staged))


def _whole_versions(workdir: Workdir, name: str, most: int | None = None) -> list[int]:
    """Highest first."""
    numbers = reversed(workdir.versions(name))
    whole = (n for n in numbers if ModelVersion(_folder(workdir, name, n)).graph_file.exists())
    return list(islice(whole, most))


def _folder(workdir: Workdir, name: str, number: int) -> Path:
    return workdir.model_dir(name) / str(number)
