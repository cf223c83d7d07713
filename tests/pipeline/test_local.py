"""The cache, the gate and the history, on copies of one work folder with two versions."""

import json
import re
import resource
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from command_support import built_once, shelfsight
from pipeline_support import STEPS, executed, scripted_run, unchecked_rollback, write_shop
from scripted_model import photo, write_folder

from shelfsight.components import schema
from shelfsight.data.annotation import LabelledObject
from shelfsight.data.reading import read_dataset
from shelfsight.pipeline.console import print_result
from shelfsight.pipeline.history.lineage import read_lineage
from shelfsight.pipeline.history.pruning import prune_workdir
from shelfsight.pipeline.history.runs import list_runs
from shelfsight.storage.model_locks import run_lock
from shelfsight.storage.workdir import Workdir
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.trainer_module.models import imagenet

pytestmark = pytest.mark.xdist_group("two versions")

JUDGING = {"Evaluator", "Report", "Pusher"}
ON_THE_DATA = {"VocExampleGen", "StatisticsGen", "ExampleValidator", "AnomalyGate", "Transform"}


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """Version 1 scores 0.5. Then a label is edited, and version 2 scores 0.75."""

    def build(folder):
        data = write_shop(folder / "shop")
        scripted_run(data, folder / "work", seed=2)
        label = data / "train/0.xml"
        label.write_text(label.read_text().replace("<xmin>30", "<xmin>31"))
        scripted_run(data, folder / "work", seed=3)

    return built_once(tmp_path_factory, "two versions", build)


@pytest.fixture
def workdir(original, tmp_path):
    return Workdir(shutil.copytree(original / "work", tmp_path / "副本 [1] *"))


@pytest.fixture
def run(original, workdir):
    return lambda **flags: scripted_run(original / "shop", workdir.root, **{"seed": 3} | flags)


def test_an_edited_label_reruns_all_that_reads_the_data(workdir):
    first, second = list_runs(workdir, None)
    assert executed(second) == ON_THE_DATA | {"Trainer", "Baseline"} | JUDGING
    facts = [(r.status, r.verdict, r.version, r.metrics["map50"]) for r in (first, second)]
    assert facts == [("finished", "pushed", 1, 0.5), ("finished", "pushed", 2, 0.75)]
    assert second.seconds >= sum(step.seconds for step in second.components.values()) - 0.1


def test_an_unchanged_run_in_a_copied_folder_is_cached_and_pushes_nothing(run, workdir, capsys):
    result = run()
    assert executed(result) == {"Pusher"}
    assert (result.blessed, result.pushed, result.version) == (True, False, 2)
    assert Path(result.report).is_relative_to(workdir.root)
    assert Path(result.report).is_file()
    print_result(result)
    assert "already served, as version 2" in capsys.readouterr().out


def test_the_baseline_is_the_served_model_and_not_the_last_blessed(run, workdir, capsys):
    worse = run(seed=2)
    assert executed(worse) == {"Trainer", "Baseline"} | JUDGING
    assert (worse.blessed, worse.pushed, worse.version) == (False, False, 2)
    assert workdir.versions("shop") == [1, 2]
    print_result(worse)
    assert re.search(
        "Refused.*0.500 against 0.750.*Try.*2 stays served", capsys.readouterr().out, re.S
    )

    unchecked_rollback(workdir)
    as_good = run(seed=2)
    assert executed(as_good) == JUDGING
    assert (as_good.baseline.version, as_good.pushed, as_good.version) == (1, True, 3)


def test_a_withdrawn_model_stays_withdrawn_even_if_it_is_trained_again(run, workdir):
    unchecked_rollback(workdir)
    repeated = run()
    assert executed(repeated) == {"Pusher"}
    assert (repeated.verdict, repeated.version) == ("withdrawn", 1)

    prune_workdir(workdir, None)
    shutil.rmtree(workdir.root / "runs")
    trained_again = run()
    assert "Trainer" in executed(trained_again)
    assert (trained_again.verdict, trained_again.version) == ("withdrawn", 1)


def test_a_deleted_models_folder_is_filled_again_under_a_new_number(run, workdir):
    shutil.rmtree(workdir.models)
    result = run()
    assert "Trainer" not in executed(result)
    assert (result.pushed, result.baseline, workdir.versions("shop")) == (True, None, [3])


