import os
import pickle
from pathlib import Path

import pytest

from shelfsight.storage.paths import BucketPath, in_bucket, place


def test_a_url_stays_whole_through_pathlib():
    url = "gs://shop/runs/a:/b"
    for path in (place(url), place(Path(url)), pickle.loads(pickle.dumps(place(url)))):
        assert str(path) == url
    assert str(place("gs://shop/runs").parent / "models") == "gs://shop/models"
    assert str(Path("/work") / place(url)) == str(place("gs://other") / url) == url
    assert not in_bucket(place("photos:/gs")) and not in_bucket(place("/gs://shop"))
    with pytest.raises(TypeError, match="not on a disk"):
        os.fspath(place(url))


def test_a_version_gets_its_graph_last(tmp_path, monkeypatch):
    """TF Serving takes a folder for a model once saved_model.pb is in it."""
    names = ["assets/classes.txt", "fingerprint.pb", "saved_model.pb", "variables/variables.index"]
    for name in names:
        (tmp_path / "staged" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "staged" / name).write_text(name)
    moved, replace = [], BucketPath.replace
    monkeypatch.setattr(BucketPath, "replace", lambda a, b: moved.append(replace(a, b).name))
    place(f"file://{tmp_path}/staged").rename(place(f"file://{tmp_path}/models/1"))
    assert moved[-1] == "saved_model.pb"
    assert [(tmp_path / "models/1" / name).read_text() for name in names] == names
    assert not (tmp_path / "staged").exists()


def test_a_missing_object_is_a_missing_file(tmp_path):
    missing = place(f"file://{tmp_path}/missing")
    assert not missing.exists() and list(missing.glob("*")) == []
    with pytest.raises(FileNotFoundError, match="missing"):
        missing.read_text()
