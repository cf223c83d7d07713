"""The parts of the recognizer that need no encoder, on features whose classes are known."""

import io
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from product_pictures import pack_shot, scene

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject
from shelfsight.trainer_module.models.recognizer import classifier, look_alikes, pack_shots
from shelfsight.trainer_module.models.recognizer.choice import choose, training_crops
from shelfsight.trainer_module.models.recognizer.classifier import CATALOG, Classifier, Examples
from shelfsight.trainer_module.models.recognizer.naming import Namer, Objects, find_objects

WIDTH = 96


def dataset(classes, photos, boxes=1, split="train"):
    images = [
        LabelledImage(
            f"{c}/{n}", split, 9, 9, (LabelledObject(str(c), (0, 0, 5, 5)),) * boxes, f"{n}{c}"
        )
        for c in range(classes)
        for n in range(photos)
    ]
    return Dataset(Path(), tuple(images), ())


@pytest.mark.parametrize(
    ("classes", "photos", "recognizes"),
    [(25, 10, True), (25, 40, True), (3, 10, True), (6, 80, False), (3, 200, False), (1, 5, False)],
)
def test_auto_recognizes_where_photos_are_few_for_the_classes(classes, photos, recognizes):
    data = dataset(classes, photos)
    assert choose(data, "auto", has_catalog=False).recognizes == recognizes
    assert choose(data, "auto", has_catalog=True).recognizes
    assert not choose(data, "off", has_catalog=False).recognizes


def test_the_eval_split_steers_neither_the_choice_nor_the_crops():
    train = dataset(3, 10)
    both = Dataset(Path(), train.images + dataset(4, 300, split="eval").images, ())
    assert choose(both, "auto", False) == choose(train, "auto", False)
    assert training_crops(both) == training_crops(train)


def test_crops_do_not_grow_with_the_boxes_and_come_from_many_photos():
    crops = training_crops(dataset(25, 40, boxes=50))
    assert len(crops) == len({image.file for image, _ in crops}) == 25 * 16


class World:
    """Products differ a little in all directions. Light differs much, in four."""

    def __init__(self, classes):
        self.random = np.random.default_rng(0)
        self.means = self.random.normal(size=(classes, WIDTH)) + 2
        self.light = self.random.normal(size=(4, WIDTH))

    def photos(self, labels):
        noise = self.random.normal(size=(len(labels), 4)) @ self.light
        rows = self.means[labels] + noise + 0.6 * self.random.normal(size=noise.shape)
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)

    def examples(self, classes, each):
        labels = np.repeat(np.arange(classes), each)
        return Examples(self.photos(labels), labels, np.arange(len(labels)))


def test_what_varies_within_a_class_does_not_mislead():
    world = World(20)
    examples, labels = world.examples(20, 5), np.arange(400) % 20
    photos = world.photos(labels)
    nearest = examples.labels[(photos @ examples.features.T).argmax(axis=1)]
    fitted = classifier.fit(examples, 20).similarities(photos).argmax(axis=1)
    assert (nearest == labels).mean() < 0.7 and (fitted == labels).mean() > 0.97


def test_the_thresholds_part_new_products_from_known_ones():
    world = World(30)
    examples, labels = world.examples(20, 10), np.arange(600) % 30
    fitted, photos = classifier.fit(examples, 20), world.photos(labels)
    threshold = classifier.unknown_threshold(examples, 20)
    unknown = fitted.similarities(photos).max(axis=1) < threshold
    assert unknown[labels < 20].mean() < 0.05 and unknown[labels >= 20].mean() > 0.85
    embeddings = fitted.embeddings(photos)
    same = embeddings @ embeddings.T >= classifier.same_threshold(fitted, examples)
    assert (
        same[labels[:, None] == labels].mean() > 0.9 > 0.1 > same[labels[:, None] != labels].mean()
    )


def test_a_second_name_for_one_product_is_a_twin_and_a_new_product_is_none():
    world = World(6)
    known = world.examples(5, 8)
    pictures = np.vstack([world.photos([5]), known.features[known.labels == 2][:1]])
    examples = Examples(
        np.vstack([known.features, pictures]),
        np.array([*known.labels, 5, 6]),
        np.array([*known.photos, CATALOG, CATALOG]),
    )
    fitted = classifier.fit(examples, 8)
    assert look_alikes.twins(fitted, examples) == {6: 2}
    assert look_alikes.closest_pairs(fitted, 3)[0][:2] == (2, 6)


def namer(trained, few_photos=True):
    """Feature n is class n, and the fourth feature is like none."""
    plain = Classifier(np.zeros(4, "f"), np.eye(4, dtype="f"), np.diag([1, 1, 1, 0]).astype("f"))
    return Namer(
        ["milk", "tea", "juice", "unknown"], plain, 0.4, 3, np.array(trained, bool), few_photos
    )


