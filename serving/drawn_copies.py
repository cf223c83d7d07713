"""Where `predict --draw` writes. It replaces only files that carry its own mark."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, PngImagePlugin

from shelfsight.data.annotation import Detection
from shelfsight.data.drawing import draw_boxes
from shelfsight.data.images import open_upright
from shelfsight.serving.image_source import decoding_turn

MARK = "Drawn by shelfsight predict"


def choose_destinations(photos: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """A distinct path for each photo, in subfolders like theirs where they lie in several."""
    sources = {photo: Path(os.path.normpath(photo.absolute())) for photo in photos}
    common = os.path.commonpath([source.parent for source in sources.values()])
    taken = {_identity(photo) for photo in photos}
    destinations = {}
    for photo, source in sources.items():
        wanted = folder / source.relative_to(common)
        if wanted.suffix.lower() not in (".jpg", ".jpeg", ".png"):
            wanted = wanted.with_name(f"{wanted.name}.jpg")
        others = (wanted.with_stem(f"{wanted.stem}-drawn-{n}") for n in itertools.count(1))
        destinations[photo] = next(
            path
            for path in itertools.chain([wanted], others)
            if _identity(path) not in taken and (not os.path.lexists(path) or is_drawn_copy(path))
        )
        taken.add(_identity(destinations[photo]))
    return destinations


def _identity(path: Path) -> str:
    return str(path.resolve()).casefold()  # Some file systems ignore case.


def is_drawn_copy(path: Path) -> bool:
    if not path.is_file():  # Opening a named pipe would wait for ever.
        return False
    try:
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            return image.info.get("comment") in (MARK, MARK.encode())
    except (OSError, Image.DecompressionBombError):
        return False


def write_drawn_copy(photo: Path, detections: Sequence[Detection], destination: Path) -> None:
    with decoding_turn(photo) as content:
        _save(draw_boxes(open_upright(content), detections), destination)


def _save(drawn: Image.Image, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.suffix.lower() == ".png":
        text = PngImagePlugin.PngInfo()
        text.add_text("comment", MARK)
        drawn.save(destination, pnginfo=text, compress_level=1)
    else:
        drawn.save(destination, quality=92, subsampling=0, comment=MARK)
