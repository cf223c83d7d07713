"""A folder for each class, and the catalogue's folder, as people lay them out."""

import hashlib
import os
from itertools import count

import pytest
from scripted_model import photo

from shelfsight.data.catalog import read_catalog_folder
from shelfsight.data.reading import read_dataset
from shelfsight.support.errors import InputError


def write(root, *files):
    for number, file in enumerate(files):
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(photo(number) if file.lower().endswith(".png") else b"text")
    return root


def labels(root):
    dataset = read_dataset(root)
    assert dataset.whole_photos and not dataset.errors
    return {image.file: (image.split, image.objects[0].name) for image in dataset.images}


@pytest.mark.parametrize(
    "layout",
    [
        "{split}/{name}/1.png",
        "{name}/{split}/1.PNG",
        "export/{split}/{name}/1.png",
        "images/{split}/{name}/1.png",
        "{split}/{name}/images/1.png",
    ],
)
def test_the_class_is_the_folder_that_is_no_split(tmp_path, layout):
    wanted = {
        layout.format(split=folder, name=name): (split, name)
        for folder, split in (("Train", "train"), ("val", "eval"))
        for name in ("Apple juice", "牛奶", "train", "labels")
    }
    litter = ("README.txt", "LICENSE", ".DS_Store", "__MACOSX/x/._1.png")
    assert labels(write(tmp_path, *wanted, *litter)) == wanted


def test_a_photo_is_one_box_around_all_of_it(tmp_path):
    image = read_dataset(write(tmp_path, "a/1.png", "b/1.png")).images[0]
    assert image.objects[0].box == (0, 0, 300, 200)


def test_macos_accents_and_letter_case_make_no_new_class(tmp_path):
    files = (
        "train/Caf\u00e9/1.png",
        "train/Caf\u00e9/2.png",
        "test/cafe\u0301/1.png",
        "train/b/1.png",
    )
    assert {name for _, name in labels(write(tmp_path, *files)).values()} == {"Caf\u00e9", "b"}


def test_the_hash_never_takes_the_only_photo_of_a_class(tmp_path):
    scored = (p for p in map(photo, count()) if int(hashlib.sha256(p).hexdigest(), 16) % 5 == 0)
    for file in ("lone/1.png", "pair/1.png", "pair/2.png"):
        write(tmp_path, file)
        (tmp_path / file).write_bytes(next(scored))
    splits = sorted(labels(tmp_path).values())
    assert splits == [("eval", "pair"), ("train", "lone"), ("train", "pair")]


@pytest.mark.parametrize("label_file", ["labels/1.txt", "a/1.json", "instances.json", "data.yaml"])
def test_folders_beside_labels_of_another_format_are_no_classes(tmp_path, label_file):
    dataset = read_dataset(write(tmp_path, "a/1.png", "b/2.png", label_file))
    assert not dataset.whole_photos and not dataset.images


def test_what_is_ambiguous_is_named(tmp_path):
    files = "milk/1.png", "tea/1.png", "tea/green/1.png", "loose.png", os.fsdecode(b"\xff/1.png")
    said = {p.file: (p.severity, p.message) for p in read_dataset(write(tmp_path, *files)).problems}
    assert said[files[2]] == ("error", "is in a folder within a class's folder (green in tea)")
    assert said[files[3]] == ("warning", "is left out: it is in no class's folder")
    assert said[files[4]][0] == "error"


def test_a_catalogue_lists_all_its_errors_or_skips_them(tmp_path):
    write(tmp_path, "Milk /front.png", "Milk /notes.txt", "Unknown/1.png", "loose.png", "Tea/1.jpg")
    with pytest.raises(InputError) as refusal:
        read_catalog_folder(tmp_path, skip_invalid=False)
    for cause in ("another name", "loose.png is not directly in", "1.jpg is not an image"):
        assert cause in str(refusal.value)
    [picture], warnings = read_catalog_folder(tmp_path, skip_invalid=True)
    assert (picture.product, len(warnings)) == ("Milk", 3)
    assert picture.sha256 == hashlib.sha256(photo(0)).hexdigest()
