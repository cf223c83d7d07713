import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.failures import explain
from shelfsight.support.errors import InputError, ShelfsightError


@pytest.fixture
def config(tmp_path):
    return load_config(tmp_path, tmp_path, None, {"name": "shop"})


def test_our_error_is_found_in_the_traceback_of_a_beam_worker_process(config):
    remote = RuntimeError(
        'Traceback (most recent call last):\n  File "common.py", line 1\n'
        "shelfsight.support.errors.InputError: a.jpg changed. [while running 'WriteShards']\n"
    )
    failure = explain(remote, config, "VocExampleGen")
    assert (type(failure), str(failure)) == (InputError, "a.jpg changed.")


def test_a_worker_that_dies_on_a_full_disk_without_a_word(config, monkeypatch):
    silent = ShelfsightError("Training worker 0 failed with status 1.")
    assert str(explain(silent, config, "Trainer")) == str(silent)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=4096))
    assert str(explain(silent, config, "Trainer")).startswith("The disk is full")
    assert str(explain(InputError("A wrong file."), config, "Trainer")) == "A wrong file."


def test_a_full_folder_of_temporary_files_is_not_blamed_on_the_work_folder(config, monkeypatch):
    scratch = Path("/dev/shm")
    if not scratch.is_dir() or scratch.stat().st_dev == config.workdir.root.stat().st_dev:
        pytest.skip("There is no second file system")
    monkeypatch.setenv("TMPDIR", str(scratch))
    no_space = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    for full in (scratch, config.workdir.root):
        free = {scratch: 10**9, config.workdir.root: 10**9, full: 50_000_000}
        monkeypatch.setattr("shutil.disk_usage", lambda f, free=free: SimpleNamespace(free=free[f]))
        message = str(explain(no_space, config, "Transform"))
        assert f"can't write to {full}." in message
        assert ("TMPDIR" in message) == (full == scratch)
