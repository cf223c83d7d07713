"""Helpers for all tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

COMMAND = str(Path(sys.executable).with_name("shelfsight"))


def shelfsight(*arguments, status=0, **settings):
    """Runs the installed command, and checks its exit status unless that is None."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, **settings
    )
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def built_once(tmp_path_factory, name, build):
    """A folder that `build(folder)` makes once for all of pytest's worker processes."""
    base = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base = base.parent
    folder, finished = base / name, base / f"{name}.built"
    with FileLock(base / f"{name}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            finished.touch()
    return folder
