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


@dataclass(frozen=True, slots=True)
class Entry:
    label_file: File
    image: File
    read_labels: Callable[[], Labels] = field(compare=False)  # May raise `Unreadable`.
    folder_split: str | None = None  # The split that its folders name.

    @property
    def folders(self) -> set[File]:
        """All folders that hold one of the two files."""
        return {*self.label_file.parents, *self.image.parents}
