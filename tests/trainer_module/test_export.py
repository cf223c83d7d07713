import gc
import io
import json
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from shelfsight.data.reading import read_dataset
from shelfsight.serving.runtime.lite_chain import lite_chain
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.storage.version import ModelVersion
from shelfsight.trainer_module.models.boxes import iou

# Ops of TensorFlow's own registry that stock TF Serving can't run, or not on every processor.
UNSERVABLE = ("PyFunc", "Xla", "_Mkl", "_Fused")


@pytest.fixture(scope="module")
def detect(exported_model, tmp_path_factory):
    copy = shutil.copytree(exported_model, tmp_path_factory.mktemp("moved") / "1")
    (copy / "assets/score_threshold.txt").write_text("0.375\n")
    model = tf.saved_model.load(str(copy))

    def call(*files):
        outputs = model.signatures["serving_default"](image_bytes=tf.constant(files, tf.string))
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    return call


@pytest.fixture(scope="module")
def dataset(sample_folder):
    return read_dataset(sample_folder)


def png(image, **settings):
    file = io.BytesIO()
    image.save(file, "PNG", **settings)
    return file.getvalue()


def test_finds_what_it_was_taught_by_name(detect, dataset):
    hits = 0
    for image in [image for image in dataset.images if image.split == "train"][:10]:
        found = detect((dataset.root / image.file).read_bytes())
        top, left, bottom, right = found["detection_boxes"][0, 0]
        box = np.float32([left, top, right, bottom]) * np.float32([image.width, image.height] * 2)
        name = found["detection_names"][0, 0].decode()
        hits += any(o.name == name and iou(box, np.float32(o.box)) > 0.5 for o in image.objects)
    assert hits >= 8


def test_outputs_follow_the_interface(detect, dataset, exported_model):
    found = detect((dataset.root / dataset.images[0].file).read_bytes())
    (count,), (scores,) = found["num_detections"], found["detection_scores"]
    (labels,), (boxes,) = found["detection_classes"], found["detection_boxes"]
    assert boxes.shape == (1000, 4) and boxes.min() >= 0 and boxes.max() <= 1
    assert (boxes[:, :2] <= boxes[:, 2:]).all()
    assert (np.diff(scores) <= 0).all()
    assert (scores > 0).tolist() == (labels > 0).tolist() == [n < count for n in range(1000)]
    classes = (exported_model / "assets/classes.txt").read_text().splitlines()
    assert classes == list(dataset.classes)
    assert [n.decode() for n in found["detection_names"][0]] == [["", *classes][n] for n in labels]
    assert found["score_threshold"].tolist() == [0.375]


@pytest.mark.parametrize("threshold", [0.02, 0.15, 0.375])
def test_one_object_is_one_answer_at_the_threshold_that_the_push_sets(
    exported_model, tmp_path, threshold
):
    copy = shutil.copytree(exported_model, tmp_path / "1")
    (copy / "assets/score_threshold.txt").write_text(f"{threshold}\n")
    model = tf.saved_model.load(str(copy))
    stage = model.signatures["stage_suppress"]
    scores = np.zeros((1, 9, stage.structured_input_signature[1]["scores"].shape[-1]), np.float32)
    boxes = np.zeros((*scores.shape[:2], 4), np.float32)
    boxes[0, 0], scores[0, 0, :2] = [0.1, 0.1, 0.5, 0.5], [0.5, 0.45]
    found = stage(boxes=boxes, scores=scores)
    assert found["detection_classes"][0, :3].numpy().tolist() == [1, 2, 0]
    assert np.sum(found["detection_scores"] >= found["score_threshold"][0]) == 1


def test_a_batch_of_mixed_files_equals_single_calls(detect, dataset):
    first, second = (dataset.root / image.file for image in dataset.images[:2])
    files = [first.read_bytes(), png(Image.open(second).resize((301, 977)).convert("LA"))]
    together = detect(*files)
    assert {len(output) for output in together.values()} == {2}
    for row, file in enumerate(files):
        alone = detect(file)
        for name in ("detection_boxes", "detection_scores"):
            np.testing.assert_allclose(together[name][row, :3], alone[name][0, :3], atol=1e-3)


