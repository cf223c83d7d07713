"""A stand-in for the Kubernetes API on loopback, whose pods are processes on this machine."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from flask import Flask, request
from werkzeug.serving import make_server

ROOT = Path(__file__).parents[1]
NAMESPACE, TOKEN = "shop", "stand-in-token"
STEP_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "trainer-step", "uid": "uid-of-the-step"},
    "spec": {
        "serviceAccountName": "pipeline-runner",
        "imagePullSecrets": [{"name": "registry-login"}],
        "containers": [
            {"name": "wait", "image": "argoexec"},
            {"name": "main", "image": "example.com/python-shelfsight:1"},
        ],
    },
}


@contextmanager
def serving(app):
    """Gives the address of a Flask app."""
    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()


def schema_errors(file):
    """What Kubernetes' strict schemas say against the objects of a file."""
    # A program apart: were it installed here, each import of TFX would import it too.
    tool = shutil.which("kubernetes-validate", path=f"{ROOT}/.tools/bin:{os.environ['PATH']}")
    if not tool:
        pytest.skip("kubernetes-validate is not installed (`uv tool install kubernetes-validate`)")
    lines = []
    for version in ("1.28", "1.37"):
        command = [tool, "--strict", "--kubernetes-version", version, file]
        lines += subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert len(lines) == 2 * len(list(yaml.safe_load_all(file.read_text()))), lines
    return [line for line in lines if not line.startswith("INFO")]


class Kubernetes:
    """Allows what manifests/permissions.yaml grants. Pods start once a Service names them."""

    def __init__(self, folder):
        self.folder, self.created, self.live, self.processes = folder, [], {}, []
        role = next(yaml.safe_load_all((ROOT / "kubeflow/manifests/permissions.yaml").read_text()))
        self.granted = {
            (group, resource, verb)
            for rule in role["rules"]
            for group in rule["apiGroups"]
            for resource in rule["resources"]
            for verb in rule["verbs"]
        }
        self.script = None  # Python to run in place of the pod's command.
        self.pending = None  # The status of pods that never start.
        self.outages = 0  # How many questions about the Job are answered with 503.

    @contextmanager
    def running(self):
        """Gives the variables of the training step's pod."""
        app = Flask(__name__)
        for prefix, group in (("api/v1", ""), ("apis/batch/v1", "batch")):
            for tail in ("", "/<name>"):
                rule = f"/{prefix}/namespaces/{NAMESPACE}/<resource>{tail}"
                methods = ["GET", "POST", "DELETE"]
                app.add_url_rule(
                    rule, rule, self._answer, defaults={"group": group}, methods=methods
                )
        with serving(app) as address:
            context = {"cluster": "it", "user": "it", "namespace": NAMESPACE}
            settings = {
                "current-context": "it",
                "contexts": [{"name": "it", "context": context}],
                "clusters": [{"name": "it", "cluster": {"server": address}}],
                "users": [{"name": "it", "user": {"token": TOKEN}}],
            }
            (self.folder / "kubeconfig").write_text(json.dumps(settings))
            try:
                yield {"KUBECONFIG": f"{self.folder}/kubeconfig", "KFP_POD_NAME": "trainer-step"}
            finally:
                self._kill_pods()

    def _answer(self, group, resource, name=None):
        verb = {"POST": "create", "DELETE": "delete"}.get(request.method, "get" if name else "list")
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return {"message": "Unauthorized"}, 401
        if (group, resource, verb) not in self.granted:
            return {"message": f"{resource} is forbidden: cannot {verb}"}, 403
        match verb, resource:
            case "create", _:
                return self._create(request.json), 201
            case "get", "pods":
                return STEP_POD
            case "list", "pods":
                key, value = request.args["labelSelector"].split("=")
                labels = self.live["Job"]["spec"]["template"]["metadata"]["labels"]
                return {"items": self._pods() if labels[key] == value else []}
            case "get", "jobs":
                self.outages -= 1
                return ({}, 503) if self.outages >= 0 else {"status": self._job_status()}
            case "delete", "jobs":
                self._delete_job(name, request.json.get("propagationPolicy", "Orphan"))
                return {}

    def _create(self, manifest):
        self.created.append(manifest)
        metadata = manifest["metadata"] | {"uid": f"uid-{len(self.created)}"}
        self.live[manifest["kind"]] = manifest | {"metadata": metadata}
        if len(self.live) == 2 and self.pending is None:
            self._start_pods(self.live["Job"], self.live["Service"])
        return self.live[manifest["kind"]]

    def _delete_job(self, name, policy):
        job = self.live.pop("Job")
        assert job["metadata"]["name"] == name
        if policy != "Orphan":
            self._kill_pods()
            owners = self.live.get("Service", job)["metadata"]["ownerReferences"]
            if owners[0]["uid"] == job["metadata"]["uid"]:
                del self.live["Service"]

    def _start_pods(self, job, service):
        template, name = job["spec"]["template"], job["metadata"]["name"]
        # What it takes for JOB-INDEX.SERVICE to resolve.
        assert job["spec"]["completionMode"] == "Indexed" and service["spec"]["clusterIP"] == "None"
        assert template["spec"]["subdomain"] == service["metadata"]["name"]
        assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
        domain = f"{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
        probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(job["spec"]["parallelism"])]
        dns = {f"{name}-{i}.{domain}": probe.getsockname()[1] for i, probe in enumerate(probes)}
        for probe in probes:
            probe.close()
        [container] = template["spec"]["containers"]
        arguments = ["-c", self.script] if self.script else container["command"][1:]
        for index in range(len(probes)):
            variables = _variables(container, index)
            for host, port in dns.items():
                variables["TF_CONFIG"] = variables["TF_CONFIG"].replace(host, f"localhost:{port}")
            with (self.folder / f"{index}.log").open("w") as log:
                self.processes.append(
                    subprocess.Popen(
                        [sys.executable, *arguments],
                        env=os.environ | variables,
                        cwd=self.folder,
                        stdout=log,
                        stderr=log,
                    )
                )

    def _job_status(self):
        statuses = [process.poll() for process in self.processes]
        if any(statuses):
            message = "Job has reached the specified backoff limit"
            return {"conditions": [{"type": "Failed", "status": "True", "message": message}]}
        if statuses and None not in statuses:
            return {"conditions": [{"type": "Complete", "status": "True"}]}
        return {"active": self.live["Job"]["spec"]["parallelism"]}

    def _pods(self):
        if self.pending is not None:
            return [{"status": status | {"phase": "Pending"}} for status in self.pending]
        return [self._pod(index, process.poll()) for index, process in enumerate(self.processes)]

    def _pod(self, index, code):
        phase, state = "Running", {"running": {}}
        if code is not None:
            end = {"exitCode": code, "reason": "Error" if code else "Completed"}
            end |= {"exitCode": 137, "reason": "OOMKilled"} if code == -9 else {}
            end["message"] = (self.folder / f"{index}.log").read_text()[-2048:]
            phase, state = "Failed" if code else "Succeeded", {"terminated": end}
        status = {"phase": phase, "containerStatuses": [{"state": state}]}
        return {"metadata": {"name": f"worker-{index}"}, "status": status}

    def _kill_pods(self):
        for process in self.processes:
            process.kill()
            process.wait()


def _variables(container, index):
    """As the kubelet makes them: `$(NAME)` is replaced if NAME comes earlier."""
    fields = {"metadata.annotations['batch.kubernetes.io/job-completion-index']": str(index)}
    made = {}
    for entry in container["env"]:
        text = entry.get("value") or fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
        made[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda use: made.get(use[1], use[0]), text)
    return made
