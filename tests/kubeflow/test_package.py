import os
import re
from unittest.mock import patch

import pytest
from kfp_support import Package

from shelfsight.kubeflow.package import compile_package
from shelfsight.kubeflow.parameters import run_flags
from shelfsight.support.errors import InputError


@pytest.fixture
def package(package_file):
    return Package(package_file.read_text())


@pytest.fixture
def compiled(tmp_path):
    def make(config=None, **flags):
        compile_package(tmp_path / "package.yaml", config, {"image": "shelfsight:1"} | flags)
        return Package((tmp_path / "package.yaml").read_text())

    return make


def test_with_sqlite_no_two_steps_run_at_once(package):
    before = [name for names in package.edges.values() for name in names]
    assert sorted(before) == sorted(package.edges.keys() - {"gate-verdict"})


def test_the_graph_has_the_edges_of_tfx(compiled):
    assert compiled(metadata_secret="mysql").edges == {
        "start": [],
        "voc-example-gen": ["start"],
        "schema-gen": ["start"],
        "baseline": ["recognizer"],
        "recognizer": ["trainer", "voc-example-gen"],
        "statistics-gen": ["voc-example-gen"],
        "example-validator": ["schema-gen", "statistics-gen"],
        "anomaly-gate": ["example-validator"],
        "transform": ["anomaly-gate", "schema-gen", "voc-example-gen"],
        "trainer": ["transform"],
        "evaluator": ["baseline", "recognizer", "voc-example-gen"],
        "report": ["baseline", "evaluator", "trainer", "voc-example-gen"],
        "pusher": ["baseline", "evaluator", "recognizer", "report", "trainer", "voc-example-gen"],
        "gate-verdict": ["pusher"],
    }


def test_each_step_is_one_that_the_backend_runs(package):
    for name, task in package.tasks.items():
        # Argo's rule for names.
        assert re.fullmatch("[a-z][a-z0-9-]*", name) and task["taskInfo"]["name"] == name
        assert not task.get("cachingOptions", {}).get("enableCache")
        assert package.container(name)["image"] == "example.com/shelfsight:1"
        assert "pip install" not in " ".join(package.container(name)["command"])
        mount = {"constant": "shelfsight", "mountPath": "/mnt/shelfsight"}
        assert package.pod(name) == {"pvcMount": [mount]}


def test_the_form_has_typed_fields_with_the_defaults_of_run(package):
    assert {name: (f["parameterType"], f["defaultValue"]) for name, f in package.form.items()} == {
        "data": ("STRING", "photos"),
        "name": ("STRING", ""),
        "model": ("STRING", "auto"),
        "steps": ("NUMBER_INTEGER", 0),
        "batch_size": ("NUMBER_INTEGER", 8),
        "workers": ("NUMBER_INTEGER", 1),
        "parameter_servers": ("NUMBER_INTEGER", 0),
        "catalog": ("STRING", ""),
        "min_map": ("NUMBER_DOUBLE", 0.4),
        "options": ("STRUCT", {}),
    }
    inputs = package.tasks["start"]["inputs"]["parameters"]
    assert all(inputs[name] == {"componentInputParameter": name} for name in package.form)


def test_the_outputs_have_the_types_that_the_ui_draws(package):
    assert {
        (task, artifact["artifactType"]["schemaTitle"])
        for task in package.tasks
        for artifact in package.component(task)
        .get("outputDefinitions", {})
        .get("artifacts", {})
        .values()
    } == {
        ("voc-example-gen", "system.HTML"),
        ("report", "system.Metrics"),
        ("report", "system.ClassificationMetrics"),
        ("report", "system.HTML"),
        ("pusher", "system.Markdown"),
    }


def test_only_training_makes_requests(compiled):
    package = compiled(cpu=3.5, memory="8Gi", gpus=2, module_file="with_a_run_fn.py")
    assert [task for task in package.tasks if "resources" in package.container(task)] == ["trainer"]
    requests = package.container("trainer")["resources"]
    assert (requests["cpuRequest"], requests["memoryRequest"]) == (3.5, 8.589934592)
    assert requests["accelerator"].items() >= {"type": "nvidia.com/gpu", "count": "2"}.items()


def test_a_step_that_waits_for_workers_holds_no_gpu(compiled):
    assert "resources" not in compiled(gpus=1).container("trainer")


