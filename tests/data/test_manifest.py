from voc_support import labelled, tag, write, xml

from shelfsight.data.manifest import manifest_files, read_manifest
from shelfsight.data.reading import read_dataset


def test_a_dataset_comes_back_from_its_manifest(tmp_path):
    objects = tag("鞋子", (0.5, 1, 20, 30.25), "<difficult>1</difficult>") + tag("bag")
    files = labelled("a", "b") | {"a.xml": xml(objects), "lost.xml": None}
    dataset = read_dataset(write(tmp_path / "data", files))
    for name, content in manifest_files(dataset).items():
        (tmp_path / name).write_bytes(content)
    assert read_manifest(tmp_path) == dataset
    assert read_manifest(tmp_path).skipped_files == ["lost.xml"]
    assert (tmp_path / "classes.txt").read_text(encoding="utf-8") == "bag\ncup\n鞋子\n"
