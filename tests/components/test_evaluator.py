"""The real ExampleGen, Evaluator and Report in a real pipeline, on models with known answers."""

import hashlib
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import tensorflow_model_analysis as tfma
from component_support import example_gen_for
from scoring_support import coco_reference
from scripted_model import photo, write_folder, write_model
from tfx import v1 as tfx
from tfx.components.evaluator.executor import Executor
from tfx.orchestration.metadata import Metadata
from tfx.types import standard_artifacts

from shelfsight.components.beam_setup import use_local_runner
from shelfsight.components.evaluator import create_evaluator
from shelfsight.components.report import Report
from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.data.reading import read_dataset
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.support import digests

BOXES = {"cup": (10, 10, 60, 60), "鞋": (100, 20, 180, 120), "pen": (200, 100, 290, 190)}
PHOTOS = [photo(number) for number in range(4)]
TRUTH = [LabelledObject(name, box) for name, box in BOXES.items()]
LABELLED = {f"test/{number}.png": (content, TRUTH) for number, content in enumerate(PHOTOS)}


def finds(called=None, **counts):
    """A model that finds each class in so many of the four photos, which gives AP count / 4."""
    names = {name: (called or {}).get(name, name) for name in counts}
    answers = {
        content: [Detection(names[n], 0.9, BOXES[n]) for n in counts if number < counts[n]]
        for number, content in enumerate(PHOTOS)
    }
    return {"classes": list(names.values()), "answers": answers}


def run_gate(root, new, served=None, labelled=LABELLED, beam_args=(), **options):
    use_local_runner()
    write_folder(root / "data", labelled | {"train/0.png": (photo(99), TRUTH)})
    (root / "log").mkdir()
    history = {"steps": [1, 700], "losses": {"total": [3, 1]}}
    (root / "log/history.json").write_text(json.dumps(history))

    def imported(name, kind, **properties):
        return tfx.dsl.Importer(str(root / name), kind, custom_properties=properties).with_id(name)

    nodes = {
        "examples": example_gen_for(read_dataset(root / "data"), root),
        "model_run": imported("log", standard_artifacts.ModelRun),
    }
    for key, model in {"model": new, "baseline_model": served}.items():
        if model:
            write_model(root / key / "Format-Serving", **model)
            nodes[key] = imported(key, standard_artifacts.Model, version=7, tfx_version="1.16.0")
    channels = {key: next(iter(node.outputs.values())) for key, node in nodes.items()}
    given, options = {"baseline_model": None} | channels, GateOptions(**{"min_map": 0.3} | options)
    model_run = given.pop("model_run")
    gate = create_evaluator(**given, options=options).with_beam_pipeline_args(beam_args)
    report = Report(
        examples=given["examples"],
        baseline_model=given["baseline_model"],
        evaluation=gate.outputs["evaluation"],
        model_run=model_run,
        model_name="shop",
        gate_options=options.model_dump_json(),
        code="",
    )
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(str(root / "mlmd.sqlite"))
    components = [*nodes.values(), gate, report]
    tfx.orchestration.LocalDagRunner().run(
        tfx.dsl.Pipeline("gate", str(root / "out"), store, components=components)
    )
    with Metadata(store) as metadata:
        blessing, evaluation, report = (
            metadata.store.get_artifacts_by_type(kind)[0]
            for kind in ("ModelBlessing", "ModelEvaluation", "ModelReport")
        )
    summary = json.loads(Path(report.uri, "summary.json").read_bytes())
    assert json.loads(report.custom_properties["summary"].string_value) == summary
    assert summary["blessed"] == Path(blessing.uri, "BLESSED").exists()
    page = Path(report.uri, "report.html").read_text("utf-8")
    return SimpleNamespace(**summary, page=page, evaluation=evaluation.uri)


def test_it_is_the_stock_evaluator():
    examples = tfx.dsl.Channel(standard_artifacts.Examples)
    gate = create_evaluator(
        examples, tfx.dsl.Channel(standard_artifacts.Model), None, GateOptions()
    )
    assert (gate.id, gate.executor_spec.executor_class) == ("Evaluator", Executor)


def test_editing_the_metric_changes_the_cache_key(monkeypatch):
    channels = map(tfx.dsl.Channel, [standard_artifacts.Examples, standard_artifacts.Model])
    arguments = (*channels, None, GateOptions())
    before = create_evaluator(*arguments).exec_properties
    assert create_evaluator(*arguments).exec_properties == before
    real = digests.code_digest
    monkeypatch.setattr(digests, "code_digest", lambda f: "x" if f.name == "coco.py" else real(f))
    assert create_evaluator(*arguments).exec_properties != before


