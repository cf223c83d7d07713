"""What a version says of its recognizer."""

from pydantic import BaseModel

from shelfsight.storage.version import ModelVersion


class LookAlikes(BaseModel):
    names: tuple[str, str]
    similarity: float
    pictures: tuple[str, str]  # As data URIs.


class RecognizerFacts(BaseModel):
    weights: dict[str, str]  # The encoder's source and sha256.
    encoder: str  # A digest of the LiteRT file.
    detector: str | None  # A digest of its graph. A classifier has none.
    any_product: str | None  # The detector's only class, if that means any product.
    labelled: list[str]  # The classes of the labelled photos.
    catalog_only: list[str]  # The products that no labelled photo shows.
    examples: int  # Crops and pictures that it was fitted on.
    unknown_below: float  # Similarities.
    same_from: float
    naming_ms: float  # For a crop, on the machine that made it.
    look_alikes: list[LookAlikes]
    twins: dict[str, str]  # Catalogue products that are nearly identical to another product.

    @classmethod
    def of(cls, version: ModelVersion) -> "RecognizerFacts | None":
        file = version.recognizer_file
        return cls.model_validate_json(file.read_bytes()) if file.exists() else None

    @property
    def is_classifier(self) -> bool:
        return self.detector is None

    @property
    def eval_crops_folder(self) -> str:
        """Its name among the cached embeddings. Another detector cuts other crops."""
        return (self.detector or "whole-photos")[:16]
