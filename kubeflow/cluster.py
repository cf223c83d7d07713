"""What is fixed when a package is compiled: the image, the storage and what training requests."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shelfsight.storage.paths import place, tfx_takes
from shelfsight.support.errors import InputError

POD_NAME = "KFP_POD_NAME"  # KFP sets it on a cluster. Under kfp.local, workers are processes.
GPU = "nvidia.com/gpu"
_BYTES = {"M": 10**6, "G": 10**9, "T": 10**12, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_MEMORY = rf"^([1-9][0-9]*(?:\.[0-9]+)?)({'|'.join(_BYTES)})$"
_BUCKET = r"^(gs://|file:///)\w[\w./-]*$"
_NAME = r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"


class Cluster(BaseModel):
    """Each description completes the sentence "The option must be ..."."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    image: str = Field(pattern=r"^[A-Za-z0-9][\w.:/@-]*$", description="a container image's name")
    volume: str = Field("shelfsight", pattern=_NAME, description="a volume claim's name")
    mount: str = Field("/mnt/shelfsight", pattern="^/[^:]+$", description="an absolute path")
    bucket: str | None = Field(None, pattern=_BUCKET, description="a URL, as gs://bucket/folder")
    metadata_secret: str | None = Field(None, pattern=_NAME, description="a Secret's name")
    s3_endpoint: str | None = Field(
        None, pattern=r"^https?://[\w.:-]+/?$", description="an address, as http://minio:9000"
    )
    s3_secret: str | None = Field(None, pattern=_NAME, description="a Secret's name")
    cpu: float | None = Field(None, ge=0.001, le=1024, description="a number of cores")
    memory: str | None = Field(None, pattern=_MEMORY, description="a size with a unit, as 8Gi")
    gpus: int = Field(0, ge=0, le=64, description="from 0 to 64")
    # Otherwise the training step makes the requests, and trains by itself if there is one worker.
    only_workers_train: bool = False

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> "Cluster":
        scheme, is_url, _ = flags.get("bucket", "").partition("://")
        if is_url and not tfx_takes(flags["bucket"]):
            raise InputError(
                f"--bucket: TFX can keep its files in gs://, but not in {scheme}://. "
                "Keep them on a volume, which is the default. --data, --catalog and --publish "
                "take s3:// URLs for the photos, the catalogue and the pushed models."
            )
        if "bucket" in flags and flags.keys() & {"volume", "mount"}:
            raise InputError("--bucket takes the place of --volume and --mount.")
        if "bucket" in flags and "metadata_secret" not in flags:
            raise InputError("--bucket needs --metadata-secret, since SQLite can't lie in one.")
        try:
            return cls(**flags)
        except ValidationError as error:
            field = str(error.errors()[0]["loc"][0])
            wanted = cls.model_fields[field].description
            raise InputError(f"--{field.replace('_', '-')} must be {wanted}.") from None

    def share_downloads(self) -> None:
        """One pod fetches weights, and another reads them."""
        if not self.bucket:
            os.environ["HF_HUB_CACHE"] = f"{self.mount}/huggingface"

    @property
    def storage(self) -> Path:
        return place(self.bucket or self.mount)

    @property
    def workdir(self) -> Path:
        return self.storage / "shelfsight-runs"

    @property
    def gigabytes(self) -> float | None:
        size = re.match(_MEMORY, self.memory or "")
        return float(size[1]) * _BYTES[size[2]] / 10**9 if size else None