def test_an_artifact_that_lost_a_file_is_made_again(run, workdir):
    Path(read_lineage(workdir, None, 2).artifacts["Report.report"].path, "report.html").unlink()
    result = run()
    assert executed(result) == {"Report", "Pusher"}
    assert Path(result.report).is_file()


def test_prune_frees_old_records_and_keeps_the_rest(run, workdir):
    def files():
        return {path: path.stat().st_size for path in workdir.root.rglob("*") if path.is_file()}

    before, history = files(), list_runs(workdir, None)
    freed = prune_workdir(workdir, None).freed_bytes
    gone = before.keys() - files().keys()
    assert freed == sum(before[path] for path in gone)
    old_run = workdir.runs_dir("shop") / history[0].run_id
    folders = [old_run / "VocExampleGen", old_run / "Transform", old_run / "Baseline"]
    folders += [workdir.checkpoints_dir("shop"), workdir.state_dir("shop") / "labels"]
    assert gone == {path for path in before if any(path.is_relative_to(f) for f in folders)}
    assert list_runs(workdir, None) == history
    artifacts = read_lineage(workdir, None, 1).artifacts.values()
    assert [a.deleted for a in artifacts] == [not Path(a.path).exists() for a in artifacts]
    assert prune_workdir(workdir, "shop").removed == []
    assert executed(run()) == {"Pusher"}


def test_prune_leaves_all_that_no_run_made(workdir, tmp_path):
    checkpoints, old_run = workdir.checkpoints_dir("shop"), list_runs(workdir, None)[0].run_id
    ours, moved = sorted(checkpoints.iterdir())
    moved.symlink_to(moved.rename(tmp_path / "big disk"))
    theirs = [
        *(checkpoints / "my-yolo-run/best.pt", checkpoints / "0123456789abcdef/step-00000001.npz"),
        *(ours / "notes.txt", workdir.runs_dir("shop") / "mine/Transform/out/1/data"),
        workdir.runs_dir("shop") / old_run / "Transform/notes.txt",
    ]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert prune_workdir(workdir, None).freed_bytes > 0
    assert all(file.exists() for file in theirs)
    assert [len(list(folder.glob("step-*"))) for folder in (ours, moved)] == [0, 1]


def test_prune_frees_space_before_it_needs_any(workdir):
    no_writes = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
    shelfsight("prune", "--workdir", workdir.root, status=None, preexec_fn=no_writes)
    assert len(list(workdir.root.glob("runs/shop/*/VocExampleGen"))) == 1


def test_our_error_in_a_component_comes_out_as_it_is_and_prune_keeps_the_checkpoint(run, workdir):
    def diverge(fn_args):
        Path(fn_args.custom_config["checkpoint_dir"], "step-00000003.npz").touch()
        raise InputError("The loss is not finite.")

    with pytest.raises(InputError, match=r"^The loss is not finite\.$"):
        run(seed=4, run_fn=diverge)
    failed = list_runs(workdir, "shop")[-1]
    assert (failed.status, failed.error) == ("failed", "The loss is not finite.")
    prune_workdir(workdir, None)
    assert [file.name for file in workdir.root.rglob("step-*")] == ["step-00000003.npz"]


def test_any_other_error_names_the_component_and_the_log(run):
    with pytest.raises(ShelfsightError, match="^Trainer failed: division by zero\n") as caught:
        run(seed=4, run_fn=lambda fn_args: 1 / 0)
    log = Path(str(caught.value).partition("Details are in ")[2])
    assert "ZeroDivisionError" in log.read_text()


def test_an_anomaly_stops_the_run_before_training(original, tmp_path, monkeypatch):
    curated = schema.record_schema
    monkeypatch.setattr(schema, "record_schema", lambda count, _: curated(count - 1))
    with pytest.raises(InputError, match="eval split, image/object/bbox/label"):
        scripted_run(original / "shop", tmp_path)
    [stopped] = list_runs(Workdir(tmp_path), None)
    assert not {"Transform", "Trainer"} & set(stopped.components)


def test_statistics_leave_out_the_image_bytes(workdir):
    import tensorflow_data_validation as tfdv

    folder = read_lineage(workdir, None, 2).artifacts["StatisticsGen.statistics"].path
    [split] = tfdv.load_stats_binary(f"{folder}/Split-train/FeatureStats.pb").datasets
    features = {feature.path.step[0] for feature in split.features}
    assert split.num_examples == 4
    assert "image/width" in features
    assert "image/encoded" not in features


