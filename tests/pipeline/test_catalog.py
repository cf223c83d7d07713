"""A product is added to a detector that was trained with no recognizer."""

import json
import shutil
from collections import Counter
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from command_support import shelfsight
from export_support import as_the_docs_say, without_tensorflow
from lxml import html
from PIL import Image
from pipeline_support import scripted_run
from product_pictures import carton, pack_shot
from scripted_model import photo

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject
from shelfsight.data.sample.scene import HEIGHT, WIDTH, draw_scene
from shelfsight.evaluation.scoring.boxes import RankedDetections, overlaps
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.serving.turns import CallerLeft
from shelfsight.storage.atomic import write_whole
from shelfsight.storage.catalog import Catalog
from shelfsight.storage.version import ModelVersion
from shelfsight.trainer_module.models.recognizer.naming import Objects
from shelfsight.trainer_module.recognizing.building import fit_namer
from shelfsight.trainer_module.recognizing.gallery import Gallery

pytestmark = pytest.mark.xdist_group("catalog")


@pytest.fixture(scope="module")
def story(tmp_path_factory, sample_folder, exported_model):
    folder = tmp_path_factory.mktemp("catalog")
    work = folder / "work [1]"

    def trained(fn_args):
        shutil.copytree(exported_model, fn_args.serving_model_dir, dirs_exist_ok=True)

    plain = scripted_run(sample_folder, work, name="shop", run_fn=trained, min_map=0.1)
    picture = pack_shot("COLA", folder / "cola.png")
    done = shelfsight("catalog", "add", "Cola", picture, "--workdir", work, "--json")
    # So brief a training leaves some products at the very threshold, on either side by chance.
    write_whole(ModelVersion(work / "models/shop/2").threshold_file, b"0.35\n")
    model, added = LoadedModel(work / "models/shop/2"), json.loads(done.stdout)

    image, [covered, *others] = draw_scene(Random(1), "phone")
    left, top, right, bottom = map(int, covered.box)
    image.paste(carton("COLA").convert("RGB").resize((right - left, bottom - top)), (left, top))
    image.save(folder / "shelf.jpg", quality=95)
    return SimpleNamespace(**locals(), shelf=(folder / "shelf.jpg").read_bytes())


def shown(outputs):
    found = RankedDetections.from_outputs(outputs, WIDTH, HEIGHT)
    return found[found.scores >= outputs["score_threshold"]]


def name_at(found, box):
    fits = overlaps(found.boxes, np.array(box, float))
    assert fits.max() > 0.4
    return found.names[fits.argmax()]


@pytest.mark.parametrize("format", ["onnx", "tflite"])
def test_the_exported_files_name_the_new_product_as_the_docs_say(story, format):
    from shelfsight.trainer_module.export.portable.files import write_files

    version = ModelVersion(story.work / "models/shop/2")
    written = write_files(version, format, story.folder / f"shop.{format}", None, {})
    products = as_the_docs_say(written.files[0], story.folder / "shelf.jpg", recognizer=True)
    served, sure = shown(story.model.detect(story.shelf)), [p for p in products if p[1] > 0.45]
    for name, score, box in sure:
        row = overlaps(served.boxes, np.multiply(box, (WIDTH, HEIGHT) * 2)).argmax()
        assert (served.names[row], served.scores[row]) == (name, pytest.approx(score, abs=0.1))
    names = Counter(name for name, _, _ in products)
    assert sure and names["Cola"] == 1 and not Counter(served.names[served.scores > 0.5]) - names
    scored = written.load()(Image.open(story.folder / "shelf.jpg"))
    assert scored["detection_scores"].max() == pytest.approx(max(score for _, score, _ in products))


