import re
from pathlib import Path

import yaml
from servers import ROOT

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.storage.workdir import Workdir

MANIFESTS = sorted((ROOT / "kubeflow/manifests").glob("*.yaml"))
OBJECTS = {item["kind"]: item for f in MANIFESTS for item in yaml.safe_load_all(f.read_text())}


def test_the_beam_image_has_the_boot_program_of_our_beam():
    [version] = re.findall(r"_sdk:(.*)", (ROOT / "kubeflow/Dockerfile.beam").read_text())
    assert (
        f'apache-beam=={version} ; python_version == "3.11"'
        in (ROOT / "requirements.txt").read_text()
    )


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
    [chown] = OBJECTS["Job"]["spec"]["template"]["spec"]["containers"]
    assert chown["command"] == ["chown", ":".join(user), Cluster(image="any").mount]


def test_the_image_gets_every_module():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    sent = {path for line in lines if line.startswith("!") for path in ROOT.glob(line[1:])}
    packages = [file.parent for file in ROOT.glob("[!.]*/__init__.py")]
    modules = [*ROOT.glob("*.py"), *(file for top in packages for file in top.rglob("*.py"))]
    assert len(modules) > 50
    assert [file for file in modules if not sent & {file, *file.parents}] == []
