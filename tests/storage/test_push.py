import json
import shutil
from dataclasses import replace

import pytest
from pipeline_support import unchecked_rollback

from shelfsight.storage.push import Candidate, choose_baseline, push
from shelfsight.storage.version import ModelVersion, Origin
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import ShelfsightError


@pytest.fixture
def workdir(tmp_path):
    return Workdir(tmp_path / "work")


@pytest.fixture
def candidate(tmp_path, workdir):
    def make(recipe, weights=None, classes="can"):
        files = {
            "export/saved_model.pb": "graph",
            "export/assets/classes.txt": classes,
            "export/assets/score_threshold.txt": "0.5",
            "export/assets.extra/weights.npz": weights or recipe,
        }
        for name, content in files.items():
            (tmp_path / recipe / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / recipe / name).write_text(content)
        origin = Origin(recipe, choose_baseline(workdir, "shop", recipe))
        export = ModelVersion(tmp_path / recipe / "export")
        return Candidate(export, origin, 0.25, b"{}", "<p>Version {}".format)

    return make


@pytest.fixture
def offer(candidate, workdir):
    return lambda *args, **more: push(candidate(*args, **more), workdir, "shop", lambda _: None)


def test_a_version_is_checked_whole_before_it_appears(candidate, workdir):
    seen = []

    def check(staged):
        seen.append((workdir.models.exists(), (staged / "assets/score_threshold.txt").read_text()))

    assert push(candidate("a"), workdir, "shop", check) == ("pushed", 1)
    assert seen == [(False, "0.25")]
    extra = workdir.model_dir("shop") / "1/assets.extra"
    assert (extra / "report.html").read_text() == "<p>Version 1"
    assert json.loads((extra / "evaluation.json").read_text()) == {}


def test_a_failed_check_leaves_nothing_and_uses_no_number(candidate, offer, workdir):
    def check(staged):
        raise ShelfsightError("no answer")

    offer("a")
    with pytest.raises(ShelfsightError, match="no answer"):
        push(candidate("b"), workdir, "shop", check)
    assert [child.name for child in workdir.model_dir("shop").iterdir()] == ["1"]
    assert not list(workdir.root.glob("state/**/saved_model.pb"))
    assert offer("b") == ("pushed", 2)


def test_the_served_model_is_not_pushed_again_even_if_trained_again(offer):
    offer("a")
    assert offer("a", weights="not quite the same") == ("already served", 1)


def test_an_older_model_may_win_again(offer):
    assert [offer(recipe)[1] for recipe in "aba"] == [1, 2, 3]


def test_a_withdrawn_model_stays_withdrawn(offer, workdir):
    offer("a"), offer("b")
    unchecked_rollback(workdir)
    assert offer("b", weights="trained again after a prune") == ("withdrawn", 2)
    assert offer("only an eval image changed", weights="b") == ("withdrawn", 2)
    assert workdir.versions("shop") == [1]
    assert offer("a class was renamed", weights="b", classes="tin") == ("pushed", 3)


def test_no_number_is_used_twice(offer, workdir):
    offer("a"), offer("b")
    shutil.rmtree(workdir.models)
    assert offer("b") == ("pushed", 3)
    shutil.rmtree(workdir.root / "state")
    assert offer("c") == ("pushed", 4)


def test_a_model_is_not_pushed_over_one_that_it_was_not_compared_with(candidate, offer, workdir):
    offer("a"), offer("b")
    waiting = candidate("c")
    unchecked_rollback(workdir)
    with pytest.raises(ShelfsightError, match="changed after the model was compared"):
        push(waiting, workdir, "shop", lambda _: None)
    compared_again = replace(waiting, origin=Origin("c", 1))
    assert push(compared_again, workdir, "shop", lambda _: None) == ("pushed", 3)


def test_a_rollback_during_a_push_withdraws_the_version_that_was_served(candidate, offer, workdir):
    offer("good"), offer("bad")
    with pytest.raises(ShelfsightError, match="not pushed"):
        push(candidate("next"), workdir, "shop", check=lambda _: unchecked_rollback(workdir))
    assert (workdir.versions("shop"), workdir.withdrawn_versions("shop")) == ([1], [2])


def test_a_push_that_was_cut_short_and_withdrawn_can_be_repeated(offer, workdir):
    offer("a"), offer("b")
    workdir.served("shop").graph_file.unlink()
    unchecked_rollback(workdir)
    assert offer("b") == ("pushed", 3)


def test_the_baseline_is_the_served_version_but_never_the_model_itself(offer, workdir):
    def baselines():
        return [choose_baseline(workdir, "shop", recipe) for recipe in "abc"]

    assert baselines() == [None, None, None]
    offer("a")
    assert baselines() == [None, 1, 1]
    offer("b")
    assert baselines() == [2, 1, 2]
    unchecked_rollback(workdir)
    assert baselines() == [None, 1, 1]
    unchecked_rollback(workdir, 2)
    shutil.rmtree(workdir.model_dir("shop") / "1")
    assert baselines() == [2, None, 2]
