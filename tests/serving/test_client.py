import io
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from PIL import Image
from serving_support import DEADLINE, FOUND, RED_BOX, dead_address, photo

from shelfsight.data.annotation import Detection
from shelfsight.data.images import ImageError
from shelfsight.serving.client import (
    Client,
    Prediction,
    ServerBusy,
    ServerDown,
    ServerTimeout,
    UnknownModel,
)
from shelfsight.serving.connecting import connect
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError

pytestmark = pytest.mark.xdist_group("tiny_server")

EXPECTED = tuple(Detection(*found) for found in FOUND)


@pytest.fixture
def client(tiny_server):
    with Client(tiny_server.grpc, "tiny", DEADLINE) as client:
        yield client


@contextmanager
def refusing_server(code, message):
    """Answers every Predict as stock TF Serving answers some: with an error and no metadata."""
    handler = grpc.unary_unary_rpc_method_handler(lambda _, context: context.abort(code, message))
    service = "tensorflow.serving.PredictionService"
    handlers = [grpc.method_handlers_generic_handler(service, {"Predict": handler})]
    server = grpc.server(ThreadPoolExecutor(1), handlers)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0)


def test_boxes_are_in_pixels_clipped_and_above_the_models_threshold(client):
    assert client.detect([photo()]) == [Prediction(160, 80, "tiny", 7, 0.5, EXPECTED[:3])]


@pytest.mark.parametrize(("threshold", "count"), [(0, 4), (0.7, 2), (0.71, 1), (1, 0)])
def test_a_threshold_keeps_its_own_score_and_never_padding(client, threshold, count):
    assert client.detect(photo(), threshold)[0].detections == EXPECTED[:count]


@pytest.mark.parametrize(
    ("format", "turned"),
    [
        ("JPEG", True),
        ("PNG", True),
        ("HEIF", False),
        ("WEBP", True),
        ("TIFF", False),
        ("GIF", False),
    ],
)
def test_any_format_and_orientation_gives_the_upright_box(client, format, turned):
    [prediction] = client.detect(photo(format, turned))
    assert (prediction.width, prediction.height) == (160, 80)
    assert prediction.detections[0].box == pytest.approx(RED_BOX, abs=1)


def test_paths_and_bytes_keep_their_order(client, tmp_path):
    (path := tmp_path / "a.png").write_bytes(photo(size=(300, 80)))
    assert [p.width for p in client.detect(iter([path, photo(), str(path)]))] == [300, 160, 300]


def test_a_file_past_the_servers_limit_goes_as_a_smaller_copy(client):
    image, file = Image.new("RGB", (6000, 4000), "white"), io.BytesIO()
    image.paste("red", (600, 2000, 3000, 3000))
    image.save(file, "PNG", compress_level=0)
    assert file.tell() > 64 << 20
    [prediction] = client.detect(file.getvalue())
    assert prediction.detections[0].box == pytest.approx((600, 2000, 3000, 3000), abs=2)


def test_bad_input_is_named(client, tmp_path):
    (tmp_path / "notes.jpg").write_text("no image")
    with pytest.raises(ImageError, match="notes.jpg is not an image"):
        client.detect(tmp_path / "notes.jpg")
    with pytest.raises(InputError, match="from 0 to 1, not 50"):
        client.detect(photo(), 50)
    with pytest.raises(InputError, match="HOST:PORT"):
        Client("http://localhost:8500", "tiny")


def test_damage_that_only_decoding_shows_is_named(client):
    jpeg = photo("JPEG")
    table = jpeg.index(b"\xff\xc4") + 5
    with pytest.raises(ImageError, match="The file is a damaged image"):
        client.detect(jpeg[:table] + b"\xff" * 16 + jpeg[table + 16 :])


def test_an_unknown_model_is_named_with_the_known_ones(tiny_server):
    with pytest.raises(UnknownModel, match="no model named 'tinny'. It has: tiny."):
        Client(tiny_server.grpc, "tinny").detect(photo())


def test_a_server_that_is_down():
    with dead_address() as dead, pytest.raises(ServerDown, match=f"answers at {dead}"):
        Client(dead, "tiny").detect(photo())


def test_a_server_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ServerTimeout):
        Client(f"127.0.0.1:{silent.getsockname()[1]}", "tiny", timeout=0.2).detect(photo())


def test_a_full_batching_queue_is_busy_and_not_down():
    refusal = grpc.StatusCode.UNAVAILABLE, "The batch scheduling queue is full"
    with refusing_server(*refusal) as server, pytest.raises(ServerBusy):
        Client(server, "tiny").detect(photo())


def test_the_name_comes_from_the_server_or_else_from_the_work_folder(tiny_server, tmp_path):
    (tmp_path / "models/local/1").mkdir(parents=True)
    assert connect(tiny_server.grpc, None, Workdir(tmp_path)).name == "tiny"
    with refusing_server(grpc.StatusCode.INVALID_ARGUMENT, "Missing ModelSpec") as stock:
        assert connect(stock, None, Workdir(tmp_path)).name == "local"
        assert connect(stock, "given", Workdir(tmp_path)).name == "given"
        with pytest.raises(InputError, match="set --name or --workdir"):
            connect(stock, None, Workdir(tmp_path / "elsewhere"))


PILLOWS_SETTINGS = """
import warnings, grpc, numpy
from PIL import Image
Image.init()
def settings():
    return Image.MAX_IMAGE_PIXELS, list(warnings.filters), dict(Image.OPEN), dict(Image.SAVE)
before = settings()
import shelfsight.serving.client
assert settings() == before
"""


def test_importing_the_client_changes_no_setting_of_pillow():
    subprocess.run([sys.executable, "-c", PILLOWS_SETTINGS], check=True)


def test_predict_and_web_import_no_tensorflow():
    code = "import sys, shelfsight.serving.predict, shelfsight.serving.web; print(*sys.modules)"
    assert "tensorflow" not in subprocess.check_output([sys.executable, "-c", code], text=True)
