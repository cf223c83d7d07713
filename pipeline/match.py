"""`shelfsight match`: whether two pictures show the same product."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shelfsight.data.files import read_bytes
from shelfsight.data.images import ImageError, to_model_input
from shelfsight.data.limits import MAX_IMAGE_BYTES
from shelfsight.data.problems import Unreadable
from shelfsight.pipeline.catalog import served_model
from shelfsight.pipeline.encoder import load_encoder
from shelfsight.serving.runtime.photo import Photo
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log

BARE_THRESHOLD = 0.8  # Of the encoder's own features, as fitted on training photos of 81 products.


@dataclass(frozen=True)
class Match:
    similarity: float
    same: bool
    threshold: float
    version: int | None  # None if the encoder judged alone.


def match_pictures(
    files: tuple[Path, Path], workdir: Workdir, name: str | None, encoder_weights: Path | None
) -> Match:
    """A served recognizer knows what differs between your products, so it judges if it can."""
    contents, number = list(map(_read, files)), None
    version = served_model(workdir, name)[1] if name or workdir.names() else None
    with command_log("match"):
        if version and (facts := RecognizerFacts.of(version)):
            one, other = _embeddings(version, contents)
            threshold, number = facts.same_from, int(version.folder.name)
        else:
            (one, other), threshold = _bare_features(contents, encoder_weights), BARE_THRESHOLD
    similarity, threshold = round(float(one @ other), 4), round(threshold, 4)
    return Match(similarity, similarity >= threshold, threshold, number)


def _read(file: Path) -> bytes:
    try:
        return to_model_input(read_bytes(file, MAX_IMAGE_BYTES)).content
    except (ImageError, Unreadable) as error:
        raise InputError(f"{file} {error}") from error


def _embeddings(version: ModelVersion, contents: list[bytes]) -> np.ndarray:
    from shelfsight.serving.runtime.lite_chain import lite_chain

    if chain := lite_chain(version):
        return np.concatenate([chain.embed(Photo(one))["embeddings"] for one in contents])
    from shelfsight.serving.runtime.model import LoadedModel

    return LoadedModel(version.folder).embed(contents)


def _bare_features(contents: list[bytes], encoder_weights: Path | None) -> list[np.ndarray]:
    encode, _ = load_encoder(encoder_weights, merge_tokens=False)
    from shelfsight.trainer_module.export.with_recognizer import crops_of
    from shelfsight.trainer_module.models.recognizer import pack_shots

    return [encode(crops_of(one, pack_shots.WHOLE[None])[0]) for one in contents]
