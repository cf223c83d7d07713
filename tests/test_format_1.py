"""A work folder that release 0.2.0 made, with its own code from this repository's history."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from command_support import built_once, shelfsight
from product_pictures import pack_shot
from serving_support import serving

from shelfsight.pipeline.fine_tuning import photos_of_source

pytestmark = pytest.mark.xdist_group("format 1")

RELEASE = "0fa8c49"
QUICK = ["--min-map", 0, "--tolerance", 1, "--batch-size", 4]


@pytest.fixture(scope="session")
def released(tmp_path_factory, sample_folder):
    """Version 1 has had 40 steps, and version 2 one."""
    archive = subprocess.run(
        ["git", "archive", "--prefix=shelfsight/", RELEASE],
        cwd=Path(__file__).parents[1],
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip(f"This checkout's history lacks commit {RELEASE}")

    def build(folder):
        shutil.copytree(sample_folder, folder / "shop")
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        old = os.environ | {"PYTHONPATH": str(folder)}
        shelfsight("--version", status=2, env=old)  # It had none, so this is the old code.
        for steps in (40, 1):
            run = ["run", folder / "shop", "--steps", steps, "--input-size", 96, *QUICK]
            shelfsight(*run, "--workdir", folder / "work", env=old)
        for command in (["runs"], ["lineage", 2]):
            said = shelfsight(*command, "--json", "--workdir", folder / "work", env=old).stdout
            (folder / f"{command[0]}.json").write_text(said)

    return built_once(tmp_path_factory, "format 1", build)


@pytest.fixture
def work(released, tmp_path):
    return shutil.copytree(released / "work", tmp_path / "work")


def ask(work, *command, status=0):
    return json.loads(shelfsight(*command, "--json", "--workdir", work, status=status).stdout)


def within(old, new):
    """Whether `new` says all that `old` did."""
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def test_its_history_reads_as_it_did(released):
    for command in (["runs"], ["lineage", 2]):
        before = json.loads((released / f"{command[0]}.json").read_text())
        assert within(before, ask(released / "work", *command))


def test_it_is_served_and_rolled_back(released, work):
    photo = next(released.glob("shop/*/*.jpg"))
    assert ask(work, "rollback") == {"name": "shop", "version": 1, "previous": 2, "withdrawn": [2]}
    with serving(work) as server:
        [answer] = ask(work, "predict", photo, "--server", server.grpc, "--threshold", 0)
    assert answer["version"] == 1 and answer["detections"]
    scored = ask(work, "evaluate", released / "shop")["metrics"]
    assert scored == pytest.approx(ask(work, "lineage", 1)["metrics"], abs=1e-3)


def test_it_takes_a_product_from_a_pack_shot(work, tmp_path):
    picture = pack_shot("COLA", tmp_path / "cola.png")
    added = ask(work, "catalog", "add", "Cola", picture, "--tolerance", 1)
    assert (added["version"], added["baseline"]["version"]) == (3, 2)
    assert ask(work, "lineage", 3)["recognizer"]["catalog"] == {"Cola": 1}


def test_it_is_fine_tuned_from_and_pruned(released, work):
    checkpoint = next(work.glob("checkpoints/shop/*/step-*.npz"))
    trained_on = (work / "models/shop/1/assets.extra/training_images.txt").read_text().split()
    assert sorted(photos_of_source(checkpoint).fingerprints) == trained_on

    barely = ["--steps", 1, "--learning-rate", 1e-9, "--recognizer", "off", *QUICK]
    tuned = ask(work, "run", released / "shop", "--fine-tune-from", 1, *barely)
    source = ask(work, "lineage", 1)
    assert (tuned["version"], tuned["baseline"]["version"]) == (3, 2)
    assert source["metrics"]["map50"] > 0.03
    assert tuned["metrics"] == pytest.approx(source["metrics"], abs=0.02)
    assert ask(work, "lineage", 3)["options"]["input_size"] == 96

    ask(work, "prune")
    assert not list(work.glob("checkpoints/shop/*"))
    assert len(list(work.glob("runs/shop/*/VocExampleGen"))) == 1
    assert [run["model_version"] for run in ask(work, "runs")] == [1, 2, 3]