def test_scores_equal_pycocotools_on_boxes_that_lie_on_its_limits(tmp_path):
    """As float32 fractions of 301 and 203, these miss 32 x 32 and IoU 0.5 or 0.75 by a hair."""
    scenes = {"test/empty.png": ([], [Detection("cup", 0.65, (5, 5, 50, 50))])}
    for n in range(1, 9):
        truth = [
            LabelledObject("cup", (n, n, n + 32, n + 32)),
            LabelledObject("pen", (100 + n, 50, 196 + n, 146), difficult=n == 3),
        ]
        scenes[f"test/{n}.png"] = (
            truth,
            [
                Detection("cup", n / 10, (n, n, n + 32, n + 16)),
                Detection("pen", 0.5, (100 + n, 50, 172 + n, 146)),
            ],
        )
    photos = {file: photo(number, (301, 203)) for number, file in enumerate(scenes)}
    model = {"classes": ["pen", "cup"], "answers": {photos[f]: scenes[f][1] for f in scenes}}
    result = run_gate(tmp_path, model, labelled={f: (photos[f], scenes[f][0]) for f in scenes})

    expected = coco_reference(scenes)
    assert result.metrics["map"] == pytest.approx(expected["map"], abs=1e-9)
    assert result.sizes == pytest.approx(expected["sizes"], abs=1e-9)
    assert result.metrics["map50"] == pytest.approx(((2 + 6 * 8 / 9) / 8 + 1) / 2)
    assert (result.blessed, result.baseline, result.images, result.advice) == (True, None, 9, [])
    [overall] = tfma.load_metrics(result.evaluation)
    in_tfma = {m.key.name: m.value.double_value.value for m in overall.metric_keys_and_values}
    assert in_tfma["map50"] == result.metrics["map50"]
    assert in_tfma["map_small"] == result.sizes["small"]


def test_a_first_model_below_the_floor_is_refused(tmp_path):
    result = run_gate(tmp_path, finds(cup=3, 鞋=0, pen=0))
    assert not result.blessed
    assert result.reasons == ["Its score (map50) of 0.250 is below the minimum of 0.3."]
    assert "--steps 1400" in result.advice[0]
    assert "pen, 鞋" in result.advice[1]
    assert result.page.count("data:image/") == 8  # Each of the four photos has a mistake.


def test_an_added_class_does_not_hide_that_the_others_got_worse(tmp_path):
    result = run_gate(tmp_path, finds(cup=3, pen=4, 鞋=4), finds(鞋=4, cup=4))
    assert result.metrics["map50"] > result.baseline["metrics"]["map50"] == pytest.approx(2 / 3)
    assert not result.blessed
    assert result.reasons[0] == (
        "On the same 4 photos and the 2 classes that both models know, its map50 is 0.875 against "
        "1.000 for version 7, the one being served (95% interval of the change: -0.375 to +0.000)."
    )
    assert result.reasons[2].endswith("the mean of the two is more than the tolerance of 0.02.")
    assert "cup (1.00 to 0.75)" in result.advice[1]
    assert "--tolerance 0.07" in result.advice[-1]


@pytest.mark.parametrize("who", ["served", "new"])
def test_photos_that_either_model_trained_on_do_not_count(tmp_path, who):
    """Only the last photo tells the two apart."""
    models = {"new": finds(cup=3, pen=3, 鞋=3), "served": finds(cup=4, pen=4, 鞋=4)}
    models[who]["trained_on"] = [hashlib.sha256(PHOTOS[3]).hexdigest()]
    result = run_gate(tmp_path, **models)
    assert (result.blessed, result.images, result.metrics["map50"]) == (True, 3, 1)
    assert result.baseline["leaked_images"] == (who == "served")
    culprit = "version 7" if who == "served" else "the model that this one was fine-tuned from"
    assert result.notes[0] == (
        f"1 of the 4 eval photos are left out of all scores, because {culprit} was trained on them."
    )


def test_with_no_photo_left_nothing_is_blessed(tmp_path):
    perfect = finds(cup=4, pen=4, 鞋=4)
    leaked = {"trained_on": [hashlib.sha256(content).hexdigest() for content in PHOTOS]}
    result = run_gate(tmp_path, perfect, perfect | leaked, min_map=0)
    assert (result.blessed, result.images) == (False, 0)
    assert result.advice[0].startswith("Add eval photos")


def test_an_added_hard_class_and_a_drop_within_tolerance_pass_on_two_workers(tmp_path):
    workers = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]
    new, served = finds(cup=3, pen=0, 鞋=4), finds(鞋=4, cup=4)
    result = run_gate(
        tmp_path, new, served, tolerance=0.125, beam_args=[*workers, "--sdk_container_image=none"]
    )
    assert result.blessed
    assert result.baseline["compared"] == {"new": 0.875, "served": 1.0}
    assert "within the tolerance of 0.125" in result.reasons[-1]
    assert "The model hardly ever finds: pen." in result.notes


def test_a_model_that_lacks_a_served_class_is_not_blessed(tmp_path):
    result = run_gate(tmp_path, finds(cup=4, pen=4), finds(cup=4, pen=4, 鞋=4))
    assert not result.blessed
    assert result.reasons[0] == "It lacks 1 class that version 7 serves: 鞋."
    assert "--drop-class '鞋', or --replace" in result.advice[0]


def test_a_floor_and_a_tolerance_of_zero_pass_a_model_that_finds_nothing(tmp_path):
    nothing = finds(cup=0, pen=0, 鞋=0)
    result = run_gate(tmp_path, nothing, nothing, min_map=0, tolerance=0)
    assert (result.blessed, result.metrics["map50"], result.score_threshold) == (True, 0, 0.5)