def shown(namer, features, probabilities, objectness=0.9):
    """The answers at a threshold of 0.3, for one object."""
    objects = Objects(*map(tf.constant, ([[0.1, 0.1, 0.5, 0.5]], [objectness], [probabilities])))
    found = namer.name_objects(objects, tf.reshape(tf.constant(features, tf.float32), [-1, 4]), 0.3)
    return [namer.classes[n - 1] for n in found.labels[found.scores >= 0.3].numpy()]


@pytest.mark.parametrize("few_photos", [True, False])
def test_a_sure_detector_does_not_outvote_the_catalogue_or_unknown(few_photos):
    named = namer([True, True], few_photos)
    assert shown(named, [0.4, 0, 0.6, 0], [0.999, 0.001]) == ["juice"]
    assert shown(named, [0.1, 0, 0.1, 1], [0.999, 0.001]) == ["unknown"]


def test_the_detector_decides_among_its_own_classes_only_if_it_had_many_photos():
    asked = [0.4, 0.6, 0, 0], [0.95, 0.05]
    assert shown(namer([True, True], few_photos=True), *asked) == ["tea"]
    assert shown(namer([True, True], few_photos=False), *asked) == ["milk"]


def test_a_class_that_never_trained_is_named_from_its_pictures_alone():
    assert shown(namer([True, False], few_photos=False), [0.4, 0.6, 0, 0], [1.0, 0.0]) == ["tea"]


def test_a_large_catalogue_of_poor_matches_does_not_hide_a_known_product():
    poor = np.outer(np.linspace(0.2, 0.25, 10_000), [1, 0, 0, 0])
    prototypes = np.vstack([np.diag([0.45, 1, 0, 0])[:2], poor, np.zeros(4)]).astype("f")
    plain = Classifier(np.zeros(4, "f"), np.eye(4, dtype="f"), prototypes)
    classes = ["milk", "tea", *map(str, range(10_000)), "unknown"]
    large = Namer(classes, plain, 0.4, 10_002, np.ones(2, bool), True)
    assert shown(large, [1, 0, 0, 0], [0.5, 0.5]) == ["milk"]


def test_second_guesses_do_not_crowd_products_off_a_full_shelf():
    left = np.arange(250, dtype="f") / 250
    boxes = np.column_stack([0 * left, left, 0 * left + 1, left + 0.003])
    objects = Objects(tf.constant(boxes), tf.linspace(0.9, 0.5, 250), tf.ones((250, 1)))
    found = namer([]).name_objects(objects, tf.constant([[1, 0.99, 0.98, 0]] * 250), 0.4)
    np.testing.assert_array_equal(found.boxes[found.scores >= 0.4], boxes)


def test_look_alikes_of_a_one_class_detector_are_one_answer_that_stays_sure():
    assert shown(namer([]), [1, 0.999, 0.998, 0], [1.0], objectness=0.35) == ["milk"]
    assert shown(namer([]), [], [1.0]) == ["unknown"]


@pytest.mark.parametrize(
    ("features", "name"), [([1, 0.99, 0.98, 0], "milk"), ([0, 0.1, 0, 1], "unknown")]
)
def test_a_classifier_gives_one_answer_however_unsure(features, name):
    found, threshold = namer([]).name_photo(tf.constant([features], tf.float32))
    [label] = found.labels[found.scores >= threshold].numpy()
    assert namer([]).classes[label - 1] == name and found.boxes[0].numpy().tolist() == [0, 0, 1, 1]


def test_doubt_between_classes_does_not_lower_objectness():
    boxes = tf.constant([[0, 0, 0.4, 0.4], [0.01, 0, 0.4, 0.4], [0.5, 0.5, 1, 1]])
    chances, objectness = (
        np.array([[0.5, 0.5], [1, 0], [0.9, 0.1]]),
        np.array([[0.8], [0.7], [0.6]]),
    )
    found = find_objects(boxes, tf.constant(objectness * chances**0.75, tf.float32), None)
    np.testing.assert_allclose(found.objectness, [0.8, 0.6], atol=1e-5)
    np.testing.assert_allclose(found.probabilities, chances[[0, 2]], atol=1e-5)


@pytest.mark.parametrize("ground", [None, "white", "#202020"])
def test_a_pack_shot_is_trimmed_to_its_product(tmp_path, ground):
    image, file = Image.open(pack_shot("MILK", tmp_path / "milk.png")), io.BytesIO()
    if ground:
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")
    image.save(file, "JPEG" if ground else "PNG")
    box = pack_shots.on_plain_ground(file.getvalue())
    np.testing.assert_allclose(box, np.array([100, 140, 300, 260]) / 400, atol=0.02)


def test_a_photo_in_the_hand_gives_the_object_in_its_middle(tmp_path):
    assert pack_shots.on_plain_ground(scene("MILK", 0, tmp_path / "1.jpg").read_bytes()) is None
    boxes = np.array([[0, 0, 0.4, 0.4], [0.45, 0.45, 0.55, 0.55], [0.2, 0.3, 0.8, 0.7]])
    assert pack_shots.in_the_middle(boxes, np.ones(3)).tolist() == [boxes[2].tolist()]
