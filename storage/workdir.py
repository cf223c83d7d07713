"""Where everything lies in the work folder."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from shelfsight.storage.locks import locked
from shelfsight.storage.version import ModelVersion
from shelfsight.support.environment import FORMAT_FILE
from shelfsight.support.errors import InputError

DEFAULT_WORKDIR = Path("shelfsight-runs")
FORMAT = 1
ID_FILE = "shelfsight-id"


def numbered_children(folder: Path) -> list[int]:
    return sorted(int(c.name) for c in folder.glob("*") if c.name.isascii() and c.name.isdigit())


@dataclass(frozen=True)
class Workdir:
    root: Path

    @property
    def models(self) -> Path:
        return self.root / "models"

    def model_dir(self, name: str) -> Path:
        """The folder that TF Serving watches."""
        return self.models / name

    def versions(self, name: str) -> list[int]:
        """The versions in the watched folder, lowest first."""
        return numbered_children(self.model_dir(name))

    def served_version(self, name: str) -> int | None:
        return max(self.versions(name), default=None)

    def names(self) -> list[str]:
        return sorted(child.name for child in self.models.glob("*") if self.versions(child.name))

    def choose_name(self, name: str | None) -> str:
        """The given model, or else the only one there is. All its versions may be withdrawn."""
        if name and self.all_versions(name):
            return name
        withdrawn = (child.name for child in self.withdrawn_dir("").glob("*"))
        names = self.names() or sorted(filter(self.withdrawn_versions, withdrawn))
        if not names:
            raise InputError(f"{self.root} holds no model. Train one, or set --workdir.")
        if name is None and len(names) == 1:
            return names[0]
        raise InputError(f"--name must be one of: {', '.join(names)}")

    def withdrawn_dir(self, name: str) -> Path:
        """Where a rollback puts versions, out of a server's sight."""
        return self.root / "withdrawn" / name

    def withdrawn_versions(self, name: str) -> list[int]:
        return numbered_children(self.withdrawn_dir(name))

    def all_versions(self, name: str) -> list[int]:
        return sorted({*self.versions(name), *self.withdrawn_versions(name)})

    def served(self, name: str) -> ModelVersion | None:
        number = self.served_version(name)
        return None if number is None else ModelVersion(self.model_dir(name) / str(number))

    def find_version(self, name: str, version: int) -> Path | None:
        """A version's folder, withdrawn or not."""
        places = [self.model_dir(name) / str(version), self.withdrawn_dir(name) / str(version)]
        return next((place for place in places if place.is_dir()), None)

    def follow(self, path: Path) -> Path:
        """A path into one of these versions, which a rollback may have moved since."""
        here = path.is_relative_to(self.root) and not path.exists()
        match path.relative_to(self.root).parts if here else ():
            case ("models" | "withdrawn", name, number, *rest) if number.isdecimal():
                folder = self.find_version(name, int(number))
                return folder.joinpath(*rest) if folder else path
        return path

    @property
    def metadata(self) -> Path:
        return self.root / "metadata.sqlite"

    def runs_dir(self, name: str) -> Path:
        """Holds a folder for each run, with its log and the artifacts that it made."""
        return self.root / "runs" / name

    def checkpoints_dir(self, name: str) -> Path:
        return self.root / "checkpoints" / name

    def catalog_dir(self, name: str) -> Path:
        """Holds every picture that was ever in the catalogue, so that a rollback finds its own."""
        return self.root / "catalog-pictures" / name

    def embeddings_dir(self, name: str) -> Path:
        return self.state_dir(name) / "embeddings"

    def shared_dir(self, name: str) -> Path:
        """Holds a link to each large file that versions share."""
        return self.state_dir(name) / "shared"

    def state_dir(self, name: str) -> Path:
        """Locks, the last version number, and the labels that runs have read."""
        return self.root / "state" / name

    def staging_dir(self, name: str) -> Path:
        """Where a version is put together."""
        return self.state_dir(name) / "staged"

    def labels_dir(self, name: str, digest: str) -> Path:
        """Holds a data set's manifest, from which ExampleGen works."""
        return self.state_dir(name) / "labels" / digest

    def exists(self) -> bool:
        return (self.root / FORMAT_FILE).exists()

    def identity(self) -> str | None:
        """Tells this folder's runs from those of others in a shared database."""
        file = self.root / ID_FILE
        return file.read_text().strip() if file.exists() else None

    def check_format(self) -> None:
        """Refuses a folder that a release with another layout wrote."""
        marker = self.root / FORMAT_FILE
        found = marker.read_text(errors="replace").strip() if marker.exists() else ""
        if found not in ("", str(FORMAT)):
            raise InputError(
                f"{self.root} is a work folder of format {found}, and this release of Shelfsight "
                f"reads format {FORMAT}. Upgrade Shelfsight, or set another --workdir."
            )

    def create(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            self.check_format()
            (self.root / FORMAT_FILE).write_text(f"{FORMAT}\n")
            with locked(self.root / "state/.identity.lock"):
                if not self.identity():
                    (self.root / ID_FILE).write_text(f"{secrets.token_hex(8)}\n")
        except (FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"--workdir {self.root}: {error.strerror}") from error