def test_lineage_names_a_class_that_has_no_eval_box(tmp_path):
    data = write_shop(tmp_path / "shop")
    write_folder(data, {"train/9.png": (photo(9), [LabelledObject("rare", (1, 1, 9, 9))])})
    scripted_run(data, tmp_path / "work", seed=4)
    assert read_lineage(Workdir(tmp_path / "work"), None, 1).data.classes == ["can", "rare"]


def test_lineage_needs_nothing_but_ml_metadata(original, workdir):
    for folder in ("runs", "models", "state", "checkpoints"):
        shutil.rmtree(workdir.root / folder)
    lineage = json.loads(shelfsight("lineage", 2, "--workdir", workdir.root, "--json").stdout)
    assert lineage["data"] == {
        "folder": str(original / "shop"),
        "digest": read_dataset(original / "shop").digest,
        "train_images": 4,
        "eval_images": 4,
        "boxes": 8,
        "classes": ["can"],
        "skipped_files": [],
    }
    assert (lineage["options"]["seed"], lineage["options"]["steps"]) == (3, STEPS)
    assert lineage["weights"]["sha256"] == file_digest(imagenet.fetch("ssd_mobile"))
    assert (lineage["metrics"]["map50"], lineage["baseline"]["metrics"]["map50"]) == (0.75, 0.5)
    assert read_lineage(workdir, None, 1).data.digest != lineage["data"]["digest"]
    table = shelfsight("lineage", 2, "--workdir", workdir.root).stdout
    assert "version 1, on the same images: map50 0.500" in table
    with pytest.raises(InputError, match="Pushed versions: 1, 2"):
        read_lineage(workdir, None, 3)
    with pytest.raises(InputError, match="--name must be one of: shop"):
        list_runs(workdir, "other")


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["runs"], 0, r"finished .* 0\.750 +\S+ +pushed +2\n"),
        (["lineage", "1"], 0, "shop, version 1"),
        (["prune"], 0, "Freed"),
        (["rollback"], 0, "shop now serves version 1"),
        (["promote", "nonesuch"], 2, "has no run nonesuch"),
        (["run", "nowhere"], 2, "^Error: nowhere does not exist.\n$"),
        (["run", "."], 2, "^Error: .* holds no usable image.*\n$"),
        (["run", "{shop}", "--weights", "{shop}/test/0.png"], 2, "^Error: --weights: .*\n$"),
    ],
)
def test_history_and_refusals_import_no_tfx(
    original, workdir, tmp_path, arguments, status, expected
):
    script = "import sys; sys.modules.update(tfx=None, tensorflow=None, apache_beam=None)\n"
    script += "from shelfsight.cli import main; main()"
    arguments = [argument.format(shop=original / "shop") for argument in arguments]
    command = [sys.executable, "-c", script, *arguments, "--workdir", workdir.root]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == status, done.stderr
    assert re.search(expected, done.stdout + done.stderr)


def test_one_name_is_running_and_another_is_not(run, workdir):
    with run_lock(workdir, "shop"):
        for refused in (run, lambda: prune_workdir(workdir, None)):
            with pytest.raises(ShelfsightError, match="Another run or prune of shop"):
                refused()
        with run_lock(workdir, "other"):
            assert len(list_runs(workdir, None)) == 2


def test_a_folder_of_another_format_is_left_alone(run, workdir):
    marker = workdir.root / "shelfsight-format"
    assert marker.read_text() == "1\n"
    marker.write_text("2\n")
    commands = [run, lambda: list_runs(workdir, None), lambda: prune_workdir(workdir, None)]
    for command in [*commands, lambda: unchecked_rollback(workdir)]:
        with pytest.raises(InputError, match="format 2"):
            command()
    assert marker.read_text() == "2\n"


def test_the_documented_use_of_ml_metadata(workdir, monkeypatch, capsys):
    page = Path(__file__).parents[2] / "docs/history.md"
    monkeypatch.chdir(workdir.root.parent)
    workdir.root.rename("shelfsight-runs")
    exec("".join(re.findall("```python\n(.*?)```", page.read_text(), re.S)), {})
    printed = capsys.readouterr().out
    assert re.search(r"shop 0\.5 pushed 1\n.*shop 0\.75 pushed 2\n", printed)
    lineage = read_lineage(Workdir(Path("shelfsight-runs")), None, 2)
    assert lineage.data.digest in printed
    assert lineage.weights["sha256"] in printed
