"""Large images, and callers that stall, idle or leave. benchmarks/serving_memory.py mixes them."""

import base64
import http.client
import json
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import grpc
import pytest
import requests
from flask import Flask, request
from grpc_health.v1 import health_pb2, health_pb2_grpc
from serving_support import (
    DEADLINE,
    blank_png,
    dead_address,
    peak_megabytes,
    photo,
    predict_request,
    running,
    serving,
    wait_until,
)
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from shelfsight.serving import http_server
from shelfsight.serving.access import Access
from shelfsight.serving.client import Client
from shelfsight.serving.monitor import Monitor

pytestmark = pytest.mark.xdist_group("tiny_server")
reads_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MEGABYTE = 1 << 20
PREDICT = "/tensorflow.serving.PredictionService/Predict"


@pytest.fixture(scope="module")
def largest_png():
    return blank_png(10_000, 10_000, alpha=True)


@pytest.fixture
def channel(tiny_server):
    with grpc.insecure_channel(tiny_server.grpc) as channel:
        yield channel


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), DEADLINE)


def post(connection, path, body, length=None):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
    connection.sendall(f"{head}\r\n\r\n".encode() + body)


def status_and_json(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.load(response)


def rest_body(images):
    rows = [{"b64": base64.b64encode(image).decode()} for image in images]
    return json.dumps({"instances": rows}).encode()


@reads_proc
def test_the_server_decodes_the_largest_images_one_by_one(target, largest_png):
    if not target.folder:
        pytest.skip("The other server's process is not here")
    with grpc.insecure_channel(target.grpc) as channel:
        predict = PredictionServiceStub(channel).Predict.future
        calls = [predict(predict_request(target.name, [largest_png] * n)) for n in (1, 2)]
        counts = [len(call.result().outputs["num_detections"].int_val) for call in calls]
    assert counts == [1, 2]
    assert peak_megabytes(target.process) < 2400


@reads_proc
def test_the_web_app_decodes_the_largest_images_one_by_one(largest_png):
    with (
        dead_address() as dead,
        running("web", "--server", dead, "--name", "a", "--port", 0) as web,
        ThreadPoolExecutor(3) as pool,
    ):
        url, files = f"{web.url}/api/detect", {"image": largest_png}
        statuses = pool.map(lambda _: requests.post(url, files=files).status_code, range(3))
        assert list(statuses) == [503] * 3  # Converted, and then there is no one to ask.
        assert peak_megabytes(web.process) < 1500


def test_a_crowd_of_large_images_is_refused_and_a_small_one_is_answered(
    tiny_server, channel, tmp_path
):
    os.mkfifo(gate := tmp_path / "gate")
    predict = PredictionServiceStub(channel).Predict.future
    claims_to_be_large = blank_png(10_000, 1)[:20] + (10_000).to_bytes(4, "big")
    batch = predict_request("tiny", [f"wait:{gate}".encode(), claims_to_be_large])
    calls = [predict(batch, DEADLINE) for _ in range(10)]
    wait_until(lambda: sum(call.done() for call in calls) == 2)
    small = predict(predict_request("tiny", [photo()]), DEADLINE)
    with gate.open("r+b", buffering=0):
        codes = [call.code().name for call in [*calls, small]]
    assert sorted(codes) == ["INVALID_ARGUMENT"] * 8 + ["OK"] + ["RESOURCE_EXHAUSTED"] * 2


@reads_proc
def test_millions_of_tiny_values_are_refused_unparsed(tiny_server, channel):
    url = f"{tiny_server.url}/v1/models/tiny:predict"
    tensor = b"\x42\x00" * (15 * MEGABYTE)  # Empty values of string_val.
    message = field(2, field(1, b"image_bytes") + field(2, tensor))
    peak_megabytes(tiny_server.process)
    before = peak_megabytes(tiny_server.process)
    for body, words in [
        (b'{"instances": [' + b"{}," * (10 * MEGABYTE) + b"{}]}", "too many values"),
        (b'{"instances": [{"b64": "' + b"AA " * (10 * MEGABYTE) + b'!"}]}', "not valid base64"),
    ]:
        response = requests.post(url, body)
        assert (response.status_code, words in response.json()["error"]) == (400, True)
    with pytest.raises(grpc.RpcError, match="too many other values"):
        channel.unary_unary(PREDICT)(message, DEADLINE)
    assert peak_megabytes(tiny_server.process) - before < 300


def field(number, content):
    """A protobuf field, with its length in five bytes."""
    length = [len(content) >> 7 * n & 0x7F | (0x80 if n < 4 else 0) for n in range(5)]
    return bytes([8 * number + 2, *length]) + content


@pytest.mark.parametrize("name", ["tiny_server", "web"])
def test_idle_connections_keep_nobody_out(request, name):
    url = request.getfixturevalue(name).url
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(url)) for _ in range(600)]
        assert requests.get(f"{url}/v1/models/tiny", timeout=30).status_code in (200, 404)
        assert idle[0].recv(1) == b""


