"""TF Serving's protocol, through the stock stubs. docs/serving.md says how to test any server."""

import base64
import re
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
import requests
import tensorflow as tf
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from serving_support import DEADLINE, photo, predict_request
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from shelfsight.serving.client import Client

pytestmark = pytest.mark.xdist_group("protocol")

OUTPUTS = {f"detection_{part}" for part in ("boxes", "scores", "classes", "names")}
OUTPUTS |= {"num_detections", "score_threshold"}
IMAGES = [photo("JPEG"), photo("PNG", size=(200, 300))]
ENCODED = [{"b64": base64.b64encode(image).decode()} for image in IMAGES]


@pytest.fixture(scope="module")
def channel(target):
    with grpc.insecure_channel(target.grpc) as channel:
        yield channel


@pytest.fixture(scope="module")
def stub(channel):
    return PredictionServiceStub(channel)


@pytest.fixture(scope="module")
def answer(target, stub):
    return stub.Predict(predict_request(target.name, IMAGES), DEADLINE)


def rest(target, route="", **body):
    url = f"{target.url}/v1/models/{target.name}{route}"
    return requests.request("POST" if body else "GET", url, timeout=DEADLINE, **body)


def code_of(call, request):
    with pytest.raises(grpc.RpcError) as caught:
        call(request, DEADLINE)
    assert caught.value.details()
    return caught.value.code()


def assert_same(columns, answer):
    assert set(columns) == OUTPUTS
    for name, values in columns.items():
        expected = tf.make_ndarray(answer.outputs[name])
        if expected.dtype == object:
            assert np.char.encode(values, "utf-8").tolist() == expected.tolist()
        else:
            np.testing.assert_allclose(values, expected, atol=1e-4)


def test_predict_names_its_version_and_fills_the_typed_fields(target, answer):
    assert answer.model_spec.name == target.name
    assert answer.model_spec.signature_name == "serving_default"
    assert answer.model_spec.HasField("version")
    assert set(answer.outputs) == OUTPUTS
    rows = answer.outputs["detection_scores"].tensor_shape.dim[1].size
    assert tf.make_ndarray(answer.outputs["detection_boxes"]).shape == (2, rows, 4)
    assert len(answer.outputs["detection_boxes"].float_val) == 2 * rows * 4


def test_answers_are_those_of_the_saved_model(target, answer):
    if not target.folder:
        pytest.skip("The other server's files are not here")
    model = tf.saved_model.load(str(target.folder))
    direct = model.signatures["serving_default"](image_bytes=tf.constant(IMAGES))
    columns = {name: value.numpy() for name, value in direct.items()}
    columns["detection_names"] = np.char.decode(columns["detection_names"].astype(bytes), "utf-8")
    assert_same(columns, answer)


def test_a_large_batch_keeps_its_order(target, stub, answer):
    order = [0] * 8 + [1, 0, 1]
    batch = stub.Predict(predict_request(target.name, [IMAGES[i] for i in order]), DEADLINE)
    scores, expected = (tf.make_ndarray(a.outputs["detection_scores"]) for a in (batch, answer))
    np.testing.assert_allclose(scores, expected[order], atol=1e-4)


def test_a_version_and_outputs_can_be_chosen(target, stub, answer):
    request = predict_request(target.name, IMAGES[:1], version=answer.model_spec.version)
    request.output_filter.append("num_detections")
    assert set(stub.Predict(request, DEADLINE).outputs) == {"num_detections"}


def test_a_photo_of_40_megabytes_is_taken(target, stub):
    large = IMAGES[0].ljust(40 << 20, b"x")
    assert stub.Predict(predict_request(target.name, [large]), DEADLINE).outputs
    body = {"instances": [{"b64": base64.b64encode(large).decode()}]}
    assert len(rest(target, ":predict", json=body).json()["predictions"]) == 1


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda r: setattr(r.model_spec, "name", "no-such-model"), StatusCode.NOT_FOUND),
        (lambda r: setattr(r.model_spec.version, "value", 999), StatusCode.NOT_FOUND),
        (lambda r: setattr(r.model_spec, "signature_name", "x"), StatusCode.FAILED_PRECONDITION),
        (lambda r: setattr(r.model_spec, "version_label", "x"), StatusCode.INVALID_ARGUMENT),
        (lambda r: r.ClearField("model_spec"), StatusCode.INVALID_ARGUMENT),
        (lambda r: r.ClearField("inputs"), StatusCode.INVALID_ARGUMENT),
        (lambda r: r.inputs["x"].CopyFrom(r.inputs["image_bytes"]), StatusCode.INVALID_ARGUMENT),
        (lambda r: setattr(r.inputs["image_bytes"], "dtype", 1), StatusCode.INVALID_ARGUMENT),
        (lambda r: r.output_filter.append("x"), StatusCode.INVALID_ARGUMENT),
        (lambda r: r.output_filter.extend(["num_detections"] * 2), StatusCode.INVALID_ARGUMENT),
    ],
)
def test_wrong_requests_get_tf_servings_codes(target, stub, change, code):
    request = predict_request(target.name, IMAGES)
    change(request)
    assert code_of(stub.Predict, request) == code


@pytest.mark.parametrize("content", [b"", b"no image", IMAGES[0][:200]], ids=len)
def test_a_bad_image_is_an_invalid_argument(target, stub, content):
    request = predict_request(target.name, [content])
    assert code_of(stub.Predict, request) == StatusCode.INVALID_ARGUMENT


