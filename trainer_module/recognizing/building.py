"""Embeds the gallery, fits the classifier, and writes the version."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from shelfsight.data.drawing import data_uri
from shelfsight.data.names import UNKNOWN, means_any_product
from shelfsight.storage.atomic import write_whole
from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.storage.files import copy
from shelfsight.storage.recognizer import LookAlikes, RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import ShelfsightError
from shelfsight.support.phrases import counted
from shelfsight.trainer_module.export.lite_encoder import convert_encoder
from shelfsight.trainer_module.export.with_recognizer import export_with_recognizer
from shelfsight.trainer_module.models.recognizer import classifier, look_alikes, siglip
from shelfsight.trainer_module.models.recognizer.choice import has_few_photos
from shelfsight.trainer_module.models.recognizer.classifier import CATALOG, UNNAMED, Examples
from shelfsight.trainer_module.models.recognizer.naming import Namer
from shelfsight.trainer_module.recognizing.config import RecognizerConfig
from shelfsight.trainer_module.recognizing.gallery import Example, Gallery, log, uncached

_LOOK_ALIKES, _THUMBNAIL_SIDE = 8, 128

Encode = Callable[[np.ndarray], np.ndarray]


def build_recognizer(
    config: RecognizerConfig,
    gallery: Gallery,
    base: ModelVersion,
    target: ModelVersion,
    cache_dir: Path,
    load_encoder: Callable[[bytes], Encode],
    embed_elsewhere: Callable[[list[Example]], None] | None = None,
) -> None:
    """`base` is the detector. The gallery is embedded by the LiteRT file that will be served."""
    weights, is_classifier = siglip.read_quantized(config.weights()), gallery.detector is None
    # A classifier encodes one picture for a request, so it can afford all the tokens.
    lite = convert_encoder(weights, merge_tokens=not is_classifier)
    encode, digest = load_encoder(lite), hashlib.sha256(lite).hexdigest()
    examples = gallery.examples()
    cache = EmbeddingCache(cache_dir, digest)
    new = uncached(examples, cache)
    cached = f", beside {len(examples) - len(new):,} cached" * (len(new) < len(examples))
    log.info("Embedding %s%s.", counted(len(new), "crop"), cached)
    if new and embed_elsewhere:
        write_whole(target.lite_encoder_file, lite)
        embed_elsewhere(new)
        cache = EmbeddingCache(cache_dir, digest)
        if new := uncached(new, cache):
            raise ShelfsightError(f"Beam's workers left {counted(len(new), 'crop')} unembedded.")
    gallery.embed(new, encode, cache)
    features = np.array([cache[example.key] for example in examples])
    namer, labelled = fit_namer(gallery, examples, features)

    export_with_recognizer(target.folder, gallery.detector, weights, namer)
    target.lite_encoder_file.write_bytes(lite)
    namer.save(target.namer_file)
    target.catalog_file.write_bytes(gallery.catalog.to_bytes())
    for source, file in zip(base.detector_files(), target.detector_files(), strict=True):
        if source.exists():
            copy(source, file)

    names, own = namer.classes, list(gallery.dataset.classes)
    twins = look_alikes.twins(namer.classifier, labelled)
    facts = RecognizerFacts(
        weights=config.weights_origin(),
        encoder=digest,
        detector=None if is_classifier else file_digest(base.graph_file),
        any_product=own[0] if len(own) == 1 and means_any_product(own[0]) else None,
        labelled=own,
        catalog_only=sorted(gallery.catalog.products.keys() - own),
        examples=sum(not example.varied for example in examples),
        unknown_below=namer.unknown_below,
        same_from=classifier.same_threshold(namer.classifier, labelled),
        naming_ms=_milliseconds(encode),
        look_alikes=_look_alikes(gallery, examples, namer),
        twins={names[one]: names[other] for one, other in twins.items()},
    )
    target.recognizer_file.write_text(facts.model_dump_json(), encoding="utf-8")


def fit_namer(
    gallery: Gallery, examples: list[Example], features: np.ndarray
) -> tuple[Namer, Examples]:
    own, fallback = list(gallery.dataset.classes), UNKNOWN
    # A detector's only class is a kind of thing, such as bottles, of which the products are some.
    if one_kind := len(own) == 1:
        own, fallback = [], UNKNOWN if means_any_product(own[0]) else own[0]
    classes = list(dict.fromkeys([*own, *gallery.catalog.products, fallback]))
    labels = {name: label for label, name in enumerate(classes)}
    digests = sorted({example.sha256 for example in examples if example.box})
    photos = {digest: number for number, digest in enumerate(digests)}
    labelled = Examples(
        features,
        np.array([UNNAMED if one_kind and e.box else labels[e.name] for e in examples]),
        np.array([photos[e.sha256] if e.box else CATALOG for e in examples]),
    )
    boxed = {example.name for example in examples if example.box}
    namer = Namer(
        classes,
        classifier.fit(labelled, len(classes)),
        classifier.unknown_threshold(labelled, len(classes)),
        labels[fallback],
        np.array([name in boxed for name in own], bool),
        has_few_photos(gallery.dataset),
    )
    return namer, labelled


def _look_alikes(gallery: Gallery, examples: list[Example], namer: Namer) -> list[LookAlikes]:
    pairs = [
        (namer.classes[one], namer.classes[other], similarity)
        for one, other, similarity in look_alikes.closest_pairs(namer.classifier, _LOOK_ALIKES)
    ]
    first = {example.name: example for example in reversed(examples)}
    shown = [first[name] for name in {name for *names, _ in pairs for name in map(str, names)}]
    pictures = {
        example.name: data_uri(Image.fromarray(views[0]).resize((_THUMBNAIL_SIDE,) * 2))
        for example, views in gallery.views(shown)
    }
    return [
        LookAlikes(names=(one, other), similarity=value, pictures=(pictures[one], pictures[other]))
        for one, other, value in pairs
    ]


def _milliseconds(encode: Encode) -> float:
    crop = np.zeros((siglip.SIDE, siglip.SIDE, 3), np.uint8)
    encode(crop)  # The first is slow.
    started = time.perf_counter()
    encode(crop)
    return round(1000 * (time.perf_counter() - started))
