"""The catalogue: products that are known from pictures with no boxes.

Each version lists its own, so a rollback takes the catalogue back too. The pictures lie in the
work folder, by their SHA-256.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from shelfsight.data.catalog import Picture
from shelfsight.data.files import folded
from shelfsight.storage.atomic import write_whole
from shelfsight.storage.version import ModelVersion


@dataclass(frozen=True)
class Catalog:
    products: dict[str, list[str]] = field(default_factory=dict)  # Their pictures' SHA-256.

    @classmethod
    def read(cls, file: Path) -> "Catalog":
        return cls(json.loads(file.read_bytes()))

    @classmethod
    def of(cls, version: ModelVersion | None) -> "Catalog":
        has_one = version and version.catalog_file.exists()
        return cls.read(version.catalog_file) if version and has_one else cls()

    def to_bytes(self) -> bytes:
        return json.dumps(self.products, sort_keys=True).encode()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()[:32]

    def with_pictures(self, pictures: Iterable[Picture], classes: Iterable[str]) -> "Catalog":
        """A name that differs from a known one only in letter case is that one."""
        spellings = {folded(name): name for name in (*self.products, *classes)}
        pairs = [(name, digest) for name, digests in self.products.items() for digest in digests]
        merged: dict[str, set[str]] = {}
        for name, digest in pairs + [(picture.product, picture.sha256) for picture in pictures]:
            merged.setdefault(spellings.setdefault(folded(name), name), set()).add(digest)
        return Catalog({name: sorted(merged[name]) for name in sorted(merged)})

    def without(self, names: Iterable[str]) -> "Catalog":
        gone = set(map(folded, names))
        return Catalog(
            {n: digests for n, digests in self.products.items() if folded(n) not in gone}
        )

    def counts(self) -> dict[str, int]:
        return {name: len(digests) for name, digests in self.products.items()}

    def store(self, folder: Path, pictures: Iterable[Picture]) -> None:
        for picture in pictures:
            if not (file := picture_file(folder, picture.sha256)).exists():
                write_whole(file, picture.small_copy())
        write_whole(listing_file(folder, self.digest), self.to_bytes())


def picture_file(folder: Path, sha256: str) -> Path:
    return folder / "pictures" / f"{sha256}.jpg"


def listing_file(folder: Path, digest: str) -> Path:
    return folder / "lists" / f"{digest}.json"
