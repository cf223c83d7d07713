"""The two files that describe a folder of records: the class list, and the Dataset as JSON."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject, Problem

CLASSES_FILE = "classes.txt"
MANIFEST_FILE = "dataset.json"


def manifest_files(dataset: Dataset) -> dict[str, bytes]:
    """Content by file name. Label n is line n of the class list."""
    described = asdict(dataset)
    described["root"] = str(dataset.root.resolve())
    del described["named"]
    for image in described["images"]:
        del image["fingerprint"]
    return {
        CLASSES_FILE: "".join(f"{name}\n" for name in dataset.classes).encode(),
        MANIFEST_FILE: json.dumps(described).encode(),
    }


def records_key(dataset: Dataset) -> str:
    """All that shapes the records. Neither a warning nor the folder's place does."""
    parts = json.dumps([dataset.digest, dataset.skipped_files])
    return hashlib.sha256(parts.encode()).hexdigest()[:32]


def read_manifest(folder: Path) -> Dataset:
    described = json.loads((folder / MANIFEST_FILE).read_bytes())
    for image in described["images"]:
        image["objects"] = tuple(
            LabelledObject(**item | {"box": tuple(item["box"])}) for item in image["objects"]
        )
    return Dataset(
        Path(described["root"]),
        tuple(LabelledImage(**image) for image in described["images"]),
        tuple(Problem(**problem) for problem in described["problems"]),
        described["split_by_hash"],
        described.get("whole_photos", False),
        described.get("format", "voc"),
    )
