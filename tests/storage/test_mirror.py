import pytest
from bucket_support import google_bucket, s3_bucket

from shelfsight.storage.mirror import mirror
from shelfsight.storage.paths import place
from shelfsight.support.errors import InputError


def contents(folder):
    return {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}


@pytest.fixture(params=["file", "gs", "s3"])
def photos(request, tmp_path):
    with s3_bucket() if request.param == "s3" else google_bucket() as url:
        yield place(f"file://{tmp_path}" if request.param == "file" else url) / "货架 [1]"


def test_the_copy_follows_the_bucket_and_fetches_only_changes(photos, tmp_path):
    (photos / "train").mkdir(parents=True)
    files = {f"train/{name}": "one" for name in ("kept [1]", "edited", "removed", "lost")}
    for name, text in files.items():
        (photos / name).write_text(text)
    copy = mirror(str(photos), tmp_path / "mirrors")
    assert copy.name == photos.name and contents(copy) == files

    (copy / "train/kept [1]").write_text("not fetched again")
    (copy / "train/lost").unlink()
    (photos / "train/edited").write_text("two")
    (photos / "train/removed").unlink()
    (photos / "added").write_text("new")
    for _ in range(2):
        assert mirror(f"{photos}/", tmp_path / "mirrors") == copy
        assert contents(copy) == {
            "train/kept [1]": "not fetched again",
            "train/lost": "one",
            "train/edited": "two",
            "added": "new",
        }


def test_a_single_file_is_copied_too(photos, tmp_path):
    photos.mkdir(exist_ok=True)
    for content in ("one", "other"):
        (photos / "all.zip").write_text(content)
        assert mirror(f"{photos}/all.zip", tmp_path / "mirrors").read_text() == content


@pytest.mark.parametrize("url", ["file://{}/missing", "unknown://bucket/photos", "file://{}/.."])
def test_a_wrong_url_is_named(tmp_path, url):
    (tmp_path / "empty").mkdir()
    url = url.format(tmp_path / "empty")
    with pytest.raises(InputError, match=url):
        mirror(url, tmp_path / "mirrors")
