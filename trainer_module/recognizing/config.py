"""What the Recognizer is told, which is also what its cache is keyed on. No TensorFlow."""

import hashlib
import json
from pathlib import Path

from pydantic import BaseModel

from shelfsight.storage.paths import place
from shelfsight.support.digests import file_digest, source_digest
from shelfsight.support.terminal import err
from shelfsight.trainer_module.models import published
from shelfsight.trainer_module.models.presets import SIGLIP

SOURCES = (
    *("components/recognizer.py", "trainer_module/recognizing", "trainer_module/export"),
    *("trainer_module/models/recognizer", "trainer_module/models/suppression.py", "transforms"),
)


class RecognizerConfig(BaseModel):
    weights_file: str | None = None  # None for the hub's, which each machine fetches for itself.
    weights_sha256: str = ""
    catalog: str = ""  # Its digest.
    code: str = ""

    @classmethod
    def of(cls, weights: Path | None, catalog: str) -> "RecognizerConfig":
        """Checks the encoder's weights, or downloads them, before anything is trained."""
        if weights:
            published.check(SIGLIP, weights)
        elif not published.is_downloaded(SIGLIP):
            err.print(f"Downloading {SIGLIP.repository}, 813 MB, once.")
            published.fetch(SIGLIP)
        return cls(
            weights_file=str(weights) if weights else None,
            weights_sha256=file_digest(weights) if weights else SIGLIP.sha256,
            catalog=catalog,
            code=source_digest(*SOURCES),
        )

    def weights(self) -> Path:
        return place(self.weights_file) if self.weights_file else published.fetch(SIGLIP)

    def weights_origin(self) -> dict[str, str]:
        return {"source": self.weights_file or SIGLIP.repository, "sha256": self.weights_sha256}

    def recipe(self, detector_recipe: str) -> str:
        parts = [detector_recipe, self.weights_sha256, self.catalog, self.code]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
