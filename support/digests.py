"""Digests that put files and our own code into TFX's cache keys."""

import hashlib
from pathlib import Path

PACKAGE_ROOT = Path(__file__).parent.parent


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def source_digest(*parts: str) -> str:
    """Digest of our modules and templates at these files or folders, such as "transforms".

    TFX keys its cache on a function's import path, so without this, changed code is a cache hit.
    """
    digest = hashlib.sha256()
    for part in parts:
        top = PACKAGE_ROOT / part
        files = [*top.rglob("*.py"), *top.rglob("*.html")] if top.is_dir() else [top]
        for file in sorted(files):
            digest.update(f"{file.relative_to(PACKAGE_ROOT)}:{file_digest(file)}".encode())
    return digest.hexdigest()
