"""A label that deserves a second look."""

from dataclasses import dataclass
from typing import Literal

from shelfsight.data.annotation import Box

Kind = Literal["wrong_name", "missing_box", "bad_box", "similar_names"]


@dataclass(frozen=True)
class Suspect:
    file: str
    box: Box  # The label's or, where one is missing, the model's.
    name: str | None  # The label's.
    kind: Kind
    suggested: str | Box  # A name, or for a bad box a better one.
    score: float  # From 0 to 1. It ranks the suspects, and is no probability.
