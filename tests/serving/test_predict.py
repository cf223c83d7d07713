import json
import os
import tracemalloc
from pathlib import Path

import pytest
from command_support import shelfsight
from PIL import Image
from serving_support import FOUND, dead_address, photo

from shelfsight.serving.predict import (
    UnreadableImages,
    asking_server,
    predict_files,
    print_predictions,
)
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError

pytestmark = pytest.mark.xdist_group("tiny_server")


@pytest.fixture(autouse=True)
def in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def predict(tiny_server):
    def call(*paths, draw=None):
        paths = [Path(path) for path in paths]
        ask = asking_server(tiny_server.grpc, None, Workdir(Path()))
        return predict_files(paths, ask, None, draw and Path(draw))

    return call


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    return files


def test_json_from_any_folder_with_no_name_no_noise_and_no_proxy(tiny_server):
    write({"a.png": photo()})
    with dead_address() as dead:
        proxied = {**os.environ, "http_proxy": f"http://{dead}", "no_proxy": ""}
        options = ["--server", tiny_server.grpc, "--json", "--threshold", 0.6]
        done = shelfsight("predict", "a.png", *options, env=proxied)
    found = [{"name": name, "score": score, "box": list(box)} for name, score, box in FOUND[:2]]
    expected = {"file": "a.png", "width": 160, "height": 80, "version": 7, "detections": found}
    assert json.loads(done.stdout) == [{**expected, "model": "tiny", "score_threshold": 0.5}]
    assert done.stderr == ""


def test_text_shows_counts_and_boxes_and_no_control_character(predict, capsys):
    write({"a\x1b[2J\n.png": photo()})
    print_predictions(predict("."))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == f"a\\x1b[2J\\n.png: 1 red, 1 {FOUND[1][0]}, 1 手表 (tiny version 7)"
    assert lines[1] == "  0.90  [  40,   16,  120,   48]  red"


def test_a_folder_gives_its_images_once_at_any_depth(predict):
    images = write({"货 [1]/a.JPG": photo("JPEG"), "货 [1]/deep/b.heic": photo("HEIF")})
    write({f"货 [1]/{name}": b"x" for name in ("a.xml", "._a.JPG", ".cache/c.png", "d.pdf")})
    Path("货 [1]/deep/loop").symlink_to("..")
    assert [result["file"] for result in predict("货 [1]", "货 [1]/a.JPG")] == list(images)


def test_a_bad_file_is_named_and_the_others_are_answered(tiny_server):
    write({"a.jpg": b"no image", "b.png": photo()})
    done = shelfsight("predict", ".", "--server", tiny_server.grpc, "--json", status=2)
    assert [result["file"] for result in json.loads(done.stdout)] == ["b.png"]
    assert done.stderr.startswith("Error: a.jpg is not an image")


def test_a_pipe_and_huge_files_are_refused_unread_each_on_one_line(predict):
    os.mkfifo("pipe\n.jpg")
    for name, size in {"film.jpg": 3 << 30, "zeros.jpg": 500 << 20}.items():
        with Path(name).open("wb") as file:
            file.truncate(size)
    tracemalloc.start()
    with pytest.raises(UnreadableImages) as caught:
        predict(".", draw=".")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert str(caught.value).splitlines() == [
        "film.jpg is larger than 512 MB, the limit",
        "pipe\\n.jpg is not a regular file",
        "zeros.jpg is not an image, or its header is damaged",
    ]
    assert peak < 20 << 20


def test_wrong_paths_and_a_server_that_is_down(predict):
    with pytest.raises(InputError, match="typo.jpg does not exist"):
        predict("typo.jpg")
    with pytest.raises(InputError, match="holds no image"):
        predict(".")
    write({"a.png": photo()})
    with dead_address() as dead:
        [line] = shelfsight("predict", "a.png", "--server", dead, status=1).stderr.splitlines()
    assert f"No model server answers at {dead}" in line


def test_a_drawn_copy_is_upright_and_has_the_boxes(predict):
    write({"in/a.png": photo(turned=True, size=(640, 320))})
    [result] = predict("in/a.png", draw="out")
    drawn = Image.open("out/a.png")
    assert (result["drawn"], drawn.size) == ("out/a.png", (640, 320))
    white = (255, 255, 255)
    assert drawn.getpixel((480, 280)) == white
    assert {drawn.getpixel((x, 280)) for x in range(318, 323)} != {white}  # The second box's side.


def test_files_of_the_same_name_are_drawn_apart(predict):
    names = ["x/a.jpg", "y/a.jpg", "y/a.bmp", "y/a.bmp.jpg"]
    write({name: photo("BMP", size=(160 + n, 80)) for n, name in enumerate(names)})
    results = predict(*names, draw="out")
    assert [result["drawn"] for result in results[:2]] == ["out/x/a.jpg", "out/y/a.jpg"]
    assert [Image.open(result["drawn"]).width for result in results] == [160, 161, 162, 163]


@pytest.mark.parametrize("folder", ["in", "in/out", "album", "link"])
def test_drawing_replaces_its_own_copies_and_never_a_photo(predict, folder):
    photos = write({"in/a.jpg": photo("JPEG"), "in/b.png": photo(), "album/a.jpg": photo("JPEG")})
    Path("link").symlink_to("in")
    first = predict("in", draw=folder)
    assert predict("in", draw=folder) == first
    assert len(first) == 2 and all(Path(result["drawn"]).is_file() for result in first)
    assert {name: Path(name).read_bytes() for name in photos} == photos
