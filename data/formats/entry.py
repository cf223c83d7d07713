"""What a format's reader gives for each photo."""

from collections.abc import Callable
from dataclasses import dataclass, field

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.files import File


@dataclass(frozen=True)
class Labels:
    """As the file has them. They are not yet compared with the photo."""

    size: tuple[float, float] | None  # Width and height of the picture that was labelled.
    objects: list[LabelledObject]
    whole_photo: str | None = None  # Its class, if the photo is labelled as a whole.
    in_fractions: bool = False  # Of the upright photo's sides. Otherwise boxes are in pixels.
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Entry:
    label_file: File
    image: File
    read_labels: Callable[[], Labels] = field(compare=False)  # May raise `Unreadable`.
    folder_split: str | None = None  # The split that its folders or its label file name.
    shares_file: bool = False  # Whether the label file is for many photos.

    @property
    def folders(self) -> set[File]:
        """All folders that hold one of the two files."""
        return {*self.label_file.parents, *self.image.parents}

    @property
    def subject(self) -> File:
        """The file that a problem with its labels is told of."""
        return self.image if self.shares_file else self.label_file

    def located(self, message: str) -> str:
        if not self.shares_file:
            return message
        where = f"in {self.label_file})"
        return f"{message[:-1]}, {where}" if message.endswith(")") else f"{message} ({where}"
