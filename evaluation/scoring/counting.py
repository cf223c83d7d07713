"""How far a model's counts are off. A miss and a false alarm of one class cancel out here."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel

from shelfsight.evaluation.scoring.scoreboard import MatchedImage, mean
from shelfsight.evaluation.scoring.voc import IGNORED


class CountError(BaseModel):
    """Means over the photos."""

    labelled: float
    found: float
    total: float  # The absolute error of the number of objects.
    by_class: float  # The absolute errors of each class's number, added up.
    exact: float  # 1 where all of those are 0.


def count_error(images: Sequence[MatchedImage], threshold: float) -> CountError:
    def counts(image: MatchedImage) -> tuple[Counter[str], Counter[str]]:
        shown = (image.found.scores >= threshold) & (image.voc_matches != IGNORED)
        return Counter(image.truth.names[~image.truth.difficult]), Counter(image.found.names[shown])

    pairs = list(map(counts, images))
    return CountError(
        labelled=mean(labelled.total() for labelled, _ in pairs),
        found=mean(found.total() for _, found in pairs),
        total=mean(abs(labelled.total() - found.total()) for labelled, found in pairs),
        by_class=mean(((one - other) + (other - one)).total() for one, other in pairs),
        exact=mean(labelled == found for labelled, found in pairs),
    )
