import ast
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from make_venv import python_version
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from serving_support import dead_address
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
LAYERS = ["cli", "components", "data", "kubeflow", "pipeline", "serving", "storage"]
LAYERS += ["trainer_module", "transforms", "evaluation", "support"]
SOURCE = {
    file.relative_to(ROOT).as_posix()
    for file in [
        *ROOT.glob("*.py"),
        ROOT / "py.typed",
        *(f for layer in LAYERS for f in (ROOT / layer).rglob("*")),
    ]
    if file.is_file() and "__pycache__" not in file.parts
}

pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in [*SOURCE, "pyproject.toml", "README.md", "LICENSE"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    build = [find_uv_bin(), "build", "--wheel", "--no-build-isolation", "--python", sys.executable]
    subprocess.run(build, cwd=folder, check=True, capture_output=True)
    with ZipFile(next(folder.glob("dist/*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_module_and_asset_under_one_name(wheel):
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {f"shelfsight/{name}" for name in SOURCE}


def test_all_that_is_imported_is_declared_and_pinned(wheel):
    metadata = next(name for name in wheel.namelist() if name.endswith("/METADATA"))
    lines = wheel.read(metadata).decode().splitlines()
    needs = [Requirement(x.partition(": ")[2]) for x in lines if x.startswith("Requires-Dist: ")]
    declared = {canonicalize_name(n.name) for n in needs if not n.marker or n.marker.evaluate()}

    imported = set()
    for name in (name for name in SOURCE if name.endswith(".py")):
        for node in ast.walk(ast.parse((ROOT / name).read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    installed = [d for d in distributions() if canonicalize_name(d.name) in declared]
    provided = {file.parts[0].removesuffix(".py") for d in installed for file in d.files}
    assert imported - sys.stdlib_module_names - provided == {"shelfsight"}

    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line[0].isalpha()]
    assert declared <= {pin.name for pin in pins if not pin.marker or pin.marker.evaluate()}


def test_the_light_install_has_all_that_its_commands_import(wheel, tmp_path, sample_folder):
    source = Path(wheel.filename).parents[1]
    shutil.copytree(ROOT / "light", source / "light")
    venv, uv = tmp_path / "venv", find_uv_bin()
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", venv, source / "light"], check=True)
    assert sum(file.lstat().st_size for file in venv.rglob("*")) < 300e6

    def said(*arguments):
        done = subprocess.run([venv / "bin/shelfsight", *arguments], capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "Ready for" in said("check", sample_folder, "--report", tmp_path / "data.html")
    with dead_address() as dead:
        assert "No model server answers" in said("predict", sample_folder, "--server", dead)
    subprocess.run([venv / "bin/python", "-c", "import shelfsight.serving.web"], check=True)
    assert "needs the full install" in said("run", sample_folder)


@pytest.mark.parametrize(
    "system, machine, glibc, expected",
    [
        ("Linux", "x86_64", "2.36", "3.10"),
        ("Linux", "x86_64", "2.39", "3.11"),
        ("Linux", "x86_64", "2.41", "3.11"),
        ("Darwin", "arm64", "", "3.11"),
        ("Linux", "x86_64", "", None),
        ("Linux", "aarch64", "2.41", None),
        ("Darwin", "x86_64", "", None),
        ("Windows", "AMD64", "", None),
    ],
)
def test_set_up_picks_the_python_whose_tfx_installs(system, machine, glibc, expected):
    assert python_version(system, machine, glibc) == expected