def test_metadata(target, stub, answer):
    request = GetModelMetadataRequest(model_spec={"name": target.name})
    assert code_of(stub.GetModelMetadata, request) == StatusCode.INVALID_ARGUMENT
    request.metadata_field.append("signature_def")
    response, signatures = stub.GetModelMetadata(request, DEADLINE), SignatureDefMap()
    assert response.metadata["signature_def"].Unpack(signatures)
    assert response.model_spec.version == answer.model_spec.version
    assert set(signatures.signature_def["serving_default"].outputs) == OUTPUTS
    request.model_spec.name = "no-such-model"
    assert code_of(stub.GetModelMetadata, request) == StatusCode.NOT_FOUND


def test_status(target, channel, answer):
    call = ModelServiceStub(channel).GetModelStatus
    request = GetModelStatusRequest(model_spec={"name": target.name})
    versions = call(request, DEADLINE).model_version_status
    available = [v.version for v in versions if v.state == ModelVersionStatus.AVAILABLE]
    assert available == [answer.model_spec.version.value]
    request.model_spec.version.value = 999
    assert code_of(call, request) == StatusCode.NOT_FOUND
    assert code_of(call, GetModelStatusRequest(model_spec={"name": "no"})) == StatusCode.NOT_FOUND
    assert code_of(call, GetModelStatusRequest()) == StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("service", ["", "PredictionService", "ModelService"])
def test_health(channel, service):
    request = health_pb2.HealthCheckRequest(service=service)
    response = health_pb2_grpc.HealthStub(channel).Check(request, DEADLINE)
    assert response.status == response.SERVING


def test_rest_status_and_metadata(target, answer):
    version = str(answer.model_spec.version.value)
    healthy = {"error_code": "OK", "error_message": ""}
    expected = {"version": version, "state": "AVAILABLE", "status": healthy}
    assert expected in rest(target).json()["model_version_status"]
    assert rest(target, f"/versions/{version}").json() == {"model_version_status": [expected]}

    metadata = rest(target, "/metadata").json()
    assert metadata["model_spec"] == {"name": target.name, "signature_name": "", "version": version}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    described = signature["inputs"]["image_bytes"]
    assert described["dtype"] == "DT_STRING"
    assert described["tensor_shape"] == {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}


@pytest.mark.parametrize("instances", [ENCODED, [{"image_bytes": value} for value in ENCODED]])
def test_rest_rows(target, answer, instances):
    rows = rest(target, ":predict", json={"instances": instances}).json()["predictions"]
    assert_same({name: [row[name] for row in rows] for name in rows[0]}, answer)


@pytest.mark.parametrize("inputs", [ENCODED, {"image_bytes": ENCODED}])
def test_rest_columns(target, answer, inputs):
    route = f"/versions/{answer.model_spec.version.value}:predict"
    body = {"signature_name": "serving_default", "inputs": inputs}
    assert_same(rest(target, route, json=body).json()["outputs"], answer)


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("-unknown", {}, 404),
        ("-unknown:predict", {"json": {"instances": ENCODED}}, 404),
        ("/versions/999", {}, 404),
        ("/versions/999/metadata", {}, 404),
        ("/labels/x:predict", {"json": {"instances": ENCODED}}, 400),
        ("/nonsense", {}, 400),
        (":predict", {}, 400),
        (":predict", {"data": "{"}, 400),
        (":predict", {"json": [1]}, 400),
        (":predict", {"json": {"images": ENCODED}}, 400),
        (":predict", {"json": {"instances": []}}, 400),
        (":predict", {"json": {"instances": [1]}}, 400),
        (":predict", {"json": {"instances": ["no image"]}}, 400),
        (":predict", {"json": {"instances": [{"b64": "!?"}]}}, 400),
        (":predict", {"json": {"instances": [{"image_bytes": ENCODED[0], "x": 1}]}}, 400),
        (":predict", {"json": {"inputs": {"x": ENCODED}}}, 400),
        (":predict", {"json": {"instances": ENCODED, "inputs": ENCODED}}, 400),
        (":predict", {"json": {"instances": ENCODED, "signature_name": "x"}}, 400),
        (":predict", {"json": {"instances": ENCODED, "signature_name": 1}}, 400),
    ],
)
def test_rest_errors(target, route, body, status):
    response = rest(target, route, **body)
    assert (response.status_code, list(response.json())) == (status, ["error"])


def test_our_client_reads_what_the_stock_stubs_read(target, answer):
    with Client(target.grpc, target.name, DEADLINE) as client:
        [prediction] = client.detect(IMAGES[1], threshold=0)
    second = {name: tf.make_ndarray(tensor)[1] for name, tensor in answer.outputs.items()}
    assert prediction.version == answer.model_spec.version.value
    assert len(prediction.detections) == second["num_detections"] > 0
    ymin, xmin, ymax, xmax = second["detection_boxes"][0] * (300, 200, 300, 200)
    assert prediction.detections[0].box == pytest.approx((xmin, ymin, xmax, ymax), abs=0.02)
    assert prediction.detections[0].name == second["detection_names"][0].decode()


@pytest.mark.parametrize("marker", ["curl -sS", "PredictionServiceStub(", "Client("])
def test_the_calls_in_the_docs_work(target, answer, tmp_path, marker):
    page = (Path(__file__).parents[2] / "docs/serving.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    [(language, code)] = [block for block in blocks if marker in block[1]]
    code = code.replace("http://localhost:8501", target.url).replace("localhost:8500", target.grpc)
    code = code.replace("products", target.name).replace("threshold=0.5", "threshold=0")
    (tmp_path / "photo.jpg").write_bytes(IMAGES[0])
    program = "sh" if language == "sh" else sys.executable
    printed = subprocess.check_output([program, "-c", code], cwd=tmp_path, text=True)
    best_score = answer.outputs["detection_scores"].float_val[0]
    numbers = [float(number) for number in re.findall(r"\d\.\d+", printed)]
    assert pytest.approx(best_score, abs=1e-4) in numbers
