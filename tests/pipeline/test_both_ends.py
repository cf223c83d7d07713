"""From a YOLO zip of crowded photos, through tiles, to Python, a CSV file, ONNX and TFLite."""

import csv
import json
import shutil
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from command_support import shelfsight as command
from export_support import as_the_docs_say, without_tensorflow
from PIL import Image, ImageDraw

import shelfsight
from shelfsight.evaluation.scoring.boxes import overlaps
from shelfsight.support.errors import InputError

pytestmark = pytest.mark.xdist_group("both_ends")

COLOURS = {"=red": (220, 30, 30), "蓝 <b>": (30, 60, 220)}


def shelf(seed, columns=8, rows=6):
    """A product in each cell of 50 pixels, and their names and boxes."""
    chance, photo, products = Random(seed), Image.new("RGB", (50 * columns, 50 * rows), "wheat"), []
    for x, y in ((50 * x, 50 * y) for x in range(columns) for y in range(rows)):
        x, y, name = x + chance.randint(2, 16), y + chance.randint(2, 16), chance.choice([*COLOURS])
        box = (x, y, x + chance.randint(20, 30), y + chance.randint(20, 30))
        ImageDraw.Draw(photo).rectangle(box, COLOURS[name], "black")
        products.append((name, box))
    return photo, products


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("both-ends")
    for number in range(9):
        photo, products = shelf(number)
        split = folder / "export" / ("train" if number < 6 else "valid")
        (split / "images").mkdir(parents=True, exist_ok=True)
        (split / "labels").mkdir(exist_ok=True)
        photo.save(split / f"images/{number}.jpg", quality=95)
        rows = (
            f"{[*COLOURS].index(n)} {(a + c) / 800} {(b + d) / 600} {(c - a) / 400} {(d - b) / 300}"
            for n, (a, b, c, d) in products
        )
        (split / f"labels/{number}.txt").write_text("\n".join(rows))
    settings = f"train: ../train/images\nval: ../valid/images\nnames: {[*COLOURS]}"
    (folder / "export/data.yaml").write_text(settings, "utf-8")
    data, work = shutil.make_archive(folder / "shop", "zip", folder / "export"), folder / "work"
    options = {"steps": 120, "input_size": 96, "recognizer": "off"}
    record, model = shelfsight.run(data, work, **options), shelfsight.load(work)
    photo, products = shelf(100)
    photo.save(file := folder / "new.png")
    return SimpleNamespace(**locals())


def assert_finds(products, found, least_overlap=0.5):
    """Each product once, by its name."""
    assert len(found) == len(products)
    fits = overlaps(
        np.array([b for _, b in products], float)[:, None], np.array([b for _, b in found])
    )
    assert fits.max(axis=1).min() > least_overlap
    assert [found[n][0] for n in fits.argmax(axis=1)] == [name for name, _ in products]


def named_boxes(prediction):
    return [(found.name, found.box) for found in prediction.detections]


def test_the_run_chose_tiles_and_says_so_in_its_lineage(story):
    assert story.record.pushed and story.record.metrics["map50"] > 0.95
    lineage = json.loads(command("lineage", 1, "--workdir", story.work, "--json").stdout)
    assert lineage["detector_choice"].startswith("ssd_mobile, on tiles of 160 pixels, since")
    assert (lineage["name"], lineage["options"]["tiles"]) == ("shop", 160)


@pytest.mark.parametrize("columns, rows", [(8, 6), (6, 20), (9, 7)])
def test_every_product_is_found_once_in_a_photo_of_any_shape(story, columns, rows):
    photo, products = shelf(101, columns, rows)
    assert_finds(products, named_boxes(story.model.detect(photo)))


def test_stock_tensorflow_gives_the_same_answer(story):
    import tensorflow as tf

    served = tf.saved_model.load(str(story.model.files.folder)).signatures["serving_default"]
    answer = served(image_bytes=[story.file.read_bytes()] * 2)
    scores = [found.score for found in story.model.detect(story.file).detections]
    np.testing.assert_allclose(answer["detection_scores"][1, : len(scores)], scores, atol=5e-3)


def test_tiles_need_no_tensorflow(story):
    assert without_tensorflow(story.work, story.file) == story.model.detect(story.file).counts()


def test_every_kind_of_input_gives_the_same_prediction(story):
    inputs = [
        story.file,
        str(story.file),
        story.file.read_bytes(),
        story.photo,
        np.asarray(story.photo),
    ]
    first, *others = story.model.detect(inputs)
    assert others == [first] * 4
    assert first.counts() == {name: [n for n, _ in story.products].count(name) for name in COLOURS}
    assert others[-1].plot().size == (400, 300) and "蓝 &lt;b&gt;" in first._repr_html_()
    with pytest.raises(InputError, match=r"must be uint8 .* not float64"):
        story.model.detect(np.zeros((9, 9, 3)))
    with pytest.raises(InputError, match="holds no served model"):
        shelfsight.load(story.folder)


def test_predict_needs_no_server_and_writes_counts_that_stay_text(story):
    file, ask = (
        story.folder / "counts.csv",
        ("predict", story.file, "--model", story.work / "models/shop/1"),
    )
    command(*ask, "--csv", file)
    rows = list(csv.DictReader(file.open(encoding="utf-8-sig")))
    expected = story.model.detect(story.file).counts()
    assert {row["name"]: int(row["count"]) for row in rows} == {
        "'=red": expected["=red"],
        "蓝 <b>": expected["蓝 <b>"],
    }
    assert "something else than counts" in command(*ask, "--csv", story.file, status=2).stderr


def test_the_same_zip_with_a_new_warning_trains_nothing(story):
    story.photo.save(story.folder / "export/unlabelled.jpg")
    shutil.make_archive(story.folder / "shop", "zip", story.folder / "export")
    again = shelfsight.run(story.data, story.work, **story.options)
    assert again.components["Trainer"].cached and again.verdict == "already served"
    assert "unlabelled.jpg" in (story.folder / again.report).read_text()


@pytest.mark.parametrize("format", ["onnx", "tflite"])
def test_the_exported_file_runs_alone_as_the_docs_say(story, format):
    file = story.folder / f"model.{format}"
    done = command(
        "export", "--format", format, "--output", file, "--workdir", story.work, "--json"
    )
    result = json.loads(done.stdout)
    assert result["served_metrics"]["map"] == pytest.approx(story.record.metrics["map"], abs=1e-3)
    assert result["metrics"]["map"] == pytest.approx(story.record.metrics["map"], abs=0.03)
    found = [
        (name, np.multiply(box, (400, 300) * 2))
        for name, _, box in as_the_docs_say(file, story.file)
    ]
    assert_finds(named_boxes(story.model.detect(story.file)), found, least_overlap=0.9)
    Image.new("RGB", (400, 300), "wheat").save(empty := story.folder / "empty.png")
    assert as_the_docs_say(file, empty) == []
