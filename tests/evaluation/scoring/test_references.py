"""Published mAP values, and real VOC labels with difficult boxes."""

import pytest
from lxml import etree
from scoring_support import coco_reference

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import Scoreboard

FOLDERS = {
    "cartucho": ("ground-truth", "detection-results"),
    "padilla-7": ("groundtruths", "detections"),
    "padilla-toy": ("gts_vocpascal_format", "dets_classname_abs_xyx2y2"),
    "voc-100": ("pascalvoc_format", "abs_xyx2y2"),
}


def read_rows(file, has_sizes):
    for line in file.read_text().splitlines() if file.exists() else []:
        if line.strip():
            name, *numbers = line.split()
            *score, x, y, right, bottom = map(float, numbers)
            yield name, *score, (x, y, right + x * has_sizes, bottom + y * has_sizes)


def read_xml(file):
    for item in etree.parse(file).findall("object"):
        box = tuple(float(item.findtext(f"bndbox/{c}")) for c in ("xmin", "ymin", "xmax", "ymax"))
        yield item.findtext("name"), box, item.findtext("difficult") == "1"


def read_scenes(shared, name):
    labels, detections = (shared / "map-references" / name / part for part in FOLDERS[name])
    has_sizes, scenes = name == "padilla-7", {}
    for file in labels.iterdir():
        truth = read_xml(file) if file.suffix == ".xml" else read_rows(file, has_sizes)
        found = read_rows(detections / f"{file.stem}.txt", has_sizes)
        scenes[file.stem] = [LabelledObject(*row) for row in truth], [Detection(*r) for r in found]
    return scenes


def metrics_of(scenes, min_overlap=0.5):
    board = Scoreboard(min_overlap)
    for key, (truth, detections) in scenes.items():
        board.add(truth, detections, key)
    return board.metrics()


@pytest.mark.parametrize(
    ("name", "min_overlap", "metric", "percent"),
    [
        ("cartucho", 0.5, "map50", 31.05),
        ("padilla-7", 0.3, "map50", 24.57),
        ("padilla-7", 0.3, "map50_voc07", 26.84),
        ("padilla-toy", 0.5, "map50", 89.58),
        ("padilla-toy", 0.5, "map50_voc07", 88.64),
        ("padilla-toy", 0.75, "map50", 50.97),
        ("padilla-toy", 0.75, "map50_voc07", 49.24),
    ],
)
def test_published_values(shared, name, min_overlap, metric, percent):
    assert round(100 * metrics_of(read_scenes(shared, name), min_overlap)[metric], 2) == percent


def test_real_difficult_boxes_against_pycocotools(shared):
    scenes = read_scenes(shared, "voc-100")
    names = sorted({item.name for truth, _ in scenes.values() for item in truth})
    for _, found in scenes.values():
        found[:] = [Detection(names[int(d.name)], d.score, d.box) for d in found]
    assert sum(item.difficult for truth, _ in scenes.values() for item in truth) == 38
    expected = coco_reference(scenes)["map"]
    assert expected > 0.2  # The class numbers were read rightly.
    assert metrics_of(scenes)["map"] == pytest.approx(expected, abs=1e-9)