@reads_proc
def test_stalled_uploads_give_way_to_one_that_moves(web):
    peak_megabytes(web.process)
    before = peak_megabytes(web.process)
    with ExitStack() as stack:
        stalled = [stack.enter_context(connect(web.url)) for _ in range(20)]
        for connection in stalled:
            post(connection, "/api/detect", bytes(40 * MEGABYTE - 1), 40 * MEGABYTE)
        largest = {"image": photo().ljust(40 * MEGABYTE, b"x")}
        assert requests.post(f"{web.url}/api/detect", files=largest).json()["version"] == 7
        stalled[0].sendall(b"x")
        assert status_and_json(stalled[0])[0] in (408, 429)
    assert peak_megabytes(web.process) - before < 600


@contextmanager
def echo_server():
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 100
    app.post("/")(lambda: {"body": request.get_data(as_text=True)})
    server = http_server.HttpServer(
        app, socket.create_server(("127.0.0.1", 0)), "Too large.", Access(), Monitor()
    )
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.finish()


def test_a_stalled_upload_and_an_idle_connection_are_closed_in_time(monkeypatch):
    monkeypatch.setattr(http_server, "STALL_SECONDS", 0.1)
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 1)
    with echo_server() as url, connect(url) as stalled, connect(url) as idle:
        post(stalled, "/", b"half", 8)
        assert status_and_json(stalled) == (408, {"error": "The upload stalled."})
        assert idle.recv(1) == b""


def test_a_body_in_chunks_is_joined_and_has_the_same_limit():
    with echo_server() as url, requests.Session() as session:
        assert session.post(url, iter([b"a" * 101])).json() == {"error": "Too large."}
        assert session.post(url, iter([b"one ", b"two"])).json() == {"body": "one two"}


def test_stalled_grpc_calls_give_way(tiny_server, channel):
    finished = threading.Event()
    never_sent = iter(lambda: finished.wait() and None, None)
    stalled = [channel.stream_unary(PREDICT).future(never_sent) for _ in range(100)]
    try:
        wait_until(lambda: any(call.done() for call in stalled))
        with Client(tiny_server.grpc, "tiny", DEADLINE) as client:
            assert client.detect(photo())[0].version == 7
        assert {call.code().name for call in stalled if call.done()} == {"CANCELLED"}
    finally:
        for call in stalled:
            call.cancel()
        finished.set()


def test_health_can_be_watched(channel):
    states = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(), DEADLINE)
    assert next(states).status == health_pb2.HealthCheckResponse.SERVING
    states.cancel()


def test_abandoned_batches_stop_and_do_not_hold_up_sigterm(tiny_workdir, tmp_path):
    """The first image waits at a gate. The second would wait for ever."""
    arrived, gate, never = pipes = [tmp_path / name for name in ("arrived", "gate", "never")]
    for pipe in pipes:
        os.mkfifo(pipe)
    images = [f"wait:{arrived}:{gate}".encode(), f"wait:{never}".encode()]

    with serving(tiny_workdir) as server, grpc.insecure_channel(server.grpc) as channel:
        call = PredictionServiceStub(channel).Predict.future(predict_request("tiny", images))
        arrived.read_bytes()
        call.cancel()
        # A later call is answered, so the server has seen the caller leave.
        health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), DEADLINE)
        gate.read_bytes()

        with connect(server.url) as connection:
            post(connection, "/v1/models/tiny:predict", rest_body(images))
            arrived.read_bytes()
        assert requests.get(f"{server.url}/v1/models/tiny", timeout=DEADLINE).ok
        gate.read_bytes()

        server.process.terminate()
        assert server.process.wait(DEADLINE) == 0
        assert "Traceback" not in server.output()


def test_the_web_app_cancels_the_call_of_a_caller_who_left():
    arrived, cancelled = threading.Event(), threading.Event()

    def predict(_, context):
        context.add_callback(cancelled.set)
        arrived.set()
        cancelled.wait()
        return b""

    methods = {"Predict": grpc.unary_unary_rpc_method_handler(predict)}
    service = grpc.method_handlers_generic_handler(PREDICT.split("/")[1], methods)
    server = grpc.server(ThreadPoolExecutor(1), [service])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    with ExitStack() as stack:
        stack.callback(server.stop, 0)
        web = stack.enter_context(running("web", "--server", address, "--name", "a", "--port", 0))
        form = requests.Request("POST", web.url, files={"image": photo()}).prepare()
        connection = http.client.HTTPConnection(urlsplit(web.url).netloc)
        connection.request("POST", "/api/detect", form.body, form.headers)
        assert arrived.wait(DEADLINE)
        connection.close()
        assert cancelled.wait(45)  # Before the call's own deadline.
        web.process.terminate()
        assert web.process.wait(DEADLINE) == 0


def test_a_native_crash_leaves_its_message_in_the_log(tmp_path):
    (tmp_path / "models").mkdir()
    options = ["--workdir", tmp_path, "--port", 0, "--rest-port", 0]
    with running("serve", *options, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)}) as server:
        server.process.send_signal(signal.SIGABRT)
        server.process.wait(DEADLINE)
    assert "Aborted" in (tmp_path / "shelfsight/logs/serve.log").read_text()
