"""The Recognizer's gallery, and its embedding on Beam's workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import apache_beam as beam

from shelfsight.components.records import read_shards, shards_of
from shelfsight.data.manifest import read_manifest
from shelfsight.serving.runtime import lite_encoder
from shelfsight.storage.catalog import Catalog, listing_file
from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.storage.paths import place
from shelfsight.storage.version import ModelVersion
from shelfsight.support.digests import file_digest
from shelfsight.trainer_module.export.with_recognizer import ExportedDetector
from shelfsight.trainer_module.recognizing.gallery import Example, Gallery

_PICTURES_PER_PART = 256

Part = tuple[str | None, list[Example]]  # A file of records, or else catalogue pictures.


@dataclass(frozen=True)
class GallerySource:
    """Only paths, so that it can be sent to a worker."""

    examples_uri: str
    catalog_dir: Path
    catalog: str
    detector: Path

    def open(self, shards: list[str]) -> Gallery:
        dataset = read_manifest(place(self.examples_uri))
        return Gallery(
            dataset,
            lambda: ((record.file, record.content) for record in read_shards(shards)),
            Catalog.read(listing_file(self.catalog_dir, self.catalog)),
            self.catalog_dir,
            None if dataset.whole_photos else ExportedDetector(ModelVersion(self.detector)),
        )


def embed_on_beam(
    pipeline: beam.Pipeline,
    source: GallerySource,
    encoder_file: Path,
    cache_dir: Path,
    new: list[Example],
) -> None:
    """Workers add what they embed to the shared cache."""
    crops, pictures = [e for e in new if e.box], [e for e in new if not e.box]
    parts: Iterator[Part] = chain(
        ((shard, []) for shard in shards_of(source.examples_uri, "train") if crops),
        (
            (None, pictures[start : start + _PICTURES_PER_PART])
            for start in range(0, len(pictures), _PICTURES_PER_PART)
        ),
    )
    with pipeline:
        _ = (
            pipeline
            | "PlanParts" >> beam.Create(list(parts))
            | "Embed" >> beam.Map(_embed, crops, source, encoder_file, cache_dir)
        )


def _embed(
    part: Part,
    crops: list[Example],
    source: GallerySource,
    encoder_file: Path,
    cache_dir: Path,
) -> None:
    shard, pictures = part
    encode = lite_encoder.shared(encoder_file).features
    cache = EmbeddingCache(cache_dir, file_digest(encoder_file))
    source.open([shard] if shard else []).embed(crops if shard else pictures, encode, cache)
