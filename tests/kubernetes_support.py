"""A real Kubernetes control plane with RBAC, on loopback. It has no node, so a small kubelet of
ours runs its pods as processes."""

import json
import os
import re
import secrets
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import requests
from servers import ROOT, flags, free_ports, listens, program, started, write_certificate
from werkzeug.serving import make_server

STEP_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "trainer-step"},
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


@contextmanager
def control_plane(folder):
    etcd, api, controllers, kubectl = (
        program(name, "kubernetes")
        for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
    )
    (certificate, key), token = write_certificate(folder), secrets.token_hex(8)
    store, peers, port = free_ports(3)
    plane = SimpleNamespace(url=f"https://127.0.0.1:{port}", certificate=certificate, token=token)
    plane.kubectl, plane.admin = kubectl, _kubeconfig(folder / "admin", plane, token)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    store_options = {
        "data-dir": folder / "etcd",
        "listen-peer-urls": f"http://127.0.0.1:{peers}",
        **dict.fromkeys(
            ("listen-client-urls", "advertise-client-urls"), f"http://127.0.0.1:{store}"
        ),
    }
    api_options = {
        "etcd-servers": f"http://127.0.0.1:{store}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": folder / "tokens",
        "authorization-mode": "RBAC",
        "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
        "service-account-issuer": plane.url,
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.96.0.0/24",
    }
    controller_options = {
        "kubeconfig": plane.admin,
        "controllers": "job,garbagecollector,serviceaccount,deployment,replicaset",
        "leader-elect": "false",
        "secure-port": 0,
    }

    def is_ready():
        return listens(port) and _ask(plane, "GET", "/readyz").ok

    with (
        started([etcd, *flags(store_options)], folder / "etcd.log", lambda: listens(store)),
        started([api, *flags(api_options)], folder / "api.log", is_ready),
        started([controllers, *flags(controller_options)], folder / "jobs.log", lambda: True),
    ):
        yield plane


def _ask(plane, method, path, **settings):
    headers = {"Authorization": f"Bearer {plane.token}"}
    headers["Content-Type"] = "application/merge-patch+json"
    verify = str(plane.certificate)
    return requests.request(method, plane.url + path, headers=headers, verify=verify, **settings)


def _kubeconfig(file, plane, token, namespace="default"):
    server = {"server": plane.url, "certificate-authority": str(plane.certificate)}
    context = {"cluster": "it", "user": "it", "namespace": namespace}
    settings = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": context}],
        "clusters": [{"name": "it", "cluster": server}],
        "users": [{"name": "it", "user": {"token": token}}],
    }
    file.write_text(json.dumps(settings))
    return file


