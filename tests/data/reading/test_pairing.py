import os
import unicodedata

import pytest
from voc_support import file_problems, labelled, messages, tag, write, xml

from shelfsight.data.reading import read_dataset

LAYOUTS = {
    "classic": {"Annotations/a.xml": "JPEGImages/a.jpg"},
    "side by side": {"a.xml": "a.jpg", "more/a.xml": "more/a.png"},
    "years": {
        f"VOCdevkit/{year}/Annotations/1.xml": f"VOCdevkit/{year}/JPEGImages/1.jpg"
        for year in ("VOC2007", "VOC2012")
    },
    "sub-folders": {f"ANNOTATIONS/{sub}/1.xml": f"Images/{sub}/1.jpg" for sub in ("a", "b", "a/c")},
    "splits outside": {f"{s}/annotations/1.xml": f"{s}/images/1.jpg" for s in ("train", "test")},
    "splits inside": {f"labels/{s}/1.xml": f"images/{s}/1.jpg" for s in ("train", "val")},
    "splits in names": {f"{s}_xml/1.xml": f"{s}_img/1.jpg" for s in ("train", "val")},
    "flat labels": {"Annotations/1.xml": "images/train/1.jpg"},
    "flat images": {"Annotations/monday/1.xml": "JPEGImages/1.jpg"},
    "unlike sub-folders": {"Annotations/batch/1.xml": "JPEGImages/monday/1.jpg"},
    "labels below photos": {"outputs/1.xml": "1.jpg"},
    "any folder names": {f"标注/{sub}/1.xml": f"照片/{sub}/1.jpg" for sub in "ab"},
    "roboflow": {"valid/a_jpg.rf.0f.xml": "valid/a_jpg.rf.0f.jpg"},
    "suffixes": {"a.XML": "a.JPEG", "b.jpg.xml": "b.jpg", "c.xml": "c.HEIC", "d.xml": "d"},
    "letter case": {"img_1.xml": "IMG_1.jpg", "B.xml": "B.jpg", "b.xml": "b.jpg"},
    "odd characters": {"鞋 [1]*?.xml": "鞋 [1]*?.jpg", "a.b.xml": "a.b.jpg", "a.xml": "a.jpg"},
    "accents from macOS": {"café.xml": unicodedata.normalize("NFD", "café.jpg")},
    "names that are no UTF-8": {os.fsdecode(b"\xd0\xac.xml"): os.fsdecode(b"\xd0\xac.jpg")}
    | {os.fsdecode(b"\xff.xml"): os.fsdecode(b"\xff.jpg")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_xml_finds_its_own_image(tmp_path, layout):
    pairs = LAYOUTS[layout]
    files = {name: xml(tag(f"class {n}")) for n, name in enumerate(pairs)}
    dataset = read_dataset(write(tmp_path, files | dict.fromkeys(pairs.values())))
    assert file_problems(dataset) == []
    assert {image.file: image.objects[0].name for image in dataset.images} == {
        image: f"class {n}" for n, image in enumerate(pairs.values())
    }


@pytest.mark.parametrize(
    "images",
    [
        ["JPEGImages/a.jpg", "JPEGImages/a.png"],
        ["JPEGImages/a.jpg", "Annotations/a.jpg"],
        ["images/one/a.jpg", "images/two/a.jpg"],
    ],
)
def test_two_candidates_are_an_error_whatever_the_filename_tag_says(tmp_path, images):
    labels = {"Annotations/a.xml": xml("<filename>a.jpg</filename>" + tag())}
    dataset = read_dataset(write(tmp_path, labels | dict.fromkeys(images)))
    assert dataset.images == ()
    assert all(image in messages(dataset, "Annotations/a.xml", "error") for image in images)


@pytest.mark.parametrize(
    "files",
    [
        ["train/a.xml", "test/a.jpg"],
        ["2007/Annotations/a.xml", "2012/JPEGImages/a.jpg", "2012/Annotations/b.xml"],
        ["Annotations/one/a.xml", "images/two/a.jpg", "images/one/b.jpg"],
        ["Annotations/a.xml", "more/a.jpg", "more/a.xml"],
    ],
)
def test_a_missing_image_is_not_replaced_by_a_namesake(tmp_path, files):
    assert "no image" in messages(read_dataset(write(tmp_path, files)), files[0], "error")


def test_two_xml_files_for_one_image_must_agree(tmp_path):
    write(tmp_path, ["Annotations/a.xml", "images/a.xml", "images/a.jpg"])
    assert read_dataset(tmp_path).classes == {"cup": 1}
    dataset = read_dataset(write(tmp_path, {"images/a.xml": xml(tag("bag"))}))
    assert dataset.images == ()
    assert "several label files" in messages(dataset, "images/a.jpg", "error")


def test_an_image_without_xml_is_left_out_and_one_without_objects_is_background(tmp_path):
    dataset = read_dataset(write(tmp_path, {"a.jpg": None, "b.jpg": None, "b.xml": xml("")}))
    assert [(image.file, image.objects) for image in dataset.images] == [("b.jpg", ())]
    assert "no labels" in messages(dataset, "a.jpg", "warning")


def test_litter_masks_and_work_folders_are_ignored(tmp_path):
    litter = ["._a.xml", "._a.jpg", ".DS_Store", "Thumbs.db", "desktop.ini", "classes.txt", "a"]
    litter += ["__MACOSX/a.xml", ".ipynb_checkpoints/a.xml", "@eaDir/a.jpg/thumb.jpg", "a.xml~"]
    litter += ["SegmentationClass/a.png", "work/shelfsight-format", "work/b.png", "test.txt"]
    dataset = read_dataset(write(tmp_path, labelled("a") | dict.fromkeys(litter, "litter")))
    assert ([image.file for image in dataset.images], file_problems(dataset)) == (["a.jpg"], [])


def test_xml_of_another_kind_is_an_error_only_as_an_images_labels(tmp_path):
    files = {"pom.xml": "<project/>", "a.xml": "<doc/>", "a.jpg": None}
    dataset = read_dataset(write(tmp_path, files))
    assert "ignored" in messages(dataset, "pom.xml", "warning")
    assert dataset.skipped_files == ["a.xml"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, ["photos/a.jpg", "data/Annotations/a.xml", "data/b.xml", "data/c.xml"])
    (tmp_path / "data/JPEGImages").symlink_to(tmp_path / "photos")
    (tmp_path / "data/Annotations/up").symlink_to("..")
    (tmp_path / "data/self").symlink_to("self")
    (tmp_path / "data/b.jpg").symlink_to("gone.jpg")
    os.mkfifo(tmp_path / "data/c.jpg")
    dataset = read_dataset(tmp_path / "data")
    assert [image.file for image in dataset.images] == ["JPEGImages/a.jpg"]
    assert dataset.skipped_files == ["b.jpg", "c.jpg"]
