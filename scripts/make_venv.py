"""Builds .venv with the Python and the pinned TFX that suit this machine.

Runs on any Python from 3.9, with the standard library alone. It needs no root, and keeps the
tools that it fetches in .tools.
"""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"


def python_version(system: str, machine: str, glibc: str) -> str | None:
    """3.11 (TFX 1.21) where its wheels install, else 3.10 (TFX 1.16), else None."""
    if (system, machine) == ("Darwin", "arm64"):
        return "3.11"
    if (system, machine) == ("Linux", "x86_64") and glibc:
        return "3.11" if tuple(map(int, glibc.split("."))) >= (2, 39) else "3.10"
    return None


def run(*command: str | Path, cwd: str | Path = ROOT) -> None:
    subprocess.run(command, check=True, cwd=cwd)


def find_pip() -> list[str | Path]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if not shutil.which("apt-get"):
        sys.exit("Set-up needs uv or pip. Install one of them, and run this again.")
    # Debian's python3 comes without pip, whose wheel can be unpacked without root.
    with tempfile.TemporaryDirectory() as folder:
        apt = ["apt-get", "-qq", "-o", f"Dir::State::lists={folder}", "-o", f"Dir::Cache={folder}"]
        Path(folder).chmod(0o755)  # For root, apt downloads as another user.
        run(*apt, "update")
        run(*apt, "download", "python3-pip-whl", cwd=folder)
        run("dpkg", "-x", next(Path(folder).glob("*.deb")), TOOLS / "pip")
    return [sys.executable, next(TOOLS.glob("pip/usr/share/python-wheels/pip-*.whl")) / "pip"]


def find_uv() -> str | Path:
    if installed := shutil.which("uv"):
        return installed
    if not (TOOLS / "uv/bin/uv").exists():
        os.environ["PIP_ROOT_USER_ACTION"] = "ignore"
        run(*find_pip(), "install", "--quiet", "--target", TOOLS / "uv", "uv")
    return TOOLS / "uv/bin/uv"


def create_venv(uv: str | Path, version: str) -> None:
    """uv finds that Python, also among pyenv's, or downloads it from GitHub."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    prefix = TOOLS / f"python{version}"
    folders = [*pyenv.glob(f"versions/{version}.*/bin"), prefix / "bin", os.environ["PATH"]]
    search = os.environ | {"PATH": os.pathsep.join(map(str, folders))}
    create = [uv, "venv", "--quiet", "--allow-existing", "--python", version, ROOT / ".venv"]
    if subprocess.run(create, env=search).returncode == 0:
        return
    # GitHub is out of reach of many build machines, which often have a mirror of conda-forge.
    if not (conda := shutil.which("micromamba") or shutil.which("conda")):
        sys.exit(f"Python {version} could not be found or downloaded. Install it, and run again.")
    run(conda, "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}")
    subprocess.run(create, env=search, check=True)


def main() -> None:
    library, release = platform.libc_ver()
    glibc = release if library == "glibc" else ""
    version = python_version(platform.system(), platform.machine(), glibc)
    if version is None:
        sys.exit(
            f"TFX has no build for {platform.platform()}. Shelfsight runs on x86-64 Linux with "
            "glibc and on Apple silicon. Elsewhere, use the Docker image: see docs/install.md."
        )
    print(f"Setting up .venv with Python {version}.", flush=True)
    TOOLS.mkdir(exist_ok=True)
    uv = find_uv()
    create_venv(uv, version)
    # Without bytecode, the first import of TFX takes most of a minute.
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", ".venv"]
    run(*install, "-r", "requirements.txt")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up stopped: `{' '.join(map(str, error.cmd))}` failed, as shown above.")
