import base64
import http.client
import io
import json
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from command_support import shelfsight
from PIL import Image
from serving_support import DEADLINE, FOUND, photo, push, running, serving, wait_until

from shelfsight.serving.access import Access
from shelfsight.serving.client import Client
from shelfsight.serving.limits import MAX_UPLOAD_BYTES
from shelfsight.serving.monitor import Monitor
from shelfsight.serving.web.app import create_app
from shelfsight.serving.web.audience import Audience
from shelfsight.storage.workdir import Workdir

pytestmark = pytest.mark.xdist_group("tiny_server")


def detect(web, content, **fields):
    files = {"image": ("货架.png", content)}
    return requests.post(f"{web.url}/api/detect", fields, files=files, timeout=DEADLINE)


def too_many_pixels():
    Image.new("1", (10_001, 10_000)).save(file := io.BytesIO(), "TIFF", compression="packbits")
    return file.getvalue()


def test_the_answer_is_an_element_of_predicts_list(web, tiny_server, tmp_path):
    (tmp_path / "货架.png").write_bytes(photo())
    printed = shelfsight(
        "predict", "货架.png", "--server", tiny_server.grpc, "--json", cwd=tmp_path
    )
    assert [detect(web, photo()).json()] == json.loads(printed.stdout)


def test_a_threshold_an_upright_preview_and_the_report(web):
    answer = detect(web, photo("JPEG", turned=True), threshold=0, preview=1).json()
    assert len(answer["detections"]) == len(FOUND)
    preview = Image.open(io.BytesIO(base64.b64decode(answer["preview"].partition(",")[2])))
    assert preview.size == (answer["width"], answer["height"]) == (160, 80)
    assert "Tiny report" in requests.get(web.url + answer["report"]).text
    assert requests.get(f"{web.url}/report/8").status_code == 404


@pytest.mark.parametrize(
    ("content", "fields", "status", "message"),
    [
        (lambda: b"no image", {}, 400, "The file is not an image"),
        (lambda: b"", {}, 400, "empty"),
        (lambda: photo("JPEG")[:-300], {}, 400, "damaged"),
        (lambda: None, {}, 400, "field 'image'"),
        (lambda: bytes(MAX_UPLOAD_BYTES + 1), {}, 413, "40 MB"),
        (lambda: bytes(2 * MAX_UPLOAD_BYTES), {}, 413, "40 MB"),
        (too_many_pixels, {}, 413, "100 megapixels"),
        (photo, {"threshold": "nan"}, 400, "from 0 to 1"),
        (photo, {"threshold": "0,5"}, 400, "from 0 to 1"),
    ],
)
def test_bad_uploads_get_json_errors(web, content, fields, status, message):
    response = detect(web, content(), **fields)
    assert response.status_code == status
    assert message in response.json()["error"]


def start_upload(web, length):
    connection = http.client.HTTPConnection(urlsplit(web.url).netloc, timeout=DEADLINE)
    connection.putrequest("POST", "/api/detect")
    connection.putheader("Content-Type", "multipart/form-data; boundary=b")
    connection.putheader("Content-Length", length)
    connection.endheaders()
    return connection


def test_a_huge_upload_is_refused_before_it_is_sent(web):
    response = start_upload(web, 10**9).getresponse()
    assert (response.status, list(json.load(response))) == (413, ["error"])


def test_a_model_server_that_is_down(web_without_models):
    response = detect(web_without_models, photo())
    assert response.status_code == 503
    assert "No model server answers" in response.json()["error"]


def test_the_largest_photo_is_answered_and_never_touches_the_disk(web):
    process = psutil.Process(web.process.pid)
    if not hasattr(process, "io_counters"):
        pytest.skip("This system does not count a process's writes")
    written = process.io_counters().write_chars  # Sockets don't count, and unnamed files do.
    assert detect(web, photo().ljust(MAX_UPLOAD_BYTES, b"x")).json()["version"] == 7
    assert process.io_counters().write_chars - written < MAX_UPLOAD_BYTES / 10


def test_it_waits_for_the_first_model(tiny_model, tmp_path):
    (tmp_path / "work/models").mkdir(parents=True)
    with (
        serving(tmp_path / "work") as server,
        running("web", "--server", server.grpc, "--port", 0, cwd=tmp_path) as web,
    ):
        response = detect(web, photo())
        assert (response.status_code, "no model yet" in response.json()["error"]) == (502, True)
        push(tiny_model, tmp_path / "work", "late", 1)
        wait_until(lambda: detect(web, photo()).json().get("model") == "late")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example:8000"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Forwarded": "for=192.0.2.1"},
        {"X-Real-IP": "192.0.2.1"},
    ],
    ids=str,
)
def test_reports_are_closed_to_proxies_and_to_other_host_names(web, headers):
    assert requests.get(f"{web.url}/report/7", headers=headers).status_code == 403
    answer = requests.post(
        f"{web.url}/api/detect?preview=1", files={"image": photo()}, headers=headers
    )
    assert (answer.json()["version"], answer.json()["report"]) == (7, None)


@pytest.mark.parametrize(
    ("reports", "address", "host", "protocol", "status"),
    [
        ("local", "::1", "[::1]:8000", "HTTP/1.1", 200),
        ("local", "127.0.0.1", "127.0.0.1:8000", "HTTP/1.0", 403),
        ("local", "0.0.0.0", "localhost", "HTTP/1.1", 403),
        ("everyone", "0.0.0.0", "shop.example", "HTTP/1.0", 200),
        ("nobody", "127.0.0.1", "localhost", "HTTP/1.1", 403),
    ],
)
def test_who_sees_reports(tiny_server, tiny_workdir, reports, address, host, protocol, status):
    with Client(tiny_server.grpc, "tiny") as client:
        app = create_app(
            lambda: client,
            Workdir(tiny_workdir),
            Audience(reports).on(address),
            Access(),
            Monitor(),
        )
        response = app.test_client().get(
            "/report/7", headers={"Host": host}, environ_overrides={"SERVER_PROTOCOL": protocol}
        )
    assert (response.status_code, "Tiny report" in response.text) == (status, status == 200)


def test_an_unknown_model_a_taken_port_and_sigterm(tiny_server):
    options = ["web", "--server", tiny_server.grpc, "--name", "typo", "--port"]
    with running(*options, 0) as web:
        response = detect(web, photo())
        assert (response.status_code, "'typo'" in response.json()["error"]) == (502, True)
        taken = shelfsight(*options, urlsplit(web.url).port, status=2, timeout=DEADLINE)
        assert "in use" in taken.stderr

        upload = start_upload(web, 5)
        assert requests.get(web.url).ok  # A later connection is answered, so ours is accepted.
        web.process.terminate()
        connections = psutil.Process(web.process.pid).net_connections
        wait_until(lambda: all(connection.status != "LISTEN" for connection in connections()))
        upload.send(b"--b--")
        assert upload.getresponse().status == 400
        assert web.process.wait(DEADLINE) == 0
        assert len(web.output().splitlines()) == 1


def test_the_page_follows_a_server_whose_model_has_another_name_now(tiny_model, tmp_path):
    push(tiny_model, tmp_path, "old", 1)
    with serving(tmp_path) as server, running("web", "--server", server.grpc, "--port", 0) as web:
        assert detect(web, photo()).json()["model"] == "old"
        (tmp_path / "models/old").rename(tmp_path / "models/new")
        wait_until(lambda: detect(web, photo()).json().get("model") == "new")
