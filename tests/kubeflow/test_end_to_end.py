"""Two runs of a compiled package through kfp.local, on real photos, MySQL and S3.

The second trains for one step, in two pods of a real Kubernetes control plane.
"""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from bucket_support import s3_bucket
from command_support import shelfsight
from kfp_support import Package, in_processes, make_volume, run_locally
from kubernetes_support import Kubernetes
from lxml import etree
from mysql_support import mysql
from serving_support import wait_until

from shelfsight.kubeflow.package import compile_package
from shelfsight.kubeflow.steps import launch_node, start_run
from shelfsight.storage.paths import place

pytestmark = [pytest.mark.xdist_group("kubeflow"), pytest.mark.slow]

FORM = {"name": "raccoons", "model": "ssd_mobile", "steps": 60, "batch_size": 8, "workers": 1}
FORM["min_map"] = 0.0
OPTIONS = {"input_size": 96, "recognizer": "off", "publish": "s3://shop/pushed"}
TRAIN, EVAL = 24, 8


def copy_photos(source, target):
    labels = sorted((source / "annotations").glob("*.xml"))[: TRAIN + EVAL]
    for index, label in enumerate(labels):
        folder = target / ("train" if index < TRAIN else "test")
        folder.mkdir(parents=True, exist_ok=True)
        for file in (label, *(source / "images").glob(f"{label.stem}.*")):
            shutil.copy(file, folder)


