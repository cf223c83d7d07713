import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from threading import Event

import pytest
from command_support import shelfsight
from pipeline_support import unchecked_rollback

from shelfsight.storage import moving, rollback
from shelfsight.storage.model_locks import versions_lock
from shelfsight.storage.paths import BucketPath, place
from shelfsight.storage.rollback import Rollback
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
    assert [unchecked_rollback(workdir).version for _ in range(3)] == [9, 2, 1]
    with pytest.raises(InputError, match="no version before 1"):
        unchecked_rollback(workdir)
    assert [path.name for path in workdir.models.glob("*/*")] == ["1"]
    contents = {file.read_text() for file in workdir.root.rglob("saved_model.pb")}
    assert contents == {"model 1", "model 2", "model 9", "model 10"}


def test_a_withdrawn_version_can_be_brought_back(workdir):
    result = unchecked_rollback(workdir, 1)
    assert result == Rollback("shop", version=1, previous=10, withdrawn=[2, 9, 10])
    unchecked_rollback(workdir, 9)
    assert (workdir.versions("shop"), workdir.withdrawn_versions("shop")) == ([1, 9], [2, 10])
    assert unchecked_rollback(workdir, 9).withdrawn == []


def test_a_server_sees_only_the_old_version_and_the_new_one(workdir, monkeypatch):
    unchecked_rollback(workdir, 1)
    unchecked_rollback(workdir, 9), unchecked_rollback(workdir, 10)
    rename, seen = Path.rename, []

    def watched_rename(source, target):
        rename(source, target)
        seen.append(workdir.served_version("shop"))

    monkeypatch.setattr(Path, "rename", watched_rename)
    unchecked_rollback(workdir, 2)
    assert seen == [10, 10, 2]


def test_a_rollback_that_waits_for_a_push_still_leaves_the_version_that_was_meant(
    workdir, monkeypatch
):
    waiting = Event()
    monkeypatch.setattr(rollback, "versions_lock", lambda *of: waiting.set() or versions_lock(*of))
    with ThreadPoolExecutor() as pool, versions_lock(workdir, "shop"):
        result = pool.submit(unchecked_rollback, workdir)
        assert waiting.wait(60)
        (workdir.model_dir("shop") / "11").mkdir()
    assert (result.result().version, result.result().withdrawn) == (9, [10, 11])


def test_a_withdrawn_version_is_reached_when_none_is_served(workdir):
    unchecked_rollback(workdir, 1)
    shutil.rmtree(workdir.model_dir("shop") / "1")
    with pytest.raises(InputError, match="No version of shop is served. --to must be one of: 2, 9"):
        unchecked_rollback(workdir)
    assert unchecked_rollback(workdir, 9) == Rollback("shop", 9, None, [])


def test_a_damaged_version_is_not_rolled_back_to(exported_model, tmp_path):
    for version in "123":
        shutil.copytree(exported_model, tmp_path / "models/shop" / version)
    graph = tmp_path / "models/shop/2/saved_model.pb"
    graph.write_bytes(graph.read_bytes()[:-1000])
    done = shelfsight("rollback", "--workdir", tmp_path, status=1)
    assert done.stderr.startswith("Error: Version 2 is damaged, so nothing was changed")
    assert Workdir(tmp_path).versions("shop") == [1, 2, 3]
    assert "now serves version 1" in shelfsight("rollback", "--to", 1, "--workdir", tmp_path).stdout


def contents(folder):
    return {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}


@pytest.mark.parametrize("to", [None, 10], ids=["withdrawing", "bringing back"])
def test_a_rollback_in_a_bucket_can_be_cut_short_anywhere_and_repeated(workdir, tmp_path, to):
    top = workdir.model_dir("shop") / "10"
    for name in ("assets/classes.txt", "variables/variables.index"):
        (top / name).parent.mkdir()
        (top / name).write_text(name)
    whole = contents(top)
    if to:
        unchecked_rollback(workdir)
    for cut_at in range(4):  # Before each of the three copies, and amid the deletions.
        root, calls = shutil.copytree(workdir.root, tmp_path / str(cut_at)), count()

        def failing(real, calls=calls, cut_at=cut_at):
            return lambda *paths: 1 / 0 if next(calls) == cut_at else real(*paths)

        bucket = Workdir(place(f"file://{root}"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(rollback, "versions_lock", lambda *_: nullcontext())
            for owner, step in ((BucketPath, "write_bytes"), (moving, "remove_folder")):
                patch.setattr(owner, step, failing(getattr(owner, step)))
            with pytest.raises(ZeroDivisionError):
                unchecked_rollback(bucket, to)
            sides = [contents(root / side / "shop/10") for side in ("models", "withdrawn")]
            assert whole in sides and all(s == whole or "saved_model.pb" not in s for s in sides)
            assert unchecked_rollback(bucket, to).version == (to or 9)
        sides = [contents(root / side / "shop/10") for side in ("models", "withdrawn")]
        assert sides == ([whole, {}] if to else [{}, whole])


def test_a_version_that_lies_half_on_each_side_is_joined(workdir):
    (half := workdir.withdrawn_dir("shop") / "10/assets").mkdir(parents=True)
    (half / "classes.txt").write_text("can")
    assert unchecked_rollback(workdir).version == 9
    assert contents(half.parent) == {"assets/classes.txt": "can", "saved_model.pb": "model 10"}


def test_two_models_with_one_number_are_both_kept(workdir):
    (other := workdir.withdrawn_dir("shop") / "10").mkdir(parents=True)
    (other / "saved_model.pb").write_text("another")
    with pytest.raises(InputError, match="different models with one number"):
        unchecked_rollback(workdir)
    assert contents(other) == {"saved_model.pb": "another"}
    assert workdir.served_version("shop") == 10


def test_an_unknown_version_changes_nothing(workdir):
    with pytest.raises(InputError, match="--to must be one of: 1, 2, 9, 10"):
        unchecked_rollback(workdir, 5)
    assert workdir.served_version("shop") == 10
