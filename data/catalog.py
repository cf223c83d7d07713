"""Reads the pictures that a user adds to the catalogue."""

import io
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from shelfsight.data.files import find_files, read_bytes
from shelfsight.data.formats.class_folders import folder_name
from shelfsight.data.images import IMAGE_SUFFIXES, open_preview
from shelfsight.data.limits import MAX_IMAGE_BYTES
from shelfsight.data.names import UNKNOWN
from shelfsight.data.problems import Problems, Unreadable
from shelfsight.data.reading.photos import read_photo
from shelfsight.support.errors import InputError
from shelfsight.support.terminal import printable

_KEPT_SIDE = 768  # A product that fills a third of it still fills its crop.
_THREADS = 4


@dataclass(frozen=True)
class Picture:
    product: str
    file: Path
    sha256: str

    def small_copy(self) -> bytes:
        """An upright JPEG, with transparency on white."""
        copy = io.BytesIO()
        preview = open_preview(read_bytes(self.file, MAX_IMAGE_BYTES), _KEPT_SIDE)
        preview.image.save(copy, "JPEG", quality=95, subsampling=0)
        return copy.getvalue()


def read_catalog_folder(root: Path, skip_invalid: bool) -> tuple[list[Picture], list[str]]:
    """The pictures of `root/PRODUCT/`, and warnings."""
    problems = Problems()
    files = [file for file in find_files(root, problems) if file.suffix.lower() in IMAGE_SUFFIXES]
    products: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if len(file.parts) == 2:
            products[file.parts[0]].append(root / file)
        else:
            problems.error(file, "is not directly in a product's folder, as PRODUCT/picture.jpg")
    errors = [f"{root / problem.file} {problem.message}" for problem in problems]
    pictures = read_pictures(products, errors)
    if not skip_invalid:
        refuse(errors, "Fix these files, or go on without them with --skip-invalid.")
    if not pictures:
        raise InputError(f"--catalog: {root} holds no picture, as PRODUCT/picture.jpg.")
    return pictures, [f"Left out of the catalogue: {error}" for error in errors]


def read_pictures(products: dict[str, list[Path]], errors: list[str]) -> list[Picture]:
    """Adds to `errors` what can't be read."""

    def read(product: str, file: Path) -> Picture | str:
        name = folder_name(product)
        if not name or name.casefold() == UNKNOWN:
            return f"{file} can't be a picture of {product!r}: choose another name for the product"
        try:
            return Picture(name, file, read_photo(file).sha256)
        except Unreadable as error:
            return f"{file} {error}"

    pairs = [(product, file) for product, files in products.items() for file in files]
    with ThreadPoolExecutor(_THREADS) as threads:
        results = list(threads.map(lambda pair: read(*pair), pairs))
    errors += [result for result in results if isinstance(result, str)]
    return [result for result in results if isinstance(result, Picture)]


def refuse(errors: list[str], advice: str = "Nothing was changed.") -> None:
    if errors:
        raise InputError("\n".join([*map(printable, errors), advice]))
