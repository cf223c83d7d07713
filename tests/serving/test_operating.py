"""What an operator needs of both servers: health, metrics, a log, a key, TLS, and two versions."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
import requests
from browser_support import chromium, needs_chromium
from command_support import shelfsight
from grpc_health.v1 import health_pb2, health_pb2_grpc
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from servers import write_certificate
from serving_support import DEADLINE, export_tiny_model, photo, push, running, serving, wait_until

from shelfsight.serving.access import Access
from shelfsight.serving.client import Client, ServerDown, ServerError, UnknownModel, served_names

pytestmark = pytest.mark.xdist_group("operating")

KEY, PHOTO = "open-sesame", photo()
BODY = {"instances": [{"b64": base64.b64encode(PHOTO).decode()}]}
METRICS = "/monitoring/prometheus/metrics"


@pytest.fixture(scope="module")
def shop(tiny_model, tmp_path_factory):
    """Both servers with a key and TLS. Version 3 shows one detection, and the others three."""
    folder = tmp_path_factory.mktemp("locked")
    export_tiny_model(folder / "strict", 0.8)
    for number, model in enumerate([tiny_model, tiny_model, folder / "strict"], 1):
        push(model, folder, "shop", number)
    certificate, key = write_certificate(folder)
    own = {"SHELFSIGHT_API_KEY": f"{KEY}\n", "SHELFSIGHT_TLS_CA": str(certificate)}
    tls, env = ("--tls-cert", certificate, "--tls-key", key), os.environ | own

    def ask(url, key=KEY, **body):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        method = "POST" if body else "GET"
        return requests.request(method, url, headers=headers, verify=certificate, **body)

    with (
        serving(folder, *tls, env=env) as server,
        running("web", "--server", server.grpc, "--port", 0, *tls, env=env, cwd=folder) as web,
    ):
        yield SimpleNamespace(**locals())


@pytest.fixture
def trusted(shop, monkeypatch):
    for name, value in shop.own.items():
        monkeypatch.setenv(name, value)


def metrics(shop, server):
    families = text_string_to_metric_families(shop.ask(server.url + METRICS).text)
    samples = [sample for family in families for sample in family.samples]
    return lambda name, **labels: sum(
        s.value
        for s in samples
        if s.name == f"shelfsight_{name}" and labels.items() <= s.labels.items()
    )


@pytest.mark.parametrize("key", [None, "open", f"{KEY}x", "é"])
def test_only_health_is_answered_without_the_key(shop, key):
    rest, web = shop.server.url, shop.web.url
    closed = [
        *(shop.ask(rest + path, key) for path in ("/v1/models", "/v1/models/shop", METRICS)),
        *(shop.ask(web + path, key) for path in ("/", "/runs", "/report/3", METRICS)),
        shop.ask(f"{rest}/v1/models/shop:predict", key, json=BODY),
        shop.ask(f"{web}/api/detect", key, files={"image": PHOTO}),
        shop.ask(f"{web}/api/detect", key, files={"image": bytes(10**6)}),
    ]
    assert {(r.status_code, r.headers["WWW-Authenticate"]) for r in closed} == {(401, "Bearer")}
    assert [shop.ask(f"{url}/healthz", key).status_code for url in (rest, web)] == [200, 200]


def test_the_client_needs_the_key_and_the_certificate(shop, trusted, monkeypatch):
    def detect(server=shop.server.grpc):
        with Client(server, "shop", DEADLINE) as client:
            return client.detect(PHOTO)

    assert detect()[0].version == 3
    with pytest.raises(ServerDown, match="grpcs://HOST:PORT if it has TLS"):
        detect(shop.server.grpc.removeprefix("grpcs://"))
    for key, message in (("", "is not set"), ("other", "is not its key")):
        monkeypatch.setenv("SHELFSIGHT_API_KEY", key)
        with pytest.raises(ServerError, match=message):
            detect()
    monkeypatch.delenv("SHELFSIGHT_TLS_CA")
    with pytest.raises(ServerDown, match="SHELFSIGHT_TLS_CA"):
        detect()

    trust = grpc.ssl_channel_credentials(shop.certificate.read_bytes())
    with grpc.secure_channel(shop.server.grpc.removeprefix("grpcs://"), trust) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == answer.SERVING


def test_the_previous_version_answers_while_it_is_on_disk(shop, trusted):
    def found(version):
        with Client(shop.server.grpc, "shop", DEADLINE, version) as client:
            [prediction] = client.detect(PHOTO)
        return prediction.version, len(prediction.detections)

    listed = shop.ask(f"{shop.server.url}/v1/models").json()
    assert listed == {"models": [{"name": "shop", "version": 3, "versions": [3, 2]}]}
    assert [found(2), found(None), found(3)] == [(2, 3), (3, 1), (3, 1)]
    with pytest.raises(UnknownModel, match="Version 1 is not served; 3 is"):
        found(1)
    url = f"{shop.server.url}/v1/models/shop/versions/2:predict"
    assert shop.ask(url, json=BODY).json()["predictions"][0]["score_threshold"] == 0.5
    shutil.rmtree(shop.folder / "models/shop/2")
    wait_until(lambda: shop.ask(url, json=BODY).status_code == 404)


def test_each_request_is_counted_and_logged(shop, trusted):
    before, lines = metrics(shop, shop.server), len(shop.server.visits())
    assert shop.ask(f"{shop.web.url}/api/detect", files={"image": PHOTO}).ok
    url = f"{shop.server.url}/v1/models/shop:predict"
    assert shop.ask(url, json={"instances": BODY["instances"] * 2}).ok
    assert shop.ask(url, json={"instances": [{"b64": "AAAA"}]}).status_code == 400
    assert shop.ask(url.replace("shop", "a%0A%22b"), json=BODY).status_code == 404
    assert served_names(shop.server.grpc) == ["shop"]
    after = metrics(shop, shop.server)

    def more(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert more("requests_total", call="Predict", protocol="grpc", model="shop", status="OK") == 1
    assert more("request_seconds_count", call="Predict", protocol="http", model="shop") == 2
    assert [more("errors_total", model=name) for name in ("shop", "")] == [1, 1]
    assert more("detections_total", version="3") == more("image_detections_count") == 3
    assert more("detection_score_sum") == pytest.approx(3 * 0.9)
    assert after("model_version", model="shop") == 3
    assert metrics(shop, shop.web)("requests_total", call="detect", status="200") == 1

    wait_until(
        lambda: (
            shop.server.visits()[lines + 4 :] and shop.server.visits()[-1]["call"] == "ListModels"
        )
    )
    visits = [v for v in shop.server.visits() if v["call"] == "Predict"][-4:]
    facts = [(v["status"], v.get("version"), v.get("images")) for v in visits]
    assert facts == [("OK", 3, 1), ("200", 3, 2), ("400", 3, None), ("404", None, None)]
    assert KEY not in json.dumps([shop.server.visits(), shop.web.visits(), shop.server.output()])


def test_unknown_products_and_the_queue_are_measured():
    import numpy as np
    from prometheus_client import CollectorRegistry

    from shelfsight.serving.server.model_metrics import ModelMetrics
    from shelfsight.serving.turns import Turns

    registry, turns = CollectorRegistry(), Turns(1)
    outputs = {
        "detection_scores": np.array([[0.9, 0.8, 0.7, 0.1]]),
        "detection_names": np.array([[b"tea", b"unknown", b"tea", b"unknown"]], object),
        "score_threshold": np.array([0.5]),
    }
    ModelMetrics(registry, SimpleNamespace(names=list), turns).observe("a", 1, outputs)
    labels, value = {"model": "a", "version": "1"}, registry.get_sample_value
    assert value("shelfsight_unknown_detections_total", labels) == 1
    assert value("shelfsight_detections_total", labels) == 3
    with turns.take(1):
        assert [value("shelfsight_queue_length"), value("shelfsight_running_requests")] == [0, 1]


@needs_chromium
def test_a_person_signs_in_once(shop):
    with chromium() as browser:
        page = browser.new_page(ignore_https_errors=True)
        page.goto(shop.web.url)
        for key in ("wrong", KEY):
            page.get_by_label("API key").fill(key)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text("That is not the key")).to_have_count(int(key == "wrong"))
        page.wait_for_url(f"{shop.web.url}/")  # Until its scripts have loaded.
        upload = {"name": "a.png", "mimeType": "image/png", "buffer": PHOTO}
        page.locator("input[type=file]").first.set_input_files(upload)
        expect(page.get_by_text("version 3").first).to_be_visible()
        [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and cookie["secure"] and KEY not in cookie["value"]


@pytest.mark.skipif(
    not Path(__file__).with_name("miniprogram").joinpath("node_modules").is_dir(),
    reason="needs `npm install`",
)
def test_the_mini_program_sends_its_key(shop):
    (file := shop.folder / "a.png").write_bytes(PHOTO)
    step = {"tap": ".choose", "file": str(file), "address": shop.web.url}
    steps = json.dumps([step | {"apiKey": KEY}, step])
    command = ["node", Path(__file__).with_name("miniprogram") / "drive.js", steps]
    env = os.environ | {"NODE_EXTRA_CA_CERTS": str(shop.certificate)}
    with_key, without = json.loads(subprocess.check_output(command, env=env, timeout=DEADLINE))
    assert with_key["name"] == ["red"] and "apiKey" in without["error"][0]


def test_wrong_tls_files_are_named(shop):
    _, other_key = write_certificate(shop.folder, "other")
    for options, message in [
        (["--tls-cert", shop.certificate], "go together"),
        (["--tls-cert", shop.certificate, "--tls-key", other_key], "its own key"),
        (["--tls-cert", "missing", "--tls-key", shop.key], "No such file"),
    ]:
        assert message in shelfsight("serve", "--workdir", shop.folder, *options, status=2).stderr


@pytest.mark.parametrize(
    ("access", "address", "warning"),
    [
        (Access(), "0.0.0.0", "no API key"),
        (Access(KEY), "::", "unencrypted"),
        (Access(KEY, Path("a"), Path("b")), "0.0.0.0", None),
        (Access(), "127.0.0.1", None),
    ],
)
def test_an_open_server_says_so(capfd, access, address, warning):
    access.warn_if_open(address)
    said = capfd.readouterr().err
    assert warning in said if warning else not said
