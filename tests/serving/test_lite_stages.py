"""The stages in LiteRT and Pillow, against the TensorFlow functions that they stand for."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from shelfsight.serving.runtime.lite_chain import finding_stages
from shelfsight.serving.runtime.lite_stage import LiteStage
from shelfsight.serving.runtime.photo import Photo
from shelfsight.storage.version import CROP, DECODE, NAME, SUPPRESS, ModelVersion
from shelfsight.trainer_module.export import lite_stages
from shelfsight.trainer_module.models.recognizer.classifier import Examples, fit
from shelfsight.trainer_module.models.recognizer.naming import Namer, find_objects
from shelfsight.trainer_module.models.suppression import suppress_one
from shelfsight.transforms.tiles import cut_tiles, resizer
from shelfsight.transforms.tiling import Tiling

# One interpreter gets these in turn: how many candidates there are, and their highest score.
CROWDS = [(300, 0.9), (300, 0), (40, 0.06), (14_000, 0.9), (1, 0.9), (300, 0.9)]
THRESHOLD = np.float32([0.4])


@pytest.fixture
def version(tmp_path):
    (tmp_path / "assets.extra").mkdir()
    return ModelVersion(tmp_path)


def crowds(classes):
    chance = np.random.default_rng(0)
    for count, highest in CROWDS:
        corners = chance.random((1, count, 2), np.float32)
        boxes = np.concatenate([corners, corners + np.float32(0.1)], axis=-1)
        ranks = chance.permutation(count * classes).reshape(1, count, classes) + 1  # No ties.
        yield boxes, np.float32(highest * ranks / ranks.size / classes**0.75)


def assert_same(outputs, expected):
    assert outputs["detection_classes"][0].tolist() == expected.labels.numpy().tolist()
    assert outputs["num_detections"] == [np.count_nonzero(expected.labels)]
    np.testing.assert_allclose(outputs["detection_scores"][0], expected.scores, atol=1e-5)
    np.testing.assert_allclose(outputs["detection_boxes"][0], expected.boxes, atol=1e-5)


def test_suppression_takes_any_number_of_candidates(version):
    lite_stages.write_suppression(version, 3, 0.65)
    suppress = LiteStage(version.lite_stage_file(SUPPRESS))
    for boxes, scores in crowds(3):
        found = suppress(boxes=boxes, scores=scores, threshold=THRESHOLD)
        assert_same(found, suppress_one(boxes[0], scores[0], 0.65, 0.4))


def test_a_score_of_exactly_one_loses_no_box(version):
    lite_stages.write_suppression(version, 1, 0.65)
    boxes = np.float32([[[n / 9, 0, (n + 1) / 9, 1] for n in range(9)]])
    suppress = LiteStage(version.lite_stage_file(SUPPRESS))
    found = suppress(boxes=boxes, scores=np.ones((1, 9, 1), np.float32), threshold=THRESHOLD)
    np.testing.assert_allclose(
        sorted(found["detection_boxes"][0, :9].tolist()), boxes[0], atol=1e-6
    )


@pytest.mark.parametrize("trained, classes", [(3, 4), (3, 12), (0, 3)])
def test_naming_takes_any_number_of_objects(version, trained, classes):
    chance, known = np.random.default_rng(1), max(trained, 1)
    examples = chance.standard_normal((4 * (classes - 1), 768), np.float32)
    numbers = np.arange(len(examples))
    classifier = fit(Examples(examples, numbers // 4, numbers), classes)
    namer = Namer(
        [*"abcdefghijkl"[:classes]], classifier, 0.3, classes - 1, np.ones(trained, bool), True
    )
    lite_stages.write_naming(version, namer, known, 0.65)
    cut, name = (LiteStage(version.lite_stage_file(stage)) for stage in (CROP, NAME))
    for boxes, scores in crowds(known):
        objects, expected = cut(boxes=boxes, scores=scores), find_objects(boxes[0], scores[0], 0.65)
        np.testing.assert_allclose(objects["boxes"], expected.boxes, atol=1e-5)
        count = len(objects["crop_boxes"])
        assert count == np.sum(expected.objectness >= 0.2)
        features = chance.choice(examples, count) + 2 * chance.standard_normal((count, 768), "f")
        found = name(**objects, features=features, threshold=THRESHOLD)
        assert_same(found, namer.name_objects(expected, features, 0.4))


def test_tiles_are_those_that_tensorflow_cuts(version):
    tiling = Tiling(side=100, overlap=0.3, usual_photo=(800, 600))
    lite_stages.write_tiling(version, tiling, 64, (1, 84, 2))
    version.settings_file.write_text(json.dumps({"input_size": 64, "tiling": tiling.model_dump()}))
    version.lite_network_file.touch()
    decode = finding_stages(version)[DECODE]
    for shape, orientation in [
        ((601, 803), 1),
        ((157, 1999), 6),
        ((30, 43), 3),
        ((19, 20), 1),
        ((2003, 1801), 8),
    ]:
        file, exif = io.BytesIO(), Image.Exif()
        exif[0x0112] = orientation
        noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
        Image.fromarray(noise).save(file, "JPEG", exif=exif)
        found = decode(Photo(file.getvalue()))
        expected = cut_tiles(resizer(tiling, 64, "bilinear")(file.getvalue()), 64, 0.3)
        np.testing.assert_allclose(found["windows"], expected.windows, atol=1e-6)
        np.testing.assert_allclose(found["least"], expected.least, atol=1e-6)
        differences = np.abs(found["pixels"][:].astype(int) - expected.pixels.numpy())
        assert differences.max() <= 2 and differences.mean() < 0.1