class Kubernetes:
    """A new namespace with our manifests, and the pod of a training step."""

    def __init__(self, plane, folder):
        self.plane, self.folder, self.name = plane, folder, f"shop-{secrets.token_hex(3)}"
        self.pods, self.processes = {}, {}  # By name: all workers that there have been.
        self.script = None  # Python to run in place of the pod's command.
        self.pending = None  # The status of pods that never start.
        self._ports = defaultdict(lambda: free_ports(1)[0])  # In place of the cluster's DNS.

    def kubectl(self, *arguments, given=None):
        command = [self.plane.kubectl, "--kubeconfig", self.plane.admin, "-n", self.name]
        command += ["--cache-dir", self.plane.admin.with_name("cache"), *arguments]
        done = subprocess.run(command, input=given, capture_output=True, text=True)
        assert not done.returncode and not done.stderr, done.stderr
        return done.stdout

    def items(self, kind, labels=""):
        group = "apis/batch/v1" if kind == "jobs" else "api/v1"
        path = f"/{group}/namespaces/{self.name}/{kind}"
        return _ask(self.plane, "GET", path, params={"labelSelector": labels}).json()["items"]

    def leftovers(self):
        found = [one for kind in ("jobs", "services", "pods") for one in self.items(kind)]
        names = [one["metadata"]["name"] for one in found]
        return [name for name in names if name.startswith("shelfsight-workers")]

    def exit_statuses(self):
        return [process.poll() for process in self.processes.values()]

    @contextmanager
    def running(self):
        """Gives the variables of the training step's pod."""
        self.kubectl("create", "namespace", self.name)
        self.kubectl("create", "serviceaccount", "pipeline-runner")
        self.kubectl("apply", "-f", ROOT / "kubeflow/manifests/permissions.yaml")
        self.kubectl("create", "-f", "-", given=json.dumps(STEP_POD))
        token = self.kubectl("create", "token", "pipeline-runner", "--duration=3h").strip()
        login = _kubeconfig(self.folder / "kubeconfig", self.plane, token, self.name)
        ended = threading.Event()
        kubelet = threading.Thread(target=self._kubelet, args=[ended])
        with ExitStack() as stack:
            kubelet.start()
            stack.callback(self._kill_all_but, [])
            stack.callback(kubelet.join)
            stack.callback(ended.set)
            yield {"KUBECONFIG": str(login), "KFP_POD_NAME": "trainer-step"}

    def _kubelet(self, ended):
        while not ended.wait(0.3):
            pods = {p["metadata"]["name"]: p for p in self.items("pods", "shelfsight/workers")}
            self.pods |= pods
            self._kill_all_but(
                [n for n, p in pods.items() if "deletionTimestamp" not in p["metadata"]]
            )
            for name, pod in pods.items():
                if name not in self.processes and not self.pending and self._has_address(pod):
                    self._start(name, pod)
                status = self._status(name) if name in self.processes else self.pending
                if status and status.get("phase") != pod["status"]["phase"]:
                    path = f"/api/v1/namespaces/{self.name}/pods/{name}/status"
                    _ask(self.plane, "PATCH", path, json={"status": status})

    def _has_address(self, pod):
        """What it takes for HOSTNAME.SUBDOMAIN to resolve."""
        return any(
            service["metadata"]["name"] == pod["spec"]["subdomain"]
            and service["spec"]["clusterIP"] == "None"
            and service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
            for service in self.items("services")
        )

    def _start(self, name, pod):
        [container], spec = pod["spec"]["containers"], pod["spec"]
        variables = _variables(container, pod["metadata"]["annotations"])
        cluster, task = map(json.loads(variables["TF_CONFIG"]).get, ("cluster", "task"))
        assert (
            cluster[task["type"]][task["index"]] == f"{spec['hostname']}.{spec['subdomain']}:2222"
        )
        local = {k: [f"localhost:{self._ports[host]}" for host in v] for k, v in cluster.items()}
        variables["TF_CONFIG"] = json.dumps({"cluster": local, "task": task})
        arguments = ["-c", self.script] if self.script else container["command"][1:]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, *arguments],
                env=os.environ | variables,
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )

    def _status(self, name):
        phase, state, code = "Running", {"running": {}}, self.processes[name].poll()
        if code is not None:
            end = {"exitCode": code, "reason": "Error" if code else "Completed"}
            end |= {"exitCode": 137, "reason": "OOMKilled"} if code == -9 else {}
            end["message"] = (self.folder / f"{name}.log").read_text()[-2048:]
            phase, state = "Failed" if code else "Succeeded", {"terminated": end}
        return {"phase": phase, "containerStatuses": [{"name": "worker", "state": state}]}

    def _kill_all_but(self, names):
        for name in self.processes.keys() - names:
            self.processes[name].kill()
            self.processes[name].wait()


def _variables(container, annotations):
    """As the kubelet makes them: `$(NAME)` is replaced if NAME comes earlier."""
    made = {}
    for entry in container["env"]:
        field = entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "''").split("'")[1]
        text = entry.get("value") or annotations[field]
        made[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda use: made.get(use[1], use[0]), text)
    return made
