"""What `shelfsight serve` does over time and at its limits."""

import base64
import json
import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import grpc
import psutil
import pytest
import requests
from command_support import shelfsight
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from serving_support import (
    DEADLINE,
    export_tiny_model,
    photo,
    predict_request,
    push,
    serving,
    wait_until,
)
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from shelfsight.serving.client import Client, ServerBusy, UnknownModel
from shelfsight.serving.limits import MAX_OPEN_REQUESTS, MAX_REQUEST_BYTES

pytestmark = pytest.mark.xdist_group("tiny_server")

PHOTO = photo()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Starts with no model. Each test pushes under a name of its own."""
    workdir = tmp_path_factory.mktemp("work")
    (workdir / "models").mkdir()
    with serving(workdir) as server, grpc.insecure_channel(server.grpc) as channel:
        server.workdir, server.stub = workdir, PredictionServiceStub(channel)
        server.health = health_pb2_grpc.HealthStub(channel).Check
        server.first_health = server.health(health_pb2.HealthCheckRequest()).status
        yield server


def statuses(server, name):
    answer = requests.get(f"{server.url}/v1/models/{name}").json()
    return {int(v["version"]): v for v in answer.get("model_version_status", [])}


def wait_for(server, name, version, state="AVAILABLE"):
    wait_until(lambda: statuses(server, name).get(version, {}).get("state") == state)


def answering_version(server, name):
    return server.stub.Predict(predict_request(name, [PHOTO]), DEADLINE).model_spec.version.value


def test_health_follows_the_first_push(server, tiny_model):
    states = health_pb2.HealthCheckResponse
    assert server.first_health == states.NOT_SERVING
    push(tiny_model, server.workdir, "first", 1)
    wait_until(lambda: server.health(health_pb2.HealthCheckRequest()).status == states.SERVING)


def test_no_request_fails_during_a_push_a_rollback_and_a_return(server, tiny_model, tmp_path):
    export_tiny_model(tmp_path / "stricter", 0.8)
    push(tiny_model, server.workdir, "busy", 9)
    wait_for(server, "busy", 9)
    seen, finished = [], threading.Event()

    def ask():
        with Client(server.grpc, "busy", DEADLINE) as client:
            while not finished.wait(0.02):
                [answer] = client.detect(PHOTO)
                seen.append((answer.version, answer.score_threshold))

    def wait_for_answers(version):
        wait_until(lambda: [number for number, _ in seen[-16:]] == [version] * 16)

    with ThreadPoolExecutor(8) as pool, ExitStack() as stack:
        stack.callback(finished.set)
        clients = [pool.submit(ask) for _ in range(8)]
        wait_for_answers(9)
        pushed = push(tmp_path / "stricter", server.workdir, "busy", 10)
        wait_for_answers(10)
        withdrawn = pushed.rename(server.workdir / "withdrawn")
        wait_for_answers(9)
        assert statuses(server, "busy")[10]["state"] == "END"
        withdrawn.rename(pushed)
        wait_for_answers(10)
    assert [client.exception() for client in clients] == [None] * 8
    assert set(seen) == {(9, 0.5), (10, 0.8)}


def bad_warm_up(folder):
    import tensorflow as tf
    from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

    log = PredictionLog(predict_log={"request": predict_request("any", [b"no image"])})
    with tf.io.TFRecordWriter(str(folder / "assets.extra/tf_serving_warmup_requests")) as file:
        file.write(log.SerializeToString())


DAMAGE = {
    "no-graph": lambda folder: (folder / "saved_model.pb").unlink(),
    "bad-graph": lambda folder: (folder / "saved_model.pb").write_text("nonsense"),
    "no-weights": lambda folder: shutil.rmtree(folder / "variables"),
    "cut-weights": lambda folder: os.truncate(next(folder.glob("variables/*.data-*")), 2),
    "bad-warm-up": bad_warm_up,
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_broken_version_is_passed_over_until_it_is_mended(server, tiny_model, tmp_path, name):
    broken = shutil.copytree(tiny_model, tmp_path / "broken")
    DAMAGE[name](broken)
    push(tiny_model, server.workdir, name, 1)
    wait_for(server, name, 1)
    pushed = push(broken, server.workdir, name, 2)
    wait_for(server, name, 2, "END")
    assert statuses(server, name)[2]["status"]["error_code"] != "OK"
    assert answering_version(server, name) == 1
    wait_until(lambda: f"{name}: version 2 can't be loaded" in server.output())

    (pushed / "assets.extra/tf_serving_warmup_requests").unlink(missing_ok=True)
    shutil.copytree(tiny_model, pushed, dirs_exist_ok=True)
    wait_for(server, name, 2)
    assert answering_version(server, name) == 2


def test_a_model_with_a_broken_newest_version_starts_and_a_deleted_one_ends(server, tiny_model):
    staged = server.workdir / "whole"
    shutil.copytree(tiny_model, staged / "1")
    (staged / "2").mkdir()
    folder = staged.rename(server.workdir / "models/whole")
    wait_for(server, "whole", 1)
    folder.rename(staged)
    wait_for(server, "whole", 1, "END")
    with Client(server.grpc, "whole") as client, pytest.raises(UnknownModel):
        client.detect(PHOTO)


def test_several_models_need_a_name(server, tiny_model, tmp_path):
    for name in ("left", "right"):
        push(tiny_model, server.workdir, name, 1)
        wait_for(server, name, 1)
    (tmp_path / "a.png").write_bytes(PHOTO)
    done = shelfsight("predict", tmp_path / "a.png", "--server", server.grpc, status=2)
    assert "--name must be one of" in done.stderr and "right" in done.stderr


def test_overload_is_refused_at_once_and_passes(server, tiny_model, tmp_path):
    push(tiny_model, server.workdir, "crowded", 1)
    wait_for(server, "crowded", 1)
    os.mkfifo(gate := tmp_path / "gate")
    request = predict_request("crowded", [f"wait:{gate}".encode()])
    calls = [server.stub.Predict.future(request, DEADLINE) for _ in range(MAX_OPEN_REQUESTS + 5)]
    try:
        wait_until(lambda: sum(call.done() for call in calls) == 5)
        with Client(server.grpc, "crowded") as client, pytest.raises(ServerBusy, match="overload"):
            client.detect(PHOTO)
        url = f"{server.url}/v1/models/crowded:predict"
        assert requests.post(url, json={"instances": ["x"]}).status_code == 429
        assert statuses(server, "crowded")[1]["state"] == "AVAILABLE"
    finally:
        with gate.open("r+b", buffering=0):
            codes = [call.code() for call in calls]
    assert codes.count(StatusCode.OK) == MAX_OPEN_REQUESTS
    assert codes.count(StatusCode.RESOURCE_EXHAUSTED) == 5
    assert answering_version(server, "crowded") == 1


def test_requests_past_the_limits_are_refused(tiny_server):
    huge_shape = predict_request("tiny", [PHOTO])
    huge_shape.inputs["image_bytes"].tensor_shape.dim[0].size = 10**10
    cases = [
        (predict_request("tiny", [bytes(MAX_REQUEST_BYTES)]), "RESOURCE_EXHAUSTED"),
        (predict_request("tiny", [PHOTO] * 257), "256 images at most"),
        (huge_shape, "shape \\[N\\] with N JPEG or PNG files"),
    ]
    with grpc.insecure_channel(tiny_server.grpc) as channel:
        for request, message in cases:
            with pytest.raises(grpc.RpcError, match=message):
                PredictionServiceStub(channel).Predict(request, DEADLINE)
    url = f"{tiny_server.url}/v1/models/tiny:predict"
    response = requests.post(url, bytes(MAX_REQUEST_BYTES + 1))
    assert (response.status_code, "64 MB" in response.json()["error"]) == (413, True)


def test_a_bad_image_shows_no_stack_and_no_log_noise(tiny_server):
    url = f"{tiny_server.url}/v1/models/tiny:predict"
    message = requests.post(url, json={"instances": [{"b64": "iVBORw0KGgpJRU5E"}]}).json()["error"]
    assert "The image was refused" in message and "\n" not in message and "{{" not in message
    assert [line.split()[0] for line in tiny_server.output().splitlines()] == [
        "tiny:",
        "Listening:",
    ]


def test_it_listens_on_loopback_only(tiny_server):
    connections = psutil.Process(tiny_server.process.pid).net_connections()
    hosts = [c.laddr.ip.removeprefix("::ffff:") for c in connections if c.status == "LISTEN"]
    assert hosts == ["127.0.0.1"] * 2


def test_a_port_that_is_taken_or_a_wrong_folder_gets_one_line(tiny_server, tiny_workdir, tmp_path):
    grpc_port, rest_port = tiny_server.grpc.split(":")[1], urlsplit(tiny_server.url).port
    for options, message in [
        ([tiny_workdir, "--port", grpc_port, "--rest-port", 0], "in use. Set another --port"),
        ([tiny_workdir, "--port", 0, "--rest-port", rest_port], "in use. Set another --rest-port"),
        ([tmp_path / "typo"], "typo holds no model"),
    ]:
        done = shelfsight("serve", "--workdir", *options, status=2, timeout=DEADLINE)
        [line] = done.stderr.splitlines()
        assert message in line


def test_sigterm_finishes_open_requests(tiny_workdir, tmp_path):
    arrived, gate = tmp_path / "arrived", tmp_path / "gate"
    for pipe in (arrived, gate):
        os.mkfifo(pipe)
    body = json.dumps({"instances": [{"b64": base64.b64encode(PHOTO).decode()}]}).encode()
    head = f"POST /v1/models/tiny:predict HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode()

    with serving(tiny_workdir) as server, grpc.insecure_channel(server.grpc) as channel:
        rest_address = ("127.0.0.1", urlsplit(server.url).port)
        with socket.create_connection(rest_address, DEADLINE) as upload:
            upload.sendall(head + body[:10])
            assert statuses(server, "tiny")  # A later connection is answered, so ours is accepted.
            request = predict_request("tiny", [f"wait:{arrived}:{gate}".encode()])
            call = PredictionServiceStub(channel).Predict.future(request, DEADLINE)
            arrived.read_bytes()

            server.process.terminate()
            wait_until(lambda: refuses_connections(rest_address))
            assert not call.done()
            gate.read_bytes()
            assert call.result().model_spec.version.value == 7
            upload.sendall(body[10:])
            reply = upload.makefile("rb").read()
        assert json.loads(reply.partition(b"\r\n\r\n")[2])["predictions"][0]["num_detections"] == 4
        assert server.process.wait(DEADLINE) == 0


def refuses_connections(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0
