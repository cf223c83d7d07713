"""The photos that a model has trained on, which must never count in its score."""

import base64
import gzip
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from shelfsight.data.annotation import LabelledImage, LabelledObject
from shelfsight.data.splits.repeats import BLANK, KnownPictures


@dataclass(frozen=True)
class TrainingPhotos:
    """By SHA-256. A photo whose fingerprint is empty is recognised only as an exact copy."""

    fingerprints: dict[str, bytes] = field(default_factory=dict)
    labels: dict[str, tuple[LabelledObject, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, images: Sequence[LabelledImage]) -> "TrainingPhotos":
        return cls(
            {image.sha256: image.fingerprint for image in images},
            {image.sha256: image.objects for image in images},
        )

    def after(self, earlier: "TrainingPhotos") -> "TrainingPhotos":
        """With those of the model that it started from, whose labels no longer hold."""
        return TrainingPhotos(earlier.fingerprints | self.fingerprints, self.labels)

    def holds(self, photos: Iterable[tuple[str, bytes]]) -> list[bool]:
        """For each SHA-256 and fingerprint, whether it is one of these or nearly repeats one."""
        digests, fingerprints = list(zip(*photos, strict=True)) or ((), ())
        repeats = self._pictures.find(fingerprints)
        return [d in self.fingerprints or index in repeats for index, d in enumerate(digests)]

    def unseen(self, images: Sequence[LabelledImage]) -> list[LabelledImage]:
        seen = self.holds((image.sha256, image.fingerprint or BLANK) for image in images)
        return [image for image, is_seen in zip(images, seen, strict=True) if not is_seen]

    @cached_property
    def _pictures(self) -> KnownPictures:
        return KnownPictures([*filter(None, self.fingerprints.values())])

    def to_bytes(self) -> bytes:
        stored = {
            "fingerprints": {d: base64.b64encode(f).decode() for d, f in self.fingerprints.items()},
            "labels": {d: [(o.name, o.box) for o in objects] for d, objects in self.labels.items()},
        }
        return gzip.compress(json.dumps(stored).encode(), compresslevel=1, mtime=0)

    @classmethod
    def from_bytes(cls, content: bytes) -> "TrainingPhotos":
        stored = json.loads(gzip.decompress(content))
        return cls(
            {digest: base64.b64decode(text) for digest, text in stored["fingerprints"].items()},
            {
                digest: tuple(LabelledObject(name, tuple(box)) for name, box in objects)
                for digest, objects in stored["labels"].items()
            },
        )
