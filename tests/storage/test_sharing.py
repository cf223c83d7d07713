"""Large files that versions share, and the cache of embeddings."""

import numpy as np

from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.storage.files import copy
from shelfsight.storage.prune import delete_from
from shelfsight.storage.sharing import share_large_files, unused_files

LARGE = bytes(2_000_000)


def version(folder):
    folder.mkdir()
    (folder / "large").write_bytes(LARGE)
    (folder / "small").write_text("0.5")
    share_large_files(folder, folder.parent / "pool")
    return folder


def test_copies_share_what_is_large_and_nothing_that_a_push_rewrites(tmp_path):
    first, second = version(tmp_path / "1"), version(tmp_path / "2")
    copy(second, tmp_path / "3")
    assert (tmp_path / "3/large").samefile(first / "large")
    assert not (tmp_path / "3/small").samefile(second / "small")
    assert delete_from(tmp_path, ["1", "2"]) == 6 and not unused_files(tmp_path / "pool")
    assert (tmp_path / "3/large").read_bytes() == LARGE
    delete_from(tmp_path, ["3"])
    assert len(unused_files(tmp_path / "pool")) == 1


def test_damage_to_a_shared_file_does_not_reach_later_versions(tmp_path):
    (version(tmp_path / "1") / "large").write_bytes(b"1" + LARGE[1:])
    assert (version(tmp_path / "2") / "large").read_bytes() == LARGE


def test_embeddings_outlast_the_process_for_their_own_encoder_and_survive_damage(tmp_path):
    for key in "ab":
        cache = EmbeddingCache(tmp_path, "encoder")
        cache.get(key, lambda: np.array([0.1, 0.2], np.float32))
        cache.save()
    (tmp_path / "encoder/cut.npz").write_bytes(next(tmp_path.glob("*/*.npz")).read_bytes()[:200])
    again = EmbeddingCache(tmp_path, "encoder")
    assert again.get("a", None).tolist() == again["b"].tolist() == np.float32([0.1, 0.2]).tolist()
    assert "a" not in EmbeddingCache(tmp_path, "another")
