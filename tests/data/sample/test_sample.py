from collections import Counter, defaultdict
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageStat
from voc_support import file_problems, snapshot, write

from shelfsight.data.reading import read_dataset
from shelfsight.data.sample import scene, write_sample
from shelfsight.support.errors import InputError

CLASSES = ["audio", "books", "clothes", "computer", "pants", "phone", "shoes", "watch"]


def test_the_sample_is_clean_and_has_each_class_in_both_splits(sample_folder):
    dataset = read_dataset(sample_folder)
    assert (file_problems(dataset), dataset.split_by_hash) == ([], False)
    assert Counter(image.split for image in dataset.images) == {"train": 48, "eval": 12}
    for split in ("train", "eval"):
        names = {item.name for i in dataset.images if i.split == split for item in i.objects}
        assert sorted(names) == CLASSES


def test_colour_does_not_give_the_class_away(sample_folder):
    by_class = defaultdict(list)
    for image in read_dataset(sample_folder).images:
        with Image.open(sample_folder / image.file) as pixels:
            for item in image.objects:
                by_class[item.name].append(ImageStat.Stat(pixels.crop(item.box)).mean)
    centres = np.array([np.mean(colours, axis=0) for colours in by_class.values()])
    guessed = [
        np.linalg.norm(centres - colour, axis=1).argmin() == index
        for index, colours in enumerate(by_class.values())
        for colour in colours
    ]
    assert np.mean(guessed) < 0.35


@pytest.mark.parametrize("name", CLASSES)
def test_a_box_is_tight_around_its_product(monkeypatch, name):
    blank = Image.new("RGB", (scene.WIDTH, scene.HEIGHT), scene.DARK)  # Shadows don't show on it.
    monkeypatch.setattr(scene, "_background", lambda _: blank.copy())
    image, objects = scene.draw_scene(Random(name), name)
    boxes = np.array([item.box for item in objects])
    around_all = (*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0))
    assert ImageChops.difference(image, blank).getbbox() == pytest.approx(around_all, abs=1)


def test_the_seed_decides_and_a_new_sample_replaces_the_old(tmp_path):
    write_sample(tmp_path, 3, seed=1)
    first = snapshot(tmp_path)
    write_sample(tmp_path, 5, seed=2)
    photo = tmp_path / "JPEGImages/scene_00000.jpg"
    assert photo.read_bytes() != first[photo]
    write_sample(tmp_path, 3, seed=1)
    assert snapshot(tmp_path) == first


@pytest.mark.parametrize(
    "files",
    [["notes.jpg"], ["JPEGImages/scene_00000.jpg"], ["GENERATED.txt", "JPEGImages/mine.jpg"]],
)
def test_a_folder_with_other_files_is_refused_untouched(tmp_path, files):
    before = snapshot(write(tmp_path, files))
    with pytest.raises(InputError, match="holds other files"):
        write_sample(tmp_path, 2, seed=0)
    assert snapshot(tmp_path) == before
