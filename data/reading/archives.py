"""Unpacks a zip, within limits, into a scratch folder that is deleted when the process ends."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from shelfsight.data.files import IS_LFS_POINTER, LFS_POINTER
from shelfsight.data.limits import MAX_ZIP_BYTES, MAX_ZIP_FILES, MAX_ZIP_RATIO
from shelfsight.support.errors import InputError, ShelfsightError

_UTF8_NAMES = 0x800
_HARMLESS_BYTES = 200 * 2**20


def scratch_folder(name: str) -> Path:
    top = tempfile.mkdtemp(prefix="shelfsight-")
    atexit.register(shutil.rmtree, top, ignore_errors=True)
    (folder := Path(top, name)).mkdir()
    return folder


def unpack(file: Path) -> Path:
    try:
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            folder = scratch_folder(file.stem.strip(".") or "data")
            _check_size(file, members, folder)
            for member in members:  # A link becomes a plain file, so none can lead outside.
                target = folder.joinpath(*_parts(file, member))
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, target.open("xb") as copy:
                    shutil.copyfileobj(source, copy)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{file} holds two files called {Path(error.filename).name}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        with file.open("rb") as stream:
            if stream.read(len(LFS_POINTER)) == LFS_POINTER:
                raise InputError(f"{file} {IS_LFS_POINTER}.") from error
        raise InputError(f"{file} can't be unpacked: {str(error)[:200]}") from error
    return folder


def _check_size(file: Path, members: list[zipfile.ZipInfo], folder: Path) -> None:
    """zipfile reads no more of a member than its stated size."""
    size = sum(member.file_size for member in members)
    limits = {
        f"{MAX_ZIP_FILES:,} files": len(members) > MAX_ZIP_FILES,
        f"{MAX_ZIP_BYTES // 2**30} GB": size > MAX_ZIP_BYTES,
        f"{MAX_ZIP_RATIO} times its own size": size
        > max(MAX_ZIP_RATIO * file.stat().st_size, _HARMLESS_BYTES),
    }
    for limit in (limit for limit, is_passed in limits.items() if is_passed):
        raise InputError(f"{file} holds more than {limit}, the limit. Unpack it yourself.")
    if size > shutil.disk_usage(folder).free:
        raise ShelfsightError(f"{folder.parent.parent} has no room for {file}. Set TMPDIR.")


def _parts(file: Path, member: zipfile.ZipInfo) -> list[str]:
    name = member.filename
    if not member.flag_bits & _UTF8_NAMES:  # macOS writes UTF-8, and does not say so.
        name = name.encode("cp437").decode(errors="surrogateescape")
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or not parts:
        raise InputError(f"{file} holds a path that leads outside it: {name!r}")
    return parts
