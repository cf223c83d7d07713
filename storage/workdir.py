"""Where everything lies in the work folder."""

from dataclasses import dataclass
from pathlib import Path

from shelfsight.support.environment import FORMAT_FILE
from shelfsight.support.errors import InputError

FORMAT = 1


def _numbered_children(folder: Path) -> list[int]:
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
        return _numbered_children(self.model_dir(name))

    def served_version(self, name: str) -> int | None:
        return max(self.versions(name), default=None)

    def names(self) -> list[str]:
        return sorted(child.name for child in self.models.glob("*") if self.versions(child.name))

    def choose_name(self, name: str | None) -> str:
        """The given model, or else the only one there is."""
        names = self.names()
        if name in names:
            return name
        if not names:
            raise InputError(f"{self.root} holds no model. Train one, or set --workdir.")
        if name is None and len(names) == 1:
            return names[0]
        raise InputError(f"--name must be one of: {', '.join(names)}")

    def withdrawn_dir(self, name: str) -> Path:
        """Where a rollback puts versions, out of a server's sight."""
        return self.root / "withdrawn" / name

    def withdrawn_versions(self, name: str) -> list[int]:
        return _numbered_children(self.withdrawn_dir(name))

    def find_version(self, name: str, version: int) -> Path | None:
        """A version's folder, withdrawn or not."""
        places = [self.model_dir(name) / str(version), self.withdrawn_dir(name) / str(version)]
        return next((place for place in places if place.is_dir()), None)

    @property
    def metadata(self) -> Path:
        return self.root / "metadata.sqlite"

    def runs_dir(self, name: str) -> Path:
        """Holds a folder for each run, with its log and the artifacts that it made."""
        return self.root / "runs" / name

    def checkpoints_dir(self, name: str) -> Path:
        return self.root / "checkpoints" / name

    def state_dir(self, name: str) -> Path:
        """Locks, the last version number, and a version that is being put together."""
        return self.root / "state" / name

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
        except (FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"--workdir {self.root}: {error.strerror}") from error
