from pathlib import Path

import pytest

from shelfsight.pipeline.lock import run_lock
from shelfsight.storage.rollback import roll_back
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError


@pytest.fixture
def workdir(tmp_path):
    workdir = Workdir(tmp_path / "work [1]")
    for version in (1, 2, 9, 10):
        folder = workdir.model_dir("shop") / str(version)
        folder.mkdir(parents=True)
        (folder / "saved_model.pb").write_text(f"model {version}")
    return workdir


def test_each_rollback_goes_further_back_and_deletes_nothing(workdir):
    assert [roll_back(workdir, None, None)["version"] for _ in range(3)] == [9, 2, 1]
    with pytest.raises(InputError, match="no version before 1"):
        roll_back(workdir, None, None)
    assert [path.name for path in workdir.models.glob("*/*")] == ["1"]
    contents = {file.read_text() for file in workdir.root.rglob("saved_model.pb")}
    assert contents == {"model 1", "model 2", "model 9", "model 10"}


def test_a_withdrawn_version_can_be_brought_back(workdir):
    result = roll_back(workdir, "shop", 1)
    assert result == {"name": "shop", "version": 1, "previous": 10, "withdrawn": [2, 9, 10]}
    roll_back(workdir, "shop", 9)
    assert (workdir.versions("shop"), workdir.withdrawn_versions("shop")) == ([1, 9], [2, 10])
    assert roll_back(workdir, "shop", 9)["withdrawn"] == []


def test_a_server_sees_only_the_old_version_and_the_new_one(workdir, monkeypatch):
    roll_back(workdir, None, 1)
    roll_back(workdir, None, 9), roll_back(workdir, None, 10)
    rename, seen = Path.rename, []

    def watched_rename(source, target):
        rename(source, target)
        seen.append(workdir.served_version("shop"))

    monkeypatch.setattr(Path, "rename", watched_rename)
    roll_back(workdir, None, 2)
    assert seen == [10, 10, 2]


def test_a_rollback_does_not_wait_for_a_run(workdir):
    with run_lock(workdir, "shop"):
        assert roll_back(workdir, None, None)["version"] == 9


def test_an_unknown_version_changes_nothing(workdir):
    with pytest.raises(InputError, match="--to must be one of: 1, 2, 9, 10"):
        roll_back(workdir, None, 5)
    assert workdir.served_version("shop") == 10
