"""Where everything lies in the work folder."""

from dataclasses import dataclass
from pathlib import Path

from shelfsight.data.errors import InputError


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
        children = self.model_dir(name).glob("*")
        return sorted(int(c.name) for c in children if c.name.isascii() and c.name.isdigit())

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
