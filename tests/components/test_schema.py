import pytest
import tensorflow as tf
import tensorflow_data_validation as tfdv
from tensorflow_data_validation.statistics.stats_impl import generate_statistics_in_memory
from tensorflow_transform.tf_metadata.schema_utils import schema_as_feature_spec
from tfx.types.standard_artifacts import ExampleAnomalies
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from shelfsight.components.anomaly_gate import AnomalyGate
from shelfsight.components.schema import record_schema, statistics_schema
from shelfsight.support.errors import InputError

BOX = {"xmin": 0.0, "ymin": 0.5, "xmax": 0.5, "ymax": 1.0, "label": 2, "label_text": b"can"}
BOX |= {"difficult": 0, "truncated": 1}
IMAGE = {"filename": [b"a.jpg"], "format": [b"jpeg"], "shape": [20, 30, 3]}
IMAGE |= {"height": [20], "width": [30], "channels": [3], "key/sha256": [b"00"]}


def record(boxes=1, **changes):
    features = {f"image/object/bbox/{k}": ([v] * boxes, v) for k, v in (BOX | changes).items()}
    features |= {f"image/{key}": (values, values[0]) for key, values in IMAGE.items()}
    example = tf.train.Example()
    for name, (values, sample) in features.items():
        if sample is not None:
            kind = {float: "float_list", int: "int64_list", bytes: "bytes_list"}[type(sample)]
            getattr(example.features.feature[name], kind).value.extend(values)
    return example.SerializeToString()


def gate(folder, *records):
    batch = ExamplesToRecordBatchDecoder().DecodeBatch(list(records))
    found = tfdv.validate_statistics(generate_statistics_in_memory(batch), statistics_schema(2))
    (folder / "Split-train").mkdir()
    (folder / "Split-train/SchemaDiff.pb").write_bytes(found.SerializeToString())
    anomalies = ExampleAnomalies()
    anomalies.uri, anomalies.split_names = str(folder), '["train"]'
    AnomalyGate.EXECUTOR_SPEC.executor_class().Do({"anomalies": [anomalies]}, {}, {"code": ""})


def test_boxes_are_of_any_number_and_the_image_is_one():
    spec = schema_as_feature_spec(record_schema(2)).feature_spec
    assert {type(spec[f"image/object/bbox/{key}"]) for key in BOX} == {tf.io.VarLenFeature}
    assert spec["image/encoded"] == tf.io.FixedLenFeature([1], tf.string)


def test_images_with_no_box_one_box_and_many_pass(tmp_path):
    gate(tmp_path, record(0), record(1), record(1000))


@pytest.mark.parametrize(
    ("changes", "feature"),
    [
        ({"xmax": 1.5}, "xmax"),
        ({"ymin": float("nan")}, "ymin"),
        ({"label": 0}, "label"),
        ({"label": 3}, "label"),
        ({"difficult": None}, "difficult"),
        ({"surprise": 1}, "surprise"),
        ({"boxes": 1001}, "xmin"),
    ],
)
def test_an_anomaly_is_refused_by_name(tmp_path, changes, feature):
    with pytest.raises(InputError, match=f"train split, image/object/bbox/{feature}: "):
        gate(tmp_path, record(**changes))
