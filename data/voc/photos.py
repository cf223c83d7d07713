"""What the reader keeps of an image file once its pixels are let go."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from shelfsight.data.images import ImageError, open_preview
from shelfsight.data.limits import MAX_IMAGE_BYTES
from shelfsight.data.voc.duplicates import fingerprint
from shelfsight.data.voc.files import read_bytes
from shelfsight.data.voc.problems import Unreadable


@dataclass(frozen=True, slots=True)
class Photo:
    sha256: str
    width: int
    height: int
    orientation: int
    fingerprint: bytes

    @property
    def stored_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


# A run reads its folder twice, to plan and in ExampleGen. The second time decodes nothing.
_by_content: dict[str, Photo] = {}


def read_photo(path: Path) -> Photo:
    content = read_bytes(path, MAX_IMAGE_BYTES)
    sha256 = hashlib.sha256(content).hexdigest()
    if sha256 not in _by_content:
        try:
            seen = open_preview(content, side=48)
        except ImageError as error:
            raise Unreadable(str(error)) from error
        _by_content[sha256] = Photo(
            sha256, seen.width, seen.height, seen.orientation, fingerprint(seen.image)
        )
    return _by_content[sha256]
