"""The mini program under miniprogram-simulate, against the real web app and model server."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from serving_support import DEADLINE, MARKUP, dead_address, photo

HERE = Path(__file__).parent

pytestmark = [
    pytest.mark.xdist_group("tiny_server"),
    pytest.mark.skipif(
        not (shutil.which("node") and (HERE / "node_modules").is_dir()),
        reason="needs Node.js, and `npm install` in tests/serving/miniprogram",
    ),
]


@pytest.fixture(scope="module")
def screens(web, web_without_models, tmp_path_factory):
    """What the page shows after each step of one visit."""
    folder = tmp_path_factory.mktemp("photos")
    (folder / "good.png").write_bytes(photo(turned=True))
    (folder / "bad.jpg").write_text("no image")
    good = {"tap": ".choose", "file": str(folder / "good.png"), "address": web.url}
    with dead_address() as dead:
        steps = {
            "chosen": good,
            "slid": {"slide": 25},
            "cancelled": {**good, "file": None},
            "no image": {**good, "file": str(folder / "bad.jpg")},
            "no models": {**good, "address": web_without_models.url},
            "no web app": {**good, "address": f"http://{dead}"},
            "taken": {**good, "tap": ".take", "address": f"{web.url}/"},
        }
        command = ["node", HERE / "drive.js", json.dumps(list(steps.values()))]
        printed = subprocess.check_output(command, timeout=DEADLINE)
    return dict(zip(steps, json.loads(printed), strict=True))


@pytest.mark.parametrize(("step", "source"), [("chosen", "album"), ("taken", "camera")])
def test_a_photo_gets_boxes_and_a_list(screens, step, source):
    screen = screens[step]
    assert (screen["sources"], screen["photos"], screen["error"]) == ([source], 1, [])
    assert screen["name"] == ["red", MARKUP, "手表"]
    assert screen["count"] == ["1", "1", "1"]
    assert [float(side.rstrip("%")) for side in screen["boxes"][0]] == [25, 20, 50, 40]
    assert screen["source"] == ["Answered by tiny, version 7."]


def test_the_slider_filters_and_backing_out_changes_nothing(screens):
    assert (screens["slid"]["total"], len(screens["slid"]["boxes"])) == (["4 objects"], 4)
    assert screens["slid"]["count"] == ["2", "1", "1"]
    assert {**screens["cancelled"], "sources": None} == screens["slid"]


@pytest.mark.parametrize(
    ("step", "message"),
    [("no image", "not an image"), ("no models", "No model server"), ("no web app", "Can't reach")],
)
def test_an_error_replaces_the_last_result(screens, step, message):
    assert message in screens[step]["error"][0]
    assert (screens[step]["boxes"], screens[step]["photos"]) == ([], 0)
