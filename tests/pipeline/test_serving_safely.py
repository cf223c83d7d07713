"""What reaches models/, on copies of a work folder that serves a can and a cup at map50 0.75."""

import io
import re
import shutil
from datetime import datetime, timezone
from pathlib import Path

import pytest
from command_support import built_once, shelfsight
from PIL import Image
from pipeline_support import (
    BOX,
    executed,
    scripted_promotion,
    scripted_run,
    scripted_run_fn,
    unchecked_rollback,
    write_shop,
)
from scripted_model import photo, write_folder
from voc_support import encode, scene

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.reading import read_dataset
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.console import print_result
from shelfsight.pipeline.history.lineage import read_lineage
from shelfsight.pipeline.history.pruning import prune_workdir
from shelfsight.pipeline.history.runs import list_runs
from shelfsight.pipeline.plan import plan_run
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError

pytestmark = pytest.mark.xdist_group("can and cup")


@pytest.fixture(scope="session")
def can_and_cup(tmp_path_factory):
    def build(folder):
        scripted_run(write_shop(folder / "shop", ["can", "cup"]), folder / "work", seed=3)

    return built_once(tmp_path_factory, "can and cup", build)


@pytest.fixture
def workdir(can_and_cup, tmp_path):
    return Workdir(shutil.copytree(can_and_cup / "work", tmp_path / "work"))


@pytest.fixture
def run(can_and_cup, workdir, tmp_path):
    def run(classes=None, **flags):
        data = write_shop(tmp_path / "shop", classes) if classes else can_and_cup / "shop"
        return scripted_run(data, workdir.root, **{"seed": 4} | flags)

    run.data = can_and_cup / "shop"
    return run


def outcome(report):
    return re.search('<p id="outcome">(.*)</p>', Path(report).read_text())[1]


def test_another_folder_of_the_same_name_is_refused_before_any_training(workdir, tmp_path):
    raccoon = [LabelledObject("raccoon", BOX)]  # Where the served model finds a can.
    files = {f"test/{n}.png": (photo(n), raccoon) for n in range(3)}
    other = write_folder(tmp_path / "b/shop", files | {"train/9.png": (photo(9), raccoon)})
    done = shelfsight("run", other, "--workdir", workdir.root, status=2)
    assert "lacks 2 classes that version 1 serves: can, cup." in done.stderr
    assert "--drop-class can --drop-class cup, or --replace" in done.stderr
    assert len(list_runs(workdir, None)) == 1

    replaced = scripted_run(other, workdir.root, seed=3, replace=True)
    assert (replaced.version, replaced.baseline.renamed) == (2, {})
    assert replaced.baseline.removed == ["can", "cup"]


def test_a_dropped_class_passes_and_needs_the_flag_only_once(run):
    with pytest.raises(InputError, match="lacks 1 class that version 1 serves: cup"):
        run(["can"], drop_class=["mug"])
    assert run(["can"], drop_class=["cup"]).verdict == "pushed"
    again = run(["can"])
    assert (again.verdict, executed(again)) == ("already served", {"Pusher"})


def test_a_real_rename_passes_if_the_model_is_no_worse(run):
    worse, as_good = (run(["can", "mug"], seed=seed) for seed in (2, 3))
    assert (worse.verdict, as_good.verdict) == ("refused", "pushed")
    assert worse.baseline.renamed == as_good.baseline.renamed == {"cup": "mug"}


def test_a_version_that_stored_no_labels_is_asked_about_a_rename(workdir, tmp_path):
    workdir.served("shop").training_photos_file.unlink()

    def plan(data):
        return plan_run(load_config(data, workdir.root, None, {}))

    assert plan(write_shop(tmp_path / "a/shop", ["can", "mug"])).warnings == ()
    elsewhere = write_shop(tmp_path / "b/shop", ["can", "mug"])
    for label in elsewhere.rglob("*.xml"):
        label.write_text(label.read_text().replace("<xmin>150", "<xmin>240"))
    with pytest.raises(InputError, match="serves: cup"):
        plan(elsewhere)


def test_the_tolerance_that_one_push_spent_is_gone_for_the_next(run):
    assert run(seed=2, tolerance=0.3).verdict == "pushed"
    second = run(seed=1, tolerance=0.3, min_map=0)
    assert second.verdict == "refused"
    assert re.search(
        r"the 0\.05\d that earlier drops have left of the tolerance", second.reasons[2]
    )


