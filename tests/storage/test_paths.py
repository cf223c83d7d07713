import json
import os
import pickle
import re
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from bucket_support import google_bucket

from shelfsight.storage.files import copy, remove_folder
from shelfsight.storage.moving import move_version
from shelfsight.storage.paths import in_bucket, place


def test_a_url_stays_whole_through_pathlib():
    url = "gs://shop/runs/a:/b"
    for path in (place(url), place(Path(url)), pickle.loads(pickle.dumps(place(url)))):
        assert str(path) == url
    assert str(place("gs://shop/runs").parent / "models") == "gs://shop/models"
    assert str(Path("/work") / place(url)) == str(place("gs://other") / url) == url
    assert Path("/work") / place(url).relative_to(place("gs://shop")) == Path("/work/runs/a:/b")
    assert not in_bucket(place("photos:/gs")) and not in_bucket(place("/gs://shop"))
    with pytest.raises(TypeError, match="not on a disk"):
        os.fspath(place(url))


@pytest.fixture(params=["disk", "file", "gs"])
def folder(request, tmp_path):
    """The same tests run on a disk, where pathlib itself gives the answers."""
    if request.param == "gs":
        with google_bucket() as url:
            yield place(url) / "货架 1"
    else:
        yield place(tmp_path if request.param == "disk" else f"file://{tmp_path}") / "货架 [1] *"


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def names(folder, paths):
    return sorted(str(path).removeprefix(f"{folder}/") for path in paths)


def test_listing(folder):
    write(folder, "1/model.pb", "1/assets/a.txt", "10/model.pb", "b [1]#?.txt")
    if str(folder).startswith("gs:"):  # As TensorFlow marks the folders that it makes.
        with folder.file_system() as store:
            store.pipe({f"{folder}/": b"", f"{folder}/1/": b""})
    assert names(folder, folder.iterdir()) == ["1", "10", "b [1]#?.txt"]
    assert names(folder, folder.glob("*/model.pb")) == ["1/model.pb", "10/model.pb"]
    assert names(folder, folder.rglob("*.txt")) == ["1/assets/a.txt", "b [1]#?.txt"]
    assert names(folder, (folder / "1").rglob("*")) == ["1/assets", "1/assets/a.txt", "1/model.pb"]
    assert (folder / "1").is_dir() and not (folder / "1/model.pb").is_dir()
    remove_folder(folder / "1")
    assert names(folder, folder.iterdir()) == ["10", "b [1]#?.txt"]


def test_reading_and_writing(folder):
    write(folder, "货")
    with (folder / "货").open("a") as file:
        file.write("架")
    assert (folder / "货").read_text() == "货架"
    found = (folder / "货").stat()
    assert found.st_size == 6 and found.st_mtime == pytest.approx(time.time(), abs=3600)
    with (folder / "draft").open("wb") as file:
        np.savez(file, weights=np.arange(5))
    (folder / "draft").replace(folder / "货")
    with (folder / "货").open("rb") as file, np.load(file) as stored:
        assert stored["weights"].tolist() == [0, 1, 2, 3, 4]
    assert not (folder / "draft").exists()
    (folder / "货").unlink()
    (folder / "货").unlink(missing_ok=True)
    assert list(folder.glob("*")) == []


def test_copying_to_a_disk_and_back(folder, tmp_path):
    write(folder / "first", "model.pb", "assets/a.txt")
    copy(folder / "first", tmp_path / "local")
    copy(tmp_path / "local", folder / "second")
    assert (folder / "second/assets/a.txt").read_text() == "assets/a.txt"


@pytest.mark.parametrize("folder", ["file", "gs"], indirect=True)
def test_a_version_moves_whole(folder):
    files = ["assets/classes.txt", "saved_model.pb", "variables/variables.index"]
    write(folder / "staged", *files)
    move_version(folder / "staged", folder / "models/1")
    assert [(folder / "models/1" / name).read_text() for name in files] == files
    assert names(folder, folder.iterdir()) == ["models"]


def test_a_missing_object_is_a_missing_file(folder):
    missing = folder / "missing"
    assert not missing.exists() and [*missing.glob("*"), *missing.rglob("*")] == []
    for use in (missing.read_text, missing.read_bytes, lambda: list(missing.iterdir())):
        with pytest.raises(FileNotFoundError, match="missing"):
            use()


def test_a_folder_that_stands_in_for_a_bucket_cannot_move_at_once(tmp_path):
    write(tmp_path, "staged/model.pb")
    with pytest.raises(IsADirectoryError):
        place(f"file://{tmp_path}/staged").replace(place(f"file://{tmp_path}/1"))


def test_a_bucket_needs_no_tensorflow(tmp_path):
    code = f"""import sys
from shelfsight.storage.paths import place
place("file://{tmp_path}/note").write_text("written")
sys.exit("tensorflow" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert (tmp_path / "note").read_text() == "written"


class Cloud(BaseHTTPRequestHandler):
    """Stands in for a pod's metadata server, and for a store that admits only its token."""

    def do_GET(self):
        if "/b/shop/" not in self.path:
            account = {"email": "pod@shop.test", "access_token": "pod", "expires_in": 3600}
            status, body = 200, json.dumps(account)
        elif self.headers["Authorization"] == "Bearer pod":
            status, body = 200, "the object"
        else:
            status, body = 403, json.dumps({"error": {"message": "Who are you?"}})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Metadata-Flavor", "Google")
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.mark.parametrize(
    ("no_gce_check", "answer"), [("false", "the object"), ("true", "OSError: .*Forbidden")]
)
def test_a_pod_reads_with_its_own_identity(tmp_path, no_gce_check, answer):
    code = "from shelfsight.storage.paths import place; print(place('gs://shop/a').read_bytes())"
    with ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as cloud:
        Thread(target=cloud.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{cloud.server_port}"
        pod = {
            "HOME": str(tmp_path),
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "NO_GCE_CHECK": no_gce_check,
            "STORAGE_EMULATOR_HOST": f"http://{address}",
            **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], address),
        }
        done = subprocess.run([sys.executable, "-c", code], env=pod, capture_output=True, text=True)
        cloud.shutdown()
    assert re.search(answer, done.stdout + done.stderr)
