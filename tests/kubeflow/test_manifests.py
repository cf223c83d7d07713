import re
from pathlib import Path

import pytest
import yaml
from kubernetes_support import ROOT, schema_errors

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.storage.workdir import Workdir

MANIFESTS = sorted((ROOT / "kubeflow/manifests").glob("*.yaml"))
OBJECTS = {item["kind"]: item for f in MANIFESTS for item in yaml.safe_load_all(f.read_text())}


@pytest.mark.parametrize("file", MANIFESTS, ids=lambda file: file.name)
def test_it_passes_the_schemas(file):
    assert schema_errors(file) == []


def test_the_server_watches_the_folder_that_runs_push_to():
    cluster, pod = Cluster(image="any"), OBJECTS["Deployment"]["spec"]["template"]["spec"]
    claim = pod["volumes"][0]["persistentVolumeClaim"]["claimName"]
    assert claim == cluster.volume == OBJECTS["PersistentVolumeClaim"]["metadata"]["name"]
    [container] = pod["containers"]
    variables = {entry["name"]: entry["value"] for entry in container["env"]}
    assert container["volumeMounts"][0]["mountPath"] == cluster.mount
    assert Path(variables["MODEL_BASE_PATH"]) == Workdir(cluster.workdir).models


def test_the_image_runs_as_the_user_that_the_volume_is_opened_to():
    *_, user = re.findall(r"^USER (\d+):(\d+)$", (ROOT / "kubeflow/Dockerfile").read_text(), re.M)
    group = OBJECTS["Pod"]["spec"]["securityContext"]["fsGroup"]
    assert group != 0 and user == (str(group), str(group))


def test_the_image_gets_every_module():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    sent = {path for line in lines if line.startswith("!") for path in ROOT.glob(line[1:])}
    packages = [file.parent for file in ROOT.glob("[!.]*/__init__.py")]
    modules = [*ROOT.glob("*.py"), *(file for top in packages for file in top.rglob("*.py"))]
    assert len(modules) > 50
    assert [file for file in modules if not sent & {file, *file.parents}] == []
