"""One small data set, as each tool exports it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from command_support import COMMAND, shelfsight
from pycocotools.coco import COCO
from voc_support import (
    BOX,
    encode,
    file_problems,
    labelled,
    messages,
    scene,
    tag,
    turned,
    write,
    xml,
)

from shelfsight.data.manifest import records_key
from shelfsight.data.reading import read_dataset
from shelfsight.support.errors import InputError

NAME = "tea, 茶"
CENTRED = "0.3 0.45833333 0.4 0.41666667"  # BOX in a photo of 160x96.
PERCENT = {"x": 10, "y": 25, "width": 40, "height": 41.666667}
SIZED = {"width": 160, "height": 96}


def coco(file_name="a.jpg", **more):
    annotation = {"id": 1, "image_id": 0, "category_id": 1, "bbox": [16, 24, 64, 40]} | more
    return json.dumps(
        {
            "categories": [{"id": 0, "name": "dummy"}, {"id": 1, "name": NAME}],
            "images": [{"id": 0, "file_name": file_name, **SIZED}],
            "annotations": [annotation],
        }
    )


def task(*results, image="/data/upload/3/0a1b2c3d-a.jpg"):
    skipped = {"was_cancelled": True, "result": []}
    return json.dumps([{"data": {"image": image}, "annotations": [{"result": results}, skipped]}])


def cvat(shape):
    image = f'<image name="a.jpg" width="160" height="96"><tag label="x"/>{shape}</image>'
    return f"<?xml version='1.0'?><annotations>{image}</annotations>"


def labelme(kind, points):
    shape = {"label": NAME, "shape_type": kind, "points": points}
    return json.dumps({"shapes": [shape], "imageWidth": 160, "imageHeight": 96, "imageData": "AA"})


EXPORTS = [
    ("coco", {"_annotations.coco.json": coco()}),
    ("coco", {"annotations/x.json": coco(r"C:\Users\me\images\A.JPG").encode("utf-16")}),
    ("coco", {"x.json": coco(bbox=[], segmentation=[[16, 24, 80, 30, 40, 64]])}),
    ("coco", {"x.json": coco(bbox=[28, 12, 40, 64], attributes={"rotation": 90})}),
    ("yolo", {"labels/a.txt": f"1 {CENTRED}", "data.yaml": f"names: [no, '{NAME}']"}),
    ("yolo", {"obj/a.txt": f"0 {CENTRED}\r\n\r\n".replace(".", ","), "obj.names": f"\ufeff{NAME}"}),
    ("yolo", {"labels/a.txt": "0 .1 .25 .5 .3 .3 .66666667", "classes.txt": f"{NAME}\r\n"}),
    (
        "yolo",
        {"labels/a.txt": f"0 {CENTRED} 1 1", "d.yml": f"kpt_shape: [1, 2]\nnames:\n 0: {NAME}"},
    ),
    ("cvat", {"all.xml": cvat(f'<box label="{NAME}" xtl="16" ytl="24" xbr="80" ybr="64"/>')}),
    (
        "cvat",
        {
            "all.xml": cvat(
                f'<ellipse label="{NAME}" cx="48" cy="44" rx="20" ry="32" rotation="90"/>'
            )
        },
    ),
    ("cvat", {"all.xml": cvat(f'<polygon label="{NAME}" points="16,24;80,30;40,64"/>')}),
    ("labelme", {"images/a.json": labelme("rectangle", [[80, 64], [16, 24]])}),
    ("labelme", {"images/a.json": labelme("Polygon ", [[16, 24], [80, 30], [40, 64]])}),
    ("label-studio", {"p.json": task({"value": PERCENT | {"rectanglelabels": [NAME]}})}),
    (
        "label-studio",
        {
            "p.json": task(
                {"id": "r", "original_width": 160, "original_height": 96}
                | {"value": {"x": 50, "y": 25, "width": 25, "height": 66.666667, "rotation": 90}},
                {"id": "r", "value": {"labels": [NAME]}},
                image="/data/local-files/?d=shop%20one/a.jpg",
            )
        },
    ),
    (
        "label-studio",
        {
            "p.json": json.dumps(
                [
                    {
                        "image": "a.jpg",
                        "annotation_id": 1,
                        "label": [PERCENT | {"rectanglelabels": [NAME]}],
                    }
                ]
            )
        },
    ),
    (
        "open-images",
        {
            "boxes.csv": 'ImageID,LabelName,XMin,XMax,YMin,YMax\na,/m/1,"0,1",.5,.25,0.66666667',
            "class-descriptions.csv": f'/m/1,"{NAME}"',
        },
    ),
    (
        "tensorflow-csv",
        {
            "x.csv": f"Shop\n\nfilename;width;height;Class;x_min;Y Min;xmax;ymax\n"
            f"a.jpg;160;96;{NAME};16,0;24;80;64\n;;"
        },
    ),
]


def objects_of(dataset):
    return [(o.name, tuple(round(c, 2) for c in o.box)) for i in dataset.images for o in i.objects]


@pytest.mark.parametrize("format, files", EXPORTS)
def test_each_export_gives_the_same_box(tmp_path, format, files):
    dataset = read_dataset(write(tmp_path, files | {"images/a.jpg": turned("JPEG", 6)}))
    assert (dataset.format, objects_of(dataset)) == (format, [(NAME, BOX)])
    assert [p for p in file_problems(dataset) if "rotated" not in p.message] == []


@pytest.mark.parametrize(
    "files, file, cause",
    [
        ({"x.json": coco(category_id=7)}, "a.jpg", "not listed (7, annotation 1, in x.json)"),
        ({"x.json": coco(bbox=[0.1, 0.2, 0.3, 0.4])}, "a.jpg", "from 0 to 1"),
        ({"x.json": coco(bbox=[1, 2])}, "a.jpg", "not laid out as its format says"),
        ({"annotations.json": coco()[:-9]}, "annotations.json", "not valid JSON"),
        ({"a.txt": "0 48 44 64 40", "classes.txt": "a"}, "a.txt", "does not count pixels"),
        ({"a.txt": f"3 {CENTRED}", "classes.txt": "a"}, "a.txt", "3 is not in classes.txt, line 1"),
        ({"a.txt": "", "data.yaml": 'val: "C:\\users"'}, "data.yaml", "single quotes"),
        ({"x.xml": "<annotations><track/></annotations>"}, "x.xml", "tracks of a video"),
        (
            {"x.csv": 'filename,class,xmin,ymin,xmax,ymax\na.jpg,a,1,2,"1,234",4'},
            "a.jpg",
            "two ways",
        ),
        ({"a.xml": None, "x.json": coco()}, "a.jpg", "(voc in a.xml and coco in x.json)"),
        (
            {"a.xml": None, "a.jpg": "version https://git-lfs.github.com/spec/v1"},
            "a.jpg",
            "Git LFS",
        ),
        ({"a.xml": None, "a.jpg": b"\0\0\0\x18ftypmp42" + bytes(40)}, "a.jpg", "is a video"),
        ({"a.xml": None, "a.jpg": encode(scene(1))[:-30]}, "a.jpg", "cut short"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, files, file, cause):
    dataset = read_dataset(write(tmp_path, {"a.jpg": None} | files))
    assert cause in messages(dataset, file, "error")
    assert dataset.images == ()


def test_formats_that_agree_or_label_other_photos_are_read_together(tmp_path):
    files = labelled("a", "b") | {"a.xml": xml(tag(NAME, (17, 25, 81, 65))), "x.json": coco()}
    dataset = read_dataset(
        write(tmp_path, files | {"c.jpg": None, "y.json": coco("c.jpg", iscrowd=1)})
    )
    assert (dataset.format, file_problems(dataset)) == ("voc, coco", [])
    assert [image.objects[0].difficult for image in dataset.images] == [False, False, True]


def test_text_beside_voc_labels_is_no_yolo(tmp_path):
    assert read_dataset(write(tmp_path, labelled("a") | {"a.txt": "A cup"})).format == "voc"


def test_an_absent_image_does_not_take_a_namesake_of_another_split(tmp_path):
    dataset = read_dataset(write(tmp_path, {"train/x.json": coco(), "valid/a.jpg": None}))
    assert dataset.images == ()
    assert "lists images that are absent (a.jpg)" in messages(dataset, "train/x.json", "warning")


def yolo_files(settings):
    files = {f"{n}/images/{n}.jpg": None for n in ("one", "two")} | {"one/images/empty.jpg": None}
    files |= {f"{n}/labels/{n}.txt": f"0 {CENTRED}" for n in ("one", "two")}
    return files | {"one/labels/empty.txt": "", "data.yaml": f"{settings}\nnames: [cup]"}


@pytest.mark.parametrize(
    "settings",
    [
        "train: ../one/images\nval: ../two/images\ntest:",
        "train: C:\\Users\\me\\shop\\one\\images\nval: C:\\Users\\me\\shop\\two\\images",
        "path: /content/drive/shop\ntrain: [one/images]\nval: two.txt",
    ],
)
@pytest.mark.parametrize("form", ["folder", "yaml", "zip"])
def test_the_splits_of_data_yaml(tmp_path, settings, form):
    root = write(tmp_path / "shop", yolo_files(settings) | {"two.txt": "./two/images/two.jpg"})
    packed = tmp_path / shutil.make_archive(tmp_path / "shop", "zip", tmp_path, "shop")
    dataset = read_dataset({"folder": root, "yaml": root / "data.yaml", "zip": packed}[form])
    found = [(i.file.rpartition("/")[2], i.split, len(i.objects)) for i in dataset.images]
    assert found == [("empty.jpg", "train", 0), ("one.jpg", "train", 1), ("two.jpg", "eval", 1)]
    assert file_problems(dataset) == []


def test_a_label_file_may_lie_apart_from_its_photos(tmp_path):
    write(tmp_path / "sets/shop", yolo_files(""))
    write(
        tmp_path,
        {"conf/d.yaml": "path: ../sets/shop\ntrain: one/images\nval: two/images\nnames: [a]"},
    )
    assert [i.split for i in read_dataset(tmp_path / "conf/d.yaml").images] == [
        "train",
        "train",
        "eval",
    ]
    write(tmp_path, {"sets/shop/annotations/x.json": coco("two.jpg")})
    assert objects_of(read_dataset(tmp_path / "sets/shop/annotations/x.json")) == [(NAME, BOX)]


@pytest.mark.parametrize(
    "name, size, cause",
    [("../outside.txt", 1, "leads outside"), ("zeros", 201 * 2**20, "100 times")],
)
def test_a_harmful_zip_is_refused_and_leaves_nothing(tmp_path, name, size, cause):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(size))
    (scratch := tmp_path / "scratch").mkdir()
    done = shelfsight("check", tmp_path / "bad.zip", status=2, env=os.environ | {"TMPDIR": scratch})
    assert cause in done.stderr and list(scratch.iterdir()) == []


def test_batches_keep_their_splits_and_a_later_label_wins(tmp_path):
    old = write(tmp_path / "old/shop", labelled("train/a", "val/b"))
    again = (old / "val/b.jpg").read_bytes()
    new = {"train/b.jpg": again, "train/b.xml": xml(tag("CUP", (1, 1, 9, 9)))} | labelled("val/c")
    dataset = read_dataset([old, write(tmp_path / "new/shop", new)])
    assert [(i.file, i.split, i.objects[0].box) for i in dataset.images] == [
        ("shop/train/a.jpg", "train", BOX),
        ("shop-2/train/b.jpg", "eval", (1, 1, 9, 9)),
        ("shop-2/val/c.jpg", "eval", BOX),
    ]
    assert dataset.classes == {"cup": 3}
    assert (dataset.root / "shop-2/train/b.jpg").read_bytes() == again
    with pytest.raises(InputError, match="can't be joined"):
        read_dataset([old, write(tmp_path / "kinds", ["cat/1.jpg", "dog/2.jpg"])])


def test_a_small_test_split_is_scored_with_val(tmp_path):
    stems = [*(f"val/{n}" for n in range(20)), "test/x", "train/y"]
    assert len(read_dataset(write(tmp_path, labelled(*stems))).only("eval").images) == 21


def test_a_new_warning_changes_no_record(tmp_path):
    before = read_dataset(write(tmp_path, labelled("a", "b")))
    after = read_dataset(write(tmp_path, ["unlabelled.jpg", "film.mp4"]))
    assert "is a video" in messages(after, "film.mp4", "warning")
    assert records_key(after) == records_key(before)


@pytest.mark.parametrize("to", ["voc", "coco", "yolo"])
def test_convert_round_trips_and_overwrites_nothing(tmp_path, to):
    files = labelled("train/a", "train/more/a", "val/classes") | {"train/a.jpg": turned("JPEG", 6)}
    files |= {
        "train/a.xml": xml(tag("no") + tag(NAME, (0.5, 1.25, 160, 96))),
        "train/more/a.xml": xml(""),
    }
    data, out = write(tmp_path / "data", files), tmp_path / "out"
    shelfsight("convert", data, out, "--to", to)
    before, after = (read_dataset(folder) for folder in (data, out))
    assert sorted(objects_of(after)) == sorted(objects_of(before))
    assert sorted(i.split for i in after.images) == ["eval", "train", "train"]
    assert (after.format, file_problems(after)) == (to, [])
    assert "Name a new folder" in shelfsight("convert", data, out, "--to", to, status=2).stderr
    if to == "coco":
        read = COCO(out / "annotations/instances_val.json")
        assert [one["bbox"] for one in read.loadAnns(read.getAnnIds())] == [[16, 24, 64, 40]]


def test_the_real_copies_hold_the_same_boxes(shared):
    dataset = read_dataset(shared / "datasets/formats")
    assert dataset.format == "voc, coco, cvat, labelme, open-images, yolo"
    assert (sum(dataset.classes.values()), file_problems(dataset)) == (273, [])
    roboflow = read_dataset(shared / "datasets/roboflow-yolo")
    assert (len(roboflow.images), file_problems(roboflow)) == (79, [])


def test_more_folders_as_people_save_them(shared):
    script = shared / "voc-cases/more_cases.py"
    done = subprocess.run([sys.executable, "-B", script, "--command", COMMAND], capture_output=True)
    assert done.stdout == b"11 of 11 folders read right\n"
