import json

import pytest
import tensorflow as tf
from command_support import shelfsight
from voc_support import labelled, snapshot, write

from shelfsight.pipeline.convert import convert_folder
from shelfsight.support.errors import InputError

DATA = labelled("train/a", "train/b", "val/c") | {"val/lost.xml": None}


def test_plain_records_replace_those_of_an_earlier_conversion(tmp_path):
    data, output = write(tmp_path / "data", DATA), tmp_path / "记录 [1]"
    write(output, ["convert.log", "Split-train/train-00007-of-00008.tfrecord"])
    done = shelfsight("convert", data, output, "--skip-invalid", "--json")
    result = json.loads(done.stdout)
    assert done.stderr == ""
    assert (result["images"], result["skipped_files"]) == (
        {"train": 2, "eval": 1},
        ["val/lost.xml"],
    )
    assert sorted(result["records"]) == sorted(map(str, output.rglob("*.tfrecord")))
    assert [len(list(tf.data.TFRecordDataset(file))) for file in result["records"]] == [2, 1]
    assert (output / "classes.txt").read_text() == "cup\n"


@pytest.mark.parametrize(
    ("output", "skip_invalid", "cause"),
    [
        ("new", False, "lost.xml: has no image"),
        ("data/records", True, "never written to"),
        ("mine", True, "holds other files"),
        ("mine/classes.txt/below", True, "can't be made"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, output, skip_invalid, cause):
    write(tmp_path / "data", DATA)
    before = snapshot(write(tmp_path, ["mine/classes.txt"]))
    with pytest.raises(InputError, match=cause):
        convert_folder(tmp_path / "data", tmp_path / output, "tfrecord", skip_invalid)
    assert snapshot(tmp_path) == before
