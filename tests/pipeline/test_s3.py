"""Photos, catalogue and pushed models on a real S3 server."""

import os
import shutil

import pytest
import requests
from bucket_support import s3_bucket
from command_support import shelfsight
from huggingface_hub.constants import HF_HUB_CACHE
from pipeline_support import scripted_run, unchecked_rollback, write_shop
from serving_support import serving, wait_until

from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.history.lineage import read_lineage
from shelfsight.storage import files
from shelfsight.storage.paths import place
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError

pytestmark = pytest.mark.xdist_group("s3")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    with s3_bucket() as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)  # Or it would move too.
        patch.setenv("XDG_CACHE_HOME", str(folder))
        files.copy(write_shop(folder / "cans"), place(f"{url}/cans"))
        yield url


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_a_server_follows_pushes_and_a_rollback_through_the_bucket(shop, tmp_path):
    workdir, published = Workdir(tmp_path / "work"), Workdir(place(f"{shop}/pushed"))
    assert scripted_run(f"{shop}/cans", workdir.root, seed=2, publish=f"{shop}/pushed").pushed
    assert read_lineage(workdir, None, 1).data.folder == f"{shop}/cans"
    with serving(f"{shop}/pushed") as server:

        def wait_for(versions):
            wait_until(
                lambda: (
                    requests.get(f"{server.url}/v1/models").json()["models"][0]["versions"]
                    == versions
                )
            )
            assert contents(published.models) == contents(workdir.models)

        wait_for([1])
        assert scripted_run(f"{shop}/cans", workdir.root, seed=3).pushed
        wait_for([2, 1])
        unchecked_rollback(workdir)
        wait_for([1])

    with pytest.raises(InputError, match="from another work folder"):
        scripted_run(f"{shop}/cans", tmp_path / "other", publish=f"{shop}/pushed")
    copy = Workdir(shutil.copytree(workdir.root, tmp_path / "copy"))
    with pytest.raises(ShelfsightError, match="If it is a copy"):
        unchecked_rollback(copy, 2)
    (published.model_dir("cans") / "1/saved_model.pb").unlink()  # As if the copy was cut short.
    assert f"{shop}/pushed/models/cans" in shelfsight("publish", "--workdir", workdir.root).stdout
    assert contents(published.models) == contents(workdir.models)


def test_a_catalogue_a_zip_and_check_take_urls(shop, tmp_path):
    place(f"{shop}/packs/tea/a.jpg").write_bytes(b"picture")
    config = load_config(f"{shop}/cans", tmp_path, None, {"catalog": f"{shop}/packs"})
    assert contents(config.catalog) == {"tea/a.jpg": b"picture"}
    files.copy(
        place(shutil.make_archive(tmp_path / "all", "zip", config.data)), place(f"{shop}/all.zip")
    )
    assert "Ready for" in shelfsight("check", f"{shop}/all.zip").stdout


def test_what_is_wrong_with_a_bucket_is_named_before_any_work(shop, tmp_path):
    with pytest.raises(InputError, match="--publish: s3://typo/a can't be opened"):
        scripted_run(f"{shop}/cans", tmp_path, publish="s3://typo/a")
    env = os.environ | {"AWS_SECRET_ACCESS_KEY": "mistyped"}
    assert "can't be copied" in shelfsight("check", f"{shop}/cans", env=env, status=2).stderr
    assert "--publish" in shelfsight("run", tmp_path, "--workdir", shop, status=2).stderr


def test_a_log_reaches_the_bucket_while_it_is_written(shop, monkeypatch):
    monkeypatch.setattr(files, "LOG_SECONDS", 0.05)
    log = place(f"{shop}/logs/run.log")
    with files.appendable_on_disk(log) as local, local.open("ab", buffering=0) as stream:
        stream.write(b"one ")
        wait_until(log.exists)
        stream.write(b"two")
    assert log.read_bytes() == b"one two"
