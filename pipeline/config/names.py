"""Model names that are safe as a folder, in a TF Serving URL and as a Kubernetes label."""

import hashlib
import os
import re
import unicodedata
from pathlib import Path

SAFE_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")


def default_name(data: Path) -> str:
    """The folder's or the zip's name if that is safe; else its Latin part, with a digest."""
    folder = data
    if data.is_file():
        folder = data.with_suffix("") if data.suffix.lower() == ".zip" else data.absolute().parent
        folder = folder.parent if folder.name.lower() == "annotations" else folder
    # macOS and Linux store accents in different forms.
    name = unicodedata.normalize("NFC", Path(os.path.normpath(folder.absolute())).name)
    if SAFE_NAME.fullmatch(name):
        return name
    latin = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    stem = "-".join(re.findall("[a-z0-9]+", latin))[:40].rstrip("-") or "model"
    return f"{stem}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"