def test_steps_get_the_s3_server_and_its_secret(compiled):
    package = compiled(s3_endpoint="http://minio:9000", s3_secret="minio", publish="s3://a/b")
    assert package.defaults["options"] == {"publish": "s3://a/b"}
    for task in ("start", "pusher"):
        assert package.container(task)["env"] == [
            {"name": "AWS_ENDPOINT_URL", "value": "http://minio:9000"}
        ]
        [secret] = package.pod(task)["secretAsEnv"]
        assert secret["keyToEnv"][0] == {"secretKey": "accesskey", "envVar": "AWS_ACCESS_KEY_ID"}


def test_mysql_is_named_by_a_secret_alone(compiled, tmp_path):
    url, password = "SHELFSIGHT_METADATA_URL", "SHELFSIGHT_METADATA_PASSWORD"
    with patch.dict(os.environ, {url: "mysql://me@127.0.0.1:1/runs", password: "open-sesame"}):
        package = compiled(metadata_secret="database")
    assert not re.search("open-sesame|mysql:", (tmp_path / "package.yaml").read_text())
    keys = [{"secretKey": "url", "envVar": url}, {"secretKey": "password", "envVar": password}]
    for task in package.tasks:
        assert package.pod(task)["secretAsEnv"] == [{"secretName": "database", "keyToEnv": keys}]


def test_a_config_file_and_flags_fill_the_form(compiled, tmp_path):
    config = tmp_path / "options.yaml"
    config.write_text("steps: 40\nmin-map: 0.5\nweights: only/on/the/volume\ninput_size: 96\n")
    defaults = compiled(config, data="货架", min_map=0.6).defaults
    assert [defaults[key] for key in ("data", "steps", "min_map")] == ["货架", 40, 0.6]
    assert defaults["options"] == {"weights": "only/on/the/volume", "input_size": "96"}


def test_a_package_for_a_bucket_mounts_no_volume(compiled):
    package = compiled(bucket="gs://shop/models", metadata_secret="mysql")
    assert {key for task in package.tasks for key in package.pod(task)} == {"secretAsEnv"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"image": "two words"}, "--image must be"),
        ({"memory": "8"}, "--memory must be a size with a unit"),
        ({"memory": "8GB"}, "--memory must be a size with a unit"),
        ({"cpu": float("nan")}, "--cpu must be"),
        ({"gpus": -1}, "--gpus must be"),
        ({"volume": "My_Claim"}, "--volume must be"),
        ({"mount": "relative"}, "--mount must be an absolute path"),
        ({"bucket": "gs://shop"}, "--bucket needs --metadata-secret"),
        ({"bucket": "gs://shop", "volume": "claim"}, "--bucket takes the place of --volume"),
        ({"bucket": "/shop", "metadata_secret": "mysql"}, "--bucket must be a URL"),
        ({"bucket": "s3://shop"}, "not in s3://.*--publish"),
        ({"bucket": "hdfs://shop", "metadata_secret": "mysql"}, "not in hdfs://"),
        ({"beam_args": ["--runner=FlinkRunner"]}, "Dockerfile.beam"),
        ({"model": "yolo"}, "--model"),
        ({"workers": 3}, "multiple of workers"),
        ({"beam_args": ["--runner=DaskRunner"]}, "loses records"),
        ({"beam_args": ["--s3_secret_access_key=open-sesame"]}, "credential"),
        ({"beam_args": ["--flink_master=http://me:open-sesame@127.0.0.1"]}, "credential"),
    ],
)
def test_wrong_settings_are_refused(compiled, tmp_path, flags, message):
    with pytest.raises(InputError, match=message) as refusal:
        compiled(**flags)
    assert "open-sesame" not in str(refusal.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["package.json", "missing/package.yaml"])
def test_a_wrong_output_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="--output"):
        compile_package(tmp_path / name, None, {"image": "shelfsight:1"})


def test_a_filled_in_form_becomes_flags():
    fields = {"name": " ", "model": "ssd_mobile ", "steps": 0, "min_map": 0}
    flags = run_flags(fields, {"skip-invalid": True, "seed": None})
    assert flags == {"model": "ssd_mobile", "min_map": 0, "skip_invalid": True}
    with pytest.raises(InputError, match="steps has a field of its own"):
        run_flags(fields, {"steps": 5})
