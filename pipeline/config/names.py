"""Model names that are safe as a folder, in a TF Serving URL and as a Kubernetes label."""

import hashlib
import os
import re
import unicodedata
from pathlib import Path

SAFE_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")


def default_name(folder: Path) -> str:
    """The folder's name if that is safe; else its Latin part, told apart by a digest."""
    # macOS and Linux store accents in different forms.
    name = unicodedata.normalize("NFC", Path(os.path.normpath(folder.absolute())).name)
    if SAFE_NAME.fullmatch(name):
        return name
    latin = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    stem = "-".join(re.findall("[a-z0-9]+", latin))[:40].rstrip("-") or "model"
    return f"{stem}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"
