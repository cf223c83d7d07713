"""The example of docs/extending.md, on a scripted trainer."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from command_support import shelfsight
from pipeline_support import executed, scripted, scripted_run, write_shop

from shelfsight.pipeline import create_pipeline, run_pipeline
from shelfsight.pipeline.history.runs import list_runs
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.trainer_module.models.building import own_detector
from shelfsight.trainer_module.options import TrainingOptions


@pytest.fixture
def example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", page, re.S):
        (tmp_path / name).write_text(code)
    write_shop(tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "shop_rules.py"
    sys.modules.pop("shop_rules", None)


def test_a_module_file_has_progress_cache_and_history(example, capfd):
    def run():
        return scripted_run("photos", "work", seed=3, module_file=example)

    assert run().verdict == "pushed"
    assert re.search(r"\nSizeLimit +\d.*\nPusher", capfd.readouterr().err, re.S)
    assert Path("work/models/photos/1/assets.extra/owner.txt").read_text() == "The night shift"

    example.write_text(example.read_text() + "# Only a comment.\n")
    assert executed(run()) == {"Pusher"}

    example.write_text(example.read_text().replace("size > megabytes", "size > 0"))
    with pytest.raises(ShelfsightError, match="^SizeLimit failed: The model has 0 MB"):
        run()
    failed = list_runs(Workdir(Path("work")), None)[-1]
    assert failed.status == "failed"
    assert "Trainer" in executed(failed) and "Pusher" not in failed.components


def test_editing_a_file_of_components_alone_trains_nothing(example):
    example.write_text(example.read_text().partition("def run_fn")[0])
    scripted_run("photos", "work", seed=3, module_file=example)
    example.write_text(example.read_text().replace("/ 1e6", "/ 2**20"))
    again = scripted_run("photos", "work", seed=3, module_file=example)
    assert (again.verdict, executed(again)) == ("already served", {"SizeLimit", "Pusher"})


def test_the_python_example(example, capsys):
    script = example.with_name("train.py")
    script.write_text(script.read_text().replace("min_map=0.5", "min_map=0.5, seed=3"))
    with scripted():
        made = runpy.run_path(str(script))
    assert capsys.readouterr().out == "pushed 1 0.75\n"
    assert "SizeLimit" in executed(made["record"])
    assert Path("shelfsight-runs/models/photos/1/assets.extra/owner.txt").exists()
    with pytest.raises(InputError, match="has been run"):
        run_pipeline(made["pipeline"])


class OwnDetector:
    pass


def test_a_detector_from_python_is_the_one_that_the_trainer_builds(example):
    options = TrainingOptions(
        **create_pipeline("photos", detector=OwnDetector).plan.training["options"]
    )
    assert own_detector(options).__name__ == "OwnDetector"


def test_what_the_cache_could_not_follow_is_refused(example):
    with pytest.raises(InputError, match="top of a module|in a .py file"):
        create_pipeline("photos", run_fn=lambda fn_args: None)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1", "defines none of"),
        ("x = 1\nimport nonesuch", "line 2: ModuleNotFoundError"),
        ("def components(:", "SyntaxError"),
    ],
)
def test_a_wrong_file_is_named_in_one_line(example, code, message):
    example.write_text(code)
    [line] = shelfsight("run", "photos", "--module-file", example, status=2).stderr.splitlines()
    assert str(example) in line and message in line
    assert not Path("shelfsight-runs").exists()