@pytest.fixture(scope="module")
def cluster(plane, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubeflow")
    mount = make_volume(folder / "volume")
    copy_photos(shared / "datasets/raccoon", mount / "浣熊 [1]")
    settings = {"image": "python-shelfsight", "mount": str(mount), "metadata_secret": "mysql"}
    compile_package(folder / "package.yaml", None, settings | {"data": "浣熊 [1]"} | FORM | OPTIONS)
    package = Package((folder / "package.yaml").read_text())
    kubernetes = Kubernetes(plane, folder)
    with (
        mysql(8) as database,
        s3_bucket(),
        kubernetes.running() as pod,
        patch.dict(os.environ, pod),
    ):
        secret = {name.rpartition("_")[2].lower(): value for name, value in database.items()}
        first = run_locally(package, folder / "artifacts", secret)
        assert not first.failed, first.logs[first.failed]
        assert not kubernetes.pods
        second = run_locally(package, folder / "artifacts", secret, steps=1, workers=2)
        workdir = mount / "shelfsight-runs"

        def ask(*command):
            done = shelfsight(*command, "--json", "--workdir", workdir, env=os.environ | database)
            return json.loads(done.stdout)

        yield SimpleNamespace(**locals(), data=mount / "浣熊 [1]", runs=ask("runs"))


def test_the_first_run_pushes_a_model_that_the_steps_show(cluster):
    pushed, outputs = cluster.workdir / "models/raccoons/1", cluster.first.outputs
    assert (pushed / "saved_model.pb").is_file() and len(outputs) == 14
    assert place("s3://shop/pushed/models/raccoons/1/saved_model.pb").is_file()
    summary = json.loads((pushed / "assets.extra/evaluation.json").read_text())
    shown = outputs["report"]
    assert shown["metrics"].metadata.items() >= (summary["metrics"] | {"blessed": 1}).items()
    assert summary["metrics"]["map50"] > 0
    report = Path(shown["report"].path).read_text()
    assert "Passed the gate" in report and "Pushed as" not in report
    assert "Pushed as version 1" in (pushed / "assets.extra/report.html").read_text()

    matrix = shown["confusion_matrix"].metadata["confusionMatrix"]
    assert [label["displayName"] for label in matrix["annotationSpecs"]][0] == "raccoon"
    boxes = sum(len(etree.parse(f).findall("object")) for f in cluster.data.glob("test/*.xml"))
    assert sum(matrix["rows"][0]["row"]) == boxes

    data_report = Path(outputs["voc-example-gen"]["data_report"].path).read_text()
    assert "raccoon" in data_report and "data:image/" in data_report
    assert Path(outputs["pusher"]["verdict"].path).read_text().startswith("# Pushed as version 1")
    assert "step 60/60" in cluster.first.logs["trainer"]


def test_a_worse_model_is_refused_against_it_and_fails_the_run(cluster):
    run = cluster.second
    assert run.failed == "gate-verdict", run.logs[run.failed or "gate-verdict"]
    assert "Refused." in run.logs["gate-verdict"]
    assert [version.name for version in (cluster.workdir / "models/raccoons").iterdir()] == ["1"]
    shown = run.outputs["report"]["metrics"].metadata
    served = cluster.first.outputs["report"]["metrics"].metadata["map50"]
    assert (shown["blessed"], shown["baseline_version"]) == (0, 1)
    assert shown["map50"] < shown["baseline_map50"] == pytest.approx(served)
    verdict = Path(run.outputs["pusher"]["verdict"].path).read_text()
    assert verdict.startswith("# Refused") and "more than the tolerance" in verdict


def test_its_workers_were_pods_and_are_gone(cluster):
    assert cluster.kubernetes.exit_statuses() == [0, 0]
    wait_until(lambda: not cluster.kubernetes.leftovers())


def test_runs_and_lineage_read_mysql(cluster):
    assert not (cluster.workdir / "metadata.sqlite").exists()
    facts = [[run[key] for key in ("runner", "status", "verdict")] for run in cluster.runs]
    assert facts == [["kubeflow", "finished", "pushed"], ["kubeflow", "finished", "refused"]]
    ran = {name for name, step in cluster.runs[1]["components"].items() if not step["cached"]}
    assert ran == {"Trainer", "Baseline", "Evaluator", "Report", "Pusher"}

    lineage = cluster.ask("lineage", 1)
    data = [lineage["data"][key] for key in ("folder", "train_images", "eval_images")]
    assert data == [str(cluster.data), TRAIN, EVAL]
    assert lineage["run_id"] == Path(cluster.first.outputs["start"]["Output"]).name
    assert all(Path(artifact["path"]).is_dir() for artifact in lineage["artifacts"].values())


def test_the_workers_find_the_weights_on_the_volume(cluster):
    jobs = [json.loads(job.read_text()) for job in cluster.workdir.rglob("job.json")]
    assert [Path(job["weights_file"]).is_relative_to(cluster.mount) for job in jobs] == [True] * 2


def test_the_password_is_in_no_file_and_no_log(cluster):
    from shelfsight.kubeflow.compiled_run import CompiledRun

    files = [file for file in cluster.folder.rglob("*") if file.is_file()]
    assert {"package.yaml", "plan.json", "run.log"} <= {file.name for file in files}
    logs = [*cluster.first.logs.values(), *cluster.second.logs.values()]
    compiled = CompiledRun.read(cluster.first.outputs["start"]["Output"]).pipeline
    for content in (compiled, *map(str.encode, logs), *map(Path.read_bytes, files)):
        assert cluster.secret["password"].encode() not in content


def test_a_recurring_run_works_only_on_new_data(cluster):
    settings = cluster.package.tasks["start"]["inputs"]["parameters"]["cluster"]
    nodes = list(cluster.runs[0]["components"])

    def recur(nodes):
        start = (start_run, settings["runtimeValue"]["constant"], cluster.data.name, FORM, OPTIONS)
        [run_dir] = in_processes([start], cluster.database)
        for node in nodes:
            in_processes([(launch_node, run_dir, node)], cluster.database)
        run = cluster.ask("runs")[-1]
        return run, {name for name, step in run["components"].items() if not step["cached"]}

    run, ran = recur(nodes)
    assert (ran, run["verdict"], run["version"]) == ({"Pusher"}, "already served", 1)

    label = next(cluster.data.glob("train/*.xml"))
    original = label.read_text()
    try:
        label.write_text(original.replace("<name>raccoon<", "<name>panda<"))
        assert recur(["VocExampleGen"])[1] == {"VocExampleGen"}
    finally:
        label.write_text(original)