def test_a_sideways_photo_gets_upright_boxes(detect, dataset):
    upright, exif = Image.open(dataset.root / dataset.images[0].file), Image.Exif()
    exif[0x0112] = 6
    sideways = png(upright.transpose(Image.Transpose.ROTATE_90), exif=exif)
    boxes = detect(png(upright), sideways)["detection_boxes"]
    np.testing.assert_allclose(boxes[0, 0], boxes[1, 0], atol=2e-3)


def test_refuses_what_is_no_image(detect):
    with pytest.raises(tf.errors.InvalidArgumentError, match="neither a JPEG nor a PNG"):
        detect(b"text")


def test_the_graph_has_only_stock_ops(exported_model):
    saved = saved_model_pb2.SavedModel.FromString((exported_model / "saved_model.pb").read_bytes())
    (meta,) = saved.meta_graphs
    functions = {f.signature.name: f for f in meta.graph_def.library.function}
    nodes = [*meta.graph_def.node, *(node for f in functions.values() for node in f.node_def)]
    ops = {node.op for node in nodes} - functions.keys()
    assert {"DecodeJpeg", "NonMaxSuppressionV4"} <= ops <= set(dir(tf.raw_ops))
    assert not [op for op in ops if any(part in op for part in UNSERVABLE)]
    assert not [f for f in functions.values() if f.attr["_XlaMustCompile"].b]
    assert list(meta.meta_info_def.tags) == ["serve"]
    assert list(meta.signature_def["serving_default"].inputs) == ["image_bytes"]


def test_tensorflows_optimizer_fuses_the_network(exported_model, dataset):
    """If it fails on one node, it only logs that, and TF Serving runs the model much slower."""
    v1, image = tf.compat.v1, (dataset.root / dataset.images[0].file).read_bytes()
    with v1.Session(graph=tf.Graph()) as session:
        loaded = v1.saved_model.load(session, ["serve"], str(exported_model))
        signature, ran = loaded.signature_def["serving_default"], v1.RunMetadata()
        feed = {signature.inputs["image_bytes"].name: [image]}
        options = v1.RunOptions(output_partition_graphs=True)
        session.run(signature.outputs["detection_scores"].name, feed, options, ran)
    ops = [node.op for graph in ran.partition_graphs for node in graph.node]
    assert sum("FusedConv2D" in op for op in ops) > 40


def test_the_embedded_server_answers_from_litert_as_tensorflow_does(
    detect, dataset, exported_model
):
    files = [(dataset.root / image.file).read_bytes() for image in dataset.images[:3]]
    model, expected = LoadedModel(exported_model), detect(*files)
    assert lite_chain(ModelVersion(exported_model)) and "stage_decode" not in model.signatures
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(model.run, [files] * 8))
    for found in answers:
        assert found.keys() == expected.keys()
        assert (found["detection_names"][:, :2] == expected["detection_names"][:, :2]).all()
        for name in ("detection_boxes", "detection_scores"):
            np.testing.assert_allclose(found[name][:, :2], expected[name][:, :2], atol=2e-3)


def test_a_dropped_version_is_freed_at_once(exported_model):
    gc.disable()
    try:
        session = weakref.ref(LoadedModel(exported_model).call.__self__)
        assert session() is None
    finally:
        gc.enable()


def test_the_python_api_gives_those_answers_without_tensorflow(detect, dataset, exported_model):
    script = """
import sys
sys.modules["tensorflow"] = None
import numpy, shelfsight
from PIL import Image
model, file = shelfsight.load(sys.argv[1]), sys.argv[2]
answers = model.detect([file, Image.open(file), numpy.asarray(Image.open(file))], threshold=0)
print([[found.score for found in answer.detections[:3]] for answer in answers])
"""
    file = dataset.root / dataset.images[0].file
    printed = subprocess.check_output([sys.executable, "-c", script, exported_model, file])
    of_file, of_picture, of_array = json.loads(printed)
    assert of_file == pytest.approx(detect(file.read_bytes())["detection_scores"][0, :3], abs=2e-3)
    expected = detect(png(Image.open(file)))["detection_scores"][0, :3]
    assert of_picture == of_array == pytest.approx(expected, abs=2e-3)


def test_the_warmup_request_is_answered(detect, exported_model):
    (record,) = tf.data.TFRecordDataset(exported_model / "assets.extra/tf_serving_warmup_requests")
    request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
    assert request.model_spec.signature_name == "serving_default"
    assert detect(*request.inputs["image_bytes"].string_val)["detection_scores"].shape == (1, 1000)