def test_a_held_model_outlasts_a_prune_and_is_promoted_through_the_gate(run, workdir, capsys):
    held = run(["can", "cup"], push=False)
    assert (held.verdict, held.blessed, held.pushed, held.version) == ("held", True, False, 1)
    assert outcome(held.report).startswith("Nothing pushed")
    print_result(held)
    assert f"shelfsight promote {held.run_id}" in capsys.readouterr().out
    worse = run(seed=2, push=False)
    assert scripted_promotion(workdir.root, worse.run_id).verdict == "refused"
    prune_workdir(workdir, None)

    promoted = scripted_promotion(workdir.root, held.run_id)
    assert (promoted.verdict, promoted.version, promoted.promotes) == ("pushed", 2, held.run_id)
    lineage = read_lineage(workdir, None, 2)
    assert (lineage.run_id, lineage.options["seed"]) == (promoted.run_id, 4)
    assert (lineage.data.classes, lineage.metrics["map50"]) == (["can", "cup"], 1)
    today = datetime.now(timezone.utc).date()
    assert outcome(workdir.served("shop").report_file) == (
        f"Pushed as version 2. Run {promoted.run_id}, on {today}."
    )
    assert scripted_promotion(workdir.root, promoted.run_id).verdict == "already served"


def test_a_promotion_meets_the_version_that_is_served_by_then(run, workdir):
    held = run(seed=3, steps=9, push=False)
    assert (held.verdict, run(seed=4).verdict) == ("held", "pushed")
    late = scripted_promotion(workdir.root, held.run_id)
    assert (late.verdict, late.baseline.version) == ("refused", 2)
    assert scripted_promotion(workdir.root, held.run_id, tolerance=0.3).version == 3


def test_an_experiment_without_a_served_class_trains_and_is_refused(run, workdir):
    experiment = run(["can"], push=False)
    assert experiment.reasons[0] == "It lacks 1 class that version 1 serves: cup."
    run(seed=2)
    prune_workdir(workdir, None)
    with pytest.raises(InputError, match="pruned or deleted"):
        scripted_promotion(workdir.root, experiment.run_id, replace=True)


def test_a_model_that_fails_its_test_request_is_not_pushed_and_no_report_says_so(run, workdir):
    def mislabelled(fn_args):
        scripted_run_fn(fn_args)
        ModelVersion(Path(fn_args.serving_model_dir)).classes_file.write_text("cup\ncan\n")

    with pytest.raises(ShelfsightError, match="failed its test request.*classes.txt"):
        run(run_fn=mislabelled, check=None)
    failed = list_runs(workdir, None)[-1]
    assert (failed.status, failed.pushed, workdir.versions("shop")) == ("failed", False, [1])
    assert outcome(failed.report).endswith("It does not mean that the model is served.")


def test_after_a_rollback_during_a_run_the_gate_takes_the_version_that_is_left(run, workdir):
    run(seed=4)

    def rolled_back_meanwhile(fn_args):
        unchecked_rollback(workdir)
        scripted_run_fn(fn_args)

    result = run(seed=3, steps=9, run_fn=rolled_back_meanwhile)
    assert (result.verdict, result.baseline.version, result.version) == ("pushed", 1, 3)


def test_fine_tuning_keeps_its_source_and_that_ones_photos_through_a_rollback(
    run, workdir, exported_model
):
    source = ModelVersion(shutil.copytree(exported_model, workdir.model_dir("shop") / "2"))
    shutil.copy(ModelVersion(workdir.model_dir("shop") / "1").classes_file, source.classes_file)
    weights, last = source.weights_file.read_bytes(), read_dataset(run.data).only("eval").images[3:]
    source.write_training_photos(TrainingPhotos.of(last))

    def rolled_back_meanwhile(fn_args):
        unchecked_rollback(workdir)
        assert Path(fn_args.custom_config["weights"]["file"]).read_bytes() == weights
        scripted_run_fn(fn_args)

    result = run(seed=3, fine_tune_from="2", run_fn=rolled_back_meanwhile)
    assert (result.metrics["map50"], result.baseline.version) == (1, 1)
    assert "the model that this one was fine-tuned from was trained on them" in result.notes[0]
    assert workdir.served("shop").training_photos().unseen(last) == []


def test_a_training_photo_is_known_again_after_it_was_resized_and_saved_anew(tmp_path):
    def images(name, pictures):
        files = {f"{n}.jpg": (content, []) for n, content in enumerate(pictures)}
        return read_dataset(write_folder(tmp_path / name, files), keep_repeats=True).images

    stored = TrainingPhotos.of(images("old", [encode(scene(1)), encode(scene(2))])).to_bytes()
    larger = Image.open(io.BytesIO(encode(scene(2)))).resize((320, 192))
    unseen = TrainingPhotos.from_bytes(stored).unseen(
        images("new", map(encode, (larger, scene(3))))
    )
    assert [image.file for image in unseen] == ["1.jpg"]
