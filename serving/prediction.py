"""What a model says of a photo, whether it runs here or on a server."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from PIL import Image

from shelfsight.data.annotation import Detection
from shelfsight.data.drawing import data_uri, draw_boxes
from shelfsight.data.images import open_upright
from shelfsight.serving.image_source import ImageSource, decoding_turn
from shelfsight.support.errors import InputError

_NOTEBOOK_SIDE = 1600


@dataclass(frozen=True)
class Prediction:
    width: int  # Of the upright image.
    height: int
    model: str
    version: int
    score_threshold: float  # The model's own, whichever was applied.
    detections: tuple[Detection, ...]  # Best first.
    source: ImageSource | None = field(default=None, compare=False, repr=False)

    def counts(self) -> dict[str, int]:
        """How many there are of each product, commonest first."""
        return dict(Counter(found.name for found in self.detections).most_common())

    def plot(self) -> Image.Image:
        """The photo with its boxes. One that was given by path is read again."""
        if self.source is None:
            raise InputError("This prediction has no photo to draw on.")
        with decoding_turn(self.source) as content:
            return draw_boxes(open_upright(content), self.detections)

    def to_json(self, file: str) -> dict[str, Any]:
        found = [{"name": d.name, "score": d.score, "box": list(d.box)} for d in self.detections]
        facts = {name: value for name, value in vars(self).items() if name != "source"}
        return {"file": file, **facts, "detections": found}

    def _repr_html_(self) -> str:
        picture = self.plot()
        picture.thumbnail((_NOTEBOOK_SIDE, _NOTEBOOK_SIDE))
        counts = escape(describe_counts(self.counts()))
        return f'<figure><img src="{data_uri(picture)}"><figcaption>{counts}</figcaption></figure>'


def describe_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or "nothing found"


def read_outputs(
    outputs: Mapping[str, Sequence[Any]], width: int, height: int, threshold: float | None
) -> tuple[float, tuple[Detection, ...]]:
    """The model's own threshold and the detections, from one photo's flattened outputs."""
    own_threshold = round(float(outputs["score_threshold"][0]), 6)
    lowest, detections = own_threshold if threshold is None else threshold, []
    for row, exact in enumerate(outputs["detection_scores"]):
        score = round(float(exact), 6)
        if score <= 0 or score < lowest:  # They are sorted, and padding has the score 0.
            break
        corners = outputs["detection_boxes"][4 * row : 4 * row + 4]
        ymin, xmin, ymax, xmax = (min(max(float(corner), 0.0), 1.0) for corner in corners)
        left, right = round(xmin * width, 2), round(xmax * width, 2)
        top, bottom = round(ymin * height, 2), round(ymax * height, 2)
        name = outputs["detection_names"][row].decode()
        detections.append(Detection(name, score, (left, top, right, bottom)))
    return own_threshold, tuple(detections)


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold must be from 0 to 1, not {threshold}.")