def test_the_new_product_is_named_and_the_known_ones_do_no_worse(story):
    assert story.added["pushed"] and "Trainer" not in story.added["components"]
    assert story.added["metrics"]["map50"] > story.plain.metrics["map50"] - 0.02
    before = LoadedModel(story.work / "models/shop/1").detect(story.shelf)
    assert b"Cola" not in before["detection_names"]
    after = shown(story.model.detect(story.shelf))
    assert name_at(after, story.covered.box) == "Cola" and list(after.names).count("Cola") == 1
    labels = json.loads((story.work / "models/shop/2/assets.extra/evaluation.json").read_text())
    assert "Cola" not in labels["confusion"]["labels"]  # It is in none of the eval photos.


def test_the_saved_model_alone_gives_the_same_names_in_stock_ops(story, tmp_path):
    shutil.copytree(
        story.work / "models/shop/2", tmp_path / "2", ignore=lambda *_: ["assets.extra"]
    )
    serve = tf.saved_model.load(str(tmp_path / "2")).signatures["serving_default"]
    outputs = serve(image_bytes=tf.constant([photo(0), story.shelf]))
    stock = shown({name: rows[1].numpy() for name, rows in outputs.items()})
    ours = shown(story.model.detect(story.shelf))
    for box, name, score in zip(ours.boxes[:2], ours.names, ours.scores, strict=False):
        [row] = np.flatnonzero(np.abs(stock.boxes - box).max(axis=1) < 0.5)
        assert (stock.names[row], stock.scores[row]) == (name, pytest.approx(score, abs=0.1))


def test_the_python_api_needs_no_tensorflow_to_name(story):
    counts = without_tensorflow(story.work / "models/shop/2", story.folder / "shelf.jpg")
    assert counts == Counter(shown(story.model.detect(story.shelf)).names) and "Cola" in counts


def test_naming_stops_when_the_caller_leaves(story):
    with pytest.raises(CallerLeft):
        story.model.run([story.shelf], is_wanted=lambda: False)


def test_the_report_shows_what_finding_and_naming_cost_and_the_look_alikes(story):
    page = html.parse(story.added["report"]).getroot().get_element_by_id("recognizer")
    losses = [float(tile.text.lstrip("−")) for tile in page.iterfind(".//b")]
    assert sum(losses) == pytest.approx(1 - story.added["metrics"]["map50"], abs=0.002)
    pairs = [[name.text for name in pair.iterfind(".//bdi")] for pair in page.iterfind(".//figure")]
    assert pairs and all(len(set(pair)) == 2 for pair in pairs)


def test_without_its_last_product_the_model_is_the_plain_detector_again(story):
    done = shelfsight(
        "catalog", "remove", "cola", "--workdir", story.work, "--tolerance", 1, "--json"
    )
    removed = json.loads(done.stdout)
    assert removed["version"] == 3 and removed["metrics"] == pytest.approx(story.plain.metrics)
    assert not LoadedModel(story.work / "models/shop/3").recognizer


@pytest.mark.parametrize(("kind", "fallback"), [("Products", "unknown"), ("bottle", "bottle")])
def test_a_detector_of_one_class_leaves_all_names_to_the_catalogue(kind, fallback):
    image = LabelledImage("1", "train", 9, 9, (LabelledObject(kind, (0, 0, 9, 9)),) * 8, "1")
    gallery = Gallery(
        Dataset(Path(), (image,), ()), list, Catalog({"Cola": ["2"]}), Path(), object()
    )
    features = np.eye(10, dtype=np.float32)  # Of 8 crops, the pack shot, and something new.
    namer, _ = fit_namer(gallery, gallery.examples(), features[:9])
    objects = Objects(
        tf.constant([[0, 0, 0.1, 0.1], [0.2, 0.2, 0.3, 0.3], [0.5, 0.5, 1, 1]]),
        tf.constant([0.9, 0.8, 0.7]),
        tf.ones((3, 1)),
    )
    found = namer.name_objects(objects, tf.constant(features[7:]), 0.5)
    names = [namer.classes[label - 1] for label in found.labels[found.scores > 0.5]]
    assert names == [fallback, "Cola", fallback]
