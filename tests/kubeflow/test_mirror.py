import os

import pytest

from shelfsight.kubeflow.mirror import mirror
from shelfsight.support.errors import InputError


def contents(folder):
    return {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}


def test_the_copy_follows_the_bucket_and_fetches_only_changes(tmp_path):
    bucket = tmp_path / "货架 [1]"
    (bucket / "train").mkdir(parents=True)
    for name in ("kept", "edited", "removed"):
        (bucket / "train" / name).write_text("one")
    os.utime(bucket / "train/kept", (1e9, 1e9))
    copy = mirror(f"file://{bucket}", tmp_path / "mirrors")
    assert copy.name == bucket.name and contents(copy) == contents(bucket)
    fetched = (copy / "train/kept").stat().st_ctime_ns

    (bucket / "train/edited").write_text("two")
    (bucket / "train/removed").unlink()
    (bucket / "added").write_text("new")
    assert mirror(f"file://{bucket}/", tmp_path / "mirrors") == copy
    assert contents(copy) == {"train/kept": "one", "train/edited": "two", "added": "new"}
    assert (copy / "train/kept").stat().st_ctime_ns == fetched


@pytest.mark.parametrize("url", ["file://{}/missing", "unknown://bucket/photos", "file://{}/.."])
def test_a_wrong_url_is_named(tmp_path, url):
    (tmp_path / "empty").mkdir()
    url = url.format(tmp_path / "empty")
    with pytest.raises(InputError, match=url):
        mirror(url, tmp_path / "mirrors")
