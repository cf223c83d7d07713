"""`submit` against a stand-in for KFP's REST API, v2beta1.

Bodies are held against the models that KFP generates from its API spec.
"""

import json
import socket
from pathlib import Path

import kfp_server_api as api
import pytest
from command_support import shelfsight
from flask import Flask, abort, redirect, request
from kfp_support import Package
from kubernetes_support import serving

from shelfsight.kubeflow import submit
from shelfsight.support.errors import InputError, ShelfsightError

KINDS = {"STRING": str, "NUMBER_INTEGER": int, "NUMBER_DOUBLE": float, "STRUCT": dict}


def fitting(model, body):
    for key, value in body.items():
        [field] = [field for field, name in model.attribute_map.items() if name == key]
        if inner := getattr(api, model.openapi_types[field], None):
            fitting(inner, value)
    return body


class Pipelines:
    def __init__(self):
        self.stored = {"pipelines": [], "pipeline_versions": [], "experiments": [], "runs": []}
        self.packages, self.token = {}, None
        self.app = app = Flask(__name__)
        app.before_request(self.check_login)
        for method, path, view in [
            ("GET", "healthz", lambda: {"multi_user": bool(self.token)}),
            ("GET", "pipelines", lambda: self.find("pipelines")),
            ("GET", "pipelines/<id>/versions", lambda id: self.find("pipeline_versions", id)),
            ("GET", "experiments", lambda: self.find("experiments")),
            ("POST", "pipelines/upload", self.upload),
            ("POST", "pipelines/upload_version", lambda: self.version(request.args["pipelineid"])),
            ("POST", "experiments", self.experiment),
            ("POST", "runs", self.run),
        ]:
            app.add_url_rule(f"/apis/v2beta1/{path}", method + path, view, methods=[method])

    def check_login(self):
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return redirect("/login")
        return None

    def add(self, kind, model, body):
        if any(body["display_name"] == other["display_name"] for other in self.stored[kind]):
            abort(409)
        body = body | {f"{kind[:-1]}_id": f"{kind[:-1]}-{len(self.stored[kind])}"}
        self.stored[kind].append(fitting(model, body))
        return body

    def find(self, kind, pipeline=None):
        [wanted] = json.loads(request.args["filter"])["predicates"]
        assert wanted["operation"] in ("EQUALS", 1)
        scope = (
            ("pipeline_id", pipeline) if pipeline else ("namespace", request.args.get("namespace"))
        )
        found = [
            item
            for item in self.stored[kind]
            if item[wanted["key"]] == wanted["stringValue"]
            and (item.get(scope[0]) or None) == (scope[1] or None)
        ]
        return {kind: found, "total_size": len(found)} if found else {}

    def upload(self):
        body = {"display_name": request.args["name"], "namespace": request.args.get("namespace")}
        pipeline = self.add("pipelines", api.V2beta1Pipeline, body)
        self.version(pipeline["pipeline_id"])
        return pipeline

    def version(self, pipeline):
        body = {"display_name": request.args["name"], "pipeline_id": pipeline}
        version = self.add("pipeline_versions", api.V2beta1PipelineVersion, body)
        self.packages[version["pipeline_version_id"]] = request.files["uploadfile"].read()
        return version

    def experiment(self):
        return self.add("experiments", api.V2beta1Experiment, request.json)

    def run(self):
        version = request.json["pipeline_version_reference"]["pipeline_version_id"]
        form = Package(self.packages[version]).form
        for name, value in request.json["runtime_config"]["parameters"].items():
            if name not in form or not isinstance(value, KINDS[form[name]["parameterType"]]):
                return {"code": 3, "message": f"the pipeline has no such parameter: {name}"}, 400
        return self.add("runs", api.V2beta1Run, request.json)


@pytest.fixture
def kfp(monkeypatch, tmp_path):
    # The client would read the login that the user has saved.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("kfp.Client._LOCAL_KFP_CONTEXT", str(tmp_path / "context.json"))
    monkeypatch.delenv(submit.TOKEN_VARIABLE, raising=False)
    pipelines = Pipelines()
    with serving(pipelines.app) as pipelines.host:
        yield pipelines


def send(package, host, namespace=None, image=None, **flags):
    return submit.submit_run(package, image, host, namespace, "trials", None, flags)


def test_it_uploads_the_package_and_starts_a_run(kfp, package_file):
    options = ["--data", "货架", "--steps", 50, "--min-map", 0, "--json"]
    done = shelfsight("kubeflow", "submit", package_file, "--host", f"{kfp.host}/#/runs", *options)
    [run], [experiment] = kfp.stored["runs"], kfp.stored["experiments"]
    assert json.loads(done.stdout)["url"] == f"{kfp.host}/#/runs/details/{run['run_id']}"
    assert done.stderr == ""
    assert run["runtime_config"]["parameters"] == {"data": "货架", "steps": 50, "min_map": 0}
    assert run["experiment_id"] == experiment["experiment_id"]
    version = run["pipeline_version_reference"]["pipeline_version_id"]
    assert kfp.packages[version] == package_file.read_bytes()


def test_only_a_changed_package_is_a_new_version(kfp, package_file):
    first, again = send(package_file, kfp.host), send(package_file, kfp.host)
    changed = send(None, kfp.host, image="shelfsight:2")
    assert first["version_id"] == again["version_id"] != changed["version_id"]
    assert b"shelfsight:2" in kfp.packages[changed["version_id"]]
    assert [len(kfp.stored[kind]) for kind in ("pipelines", "experiments", "runs")] == [1, 1, 3]


def test_a_multi_user_kubeflow_gets_the_token_and_the_namespace(kfp, package_file, monkeypatch):
    kfp.token = "open-sesame"
    with pytest.raises(ShelfsightError, match="asks for a login.*SHELFSIGHT_KFP_TOKEN"):
        send(package_file, kfp.host, "shop")
    monkeypatch.setenv(submit.TOKEN_VARIABLE, "open-sesame\n")
    for _ in range(2):
        send(package_file, kfp.host, "shop")
    owned = kfp.stored["pipelines"] + kfp.stored["experiments"]
    assert [item["namespace"] for item in owned] == ["shop", "shop"]


def test_the_servers_refusal_is_passed_on(kfp, package_file, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text(package_file.read_text().replace("batch_size", "images"))
    with pytest.raises(ShelfsightError, match="answered 400.*no such parameter: batch_size"):
        send(other, kfp.host, batch_size=4)


def test_a_host_that_is_not_there_gets_one_line(package_file):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        host = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        done = shelfsight("kubeflow", "submit", package_file, "--host", host, status=1)
    [line] = done.stderr.splitlines()
    assert f"does not answer at {host}" in line and "refused" in line


def test_a_silent_host_and_a_wrong_path_are_told_apart(kfp, package_file, monkeypatch):
    with pytest.raises(ShelfsightError, match=r"is not the API.*\(status 404\)"):
        send(package_file, f"{kfp.host}/elsewhere")
    monkeypatch.setattr(submit, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ShelfsightError, match="does not answer.*timed out"):
            send(package_file, host)


def test_wrong_input_reaches_no_server(kfp, package_file):
    address = kfp.host.removeprefix("http://")
    for host in (address, f"http://me:open-sesame@{address}"):
        with pytest.raises(InputError, match="--host must look like"):
            send(package_file, host)
    for package, message in ((None, "Name a package"), (Path("missing.yaml"), "missing.yaml")):
        with pytest.raises(InputError, match=message):
            send(package, kfp.host)
    assert not any(kfp.stored.values())
