import hashlib
import json
import shutil

import pytest
from command_support import shelfsight
from scripted_model import photo, write_folder, write_model

from shelfsight.cli.tables import print_evaluation
from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.pipeline.evaluate import evaluate_folder
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError

pytestmark = pytest.mark.xdist_group("evaluate")

CUP, SHOE = LabelledObject("[red]cup", (10, 10, 42, 42)), LabelledObject("鞋", (100, 20, 250, 150))
PHOTOS = [photo(number) for number in range(3)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    files = {"test/0.png": [CUP, SHOE], "test/1.png": [CUP], "train/2.png": [CUP]}
    labelled = {file: (PHOTOS[n], objects) for n, (file, objects) in enumerate(files.items())}
    return write_folder(tmp_path_factory.mktemp("data"), labelled)


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    """Version 1 is served and finds every cup. Version 2, withdrawn, finds only the first."""
    root, cup = tmp_path_factory.mktemp("work"), [Detection(CUP.name, 0.9, CUP.box)]
    trained_on = [hashlib.sha256(PHOTOS[2]).hexdigest()]
    write_model(root / "w/models/shop/1", [CUP.name], dict.fromkeys(PHOTOS, cup), trained_on)
    write_model(root / "w/withdrawn/shop/2", [CUP.name], {PHOTOS[0]: cup})
    return Workdir((root / "w").rename(root / "工作 [1]*"))


def evaluate(data, workdir, version=None, split=None, skip_invalid=False):
    return evaluate_folder(data, workdir, None, version, split, skip_invalid)


def test_the_command_prints_json_and_no_noise(data, workdir):
    done = shelfsight("evaluate", data, "--workdir", workdir.root, "--json")
    result = json.loads(done.stdout)
    assert done.stderr == ""
    assert (result["name"], result["version"], result["images"]) == ("shop", 1, 2)
    assert result["metrics"] == {"map50": 0.5, "map50_voc07": 0.5, "map": 0.5}
    assert result["sizes"] == {"small": 1, "medium": 1, "large": 0}
    assert result["notes"] == ["The model does not know these classes, which count as 0: 鞋."]


def test_a_withdrawn_version(data, workdir):
    assert evaluate(data, workdir, version=2).classes[CUP.name].ap50 == 0.5


@pytest.mark.parametrize(("split", "images"), [("train", "1 image,"), ("all", "3 images,")])
def test_says_when_the_model_was_trained_on_the_images(data, workdir, split, images):
    assert f"trained on 1 of the {images}" in evaluate(data, workdir, split=split).notes[-1]


def test_the_table_keeps_names_as_text(data, workdir, capsys):
    print_evaluation(evaluate(data, workdir))
    printed = capsys.readouterr()
    rows = [line.split() for line in printed.out.splitlines()]
    assert ["[red]cup", "2", "1.000", "1.000", "1.000"] in rows
    assert ["(all)", "3", "0.500", "0.500", "0.500"] in rows
    assert "鞋" in printed.err


def test_an_unknown_version_is_refused(data, workdir):
    with pytest.raises(InputError, match="--version must be one of: 1, 2"):
        evaluate(data, workdir, version=0)


def test_a_split_with_nothing_to_find_is_refused(tmp_path, workdir):
    write_folder(tmp_path, {"test/0.png": (PHOTOS[0], []), "train/1.png": (PHOTOS[1], [CUP])})
    with pytest.raises(InputError, match="no box to find with --split eval. Try --split all"):
        evaluate(tmp_path, workdir)


def test_of_a_folder_with_no_split_all_that_is_new_to_the_model_is_scored(tmp_path, workdir):
    labelled = {f"{number}.png": (photo(number), [CUP]) for number in range(30)}
    write_folder(tmp_path, labelled | {"bad.png": (b"no image", [CUP])})
    with pytest.raises(InputError, match="bad.png"):
        evaluate(tmp_path, workdir)
    result = evaluate(tmp_path, workdir, skip_invalid=True)
    assert (result.split, result.images) == ("unseen", 29)
    assert result.metrics["map50"] == pytest.approx(2 / 29)
    assert result.notes == [
        "The model was trained on 1 of the 30 images, so they are left out.",
        "Skipped for errors: bad.png.",
    ]


def test_an_eval_split_loses_the_photos_that_the_model_trained_on(tmp_path, workdir):
    write_folder(tmp_path, {f"test/{n}.png": (photo(n), [CUP]) for n in (1, 2, 3)})
    assert evaluate(tmp_path, workdir).metrics["map50"] == 0.5


def test_a_damaged_model_gets_a_plain_error(tmp_path, data, workdir):
    shutil.copytree(workdir.models, tmp_path / "models")
    (tmp_path / "models/shop/1/saved_model.pb").write_bytes(b"cut short")
    with pytest.raises(ShelfsightError, match="shop/1 can't be loaded"):
        evaluate(data, Workdir(tmp_path))
