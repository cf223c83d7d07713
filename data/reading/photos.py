"""What the reader keeps of an image file once its pixels are let go."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from shelfsight.data.files import read_bytes
from shelfsight.data.images import ImageError, open_preview
from shelfsight.data.limits import MAX_IMAGE_BYTES
from shelfsight.data.problems import Unreadable
from shelfsight.data.splits.repeats import PREVIEW_SIDE, fingerprint


@dataclass(frozen=True, slots=True)
class ImageFacts:
    sha256: str
    width: int
    height: int
    orientation: int
    fingerprint: bytes

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def stored_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


def read_photo(path: Path) -> ImageFacts:
    content = read_bytes(path, MAX_IMAGE_BYTES)
    try:
        seen = open_preview(content, PREVIEW_SIDE)
    except ImageError as error:
        raise Unreadable(str(error)) from error
    sha256 = hashlib.sha256(content).hexdigest()
    return ImageFacts(sha256, seen.width, seen.height, seen.orientation, fingerprint(seen.image))
