"""The gate's rules. A model that breaks none is blessed."""

import math
from enum import Enum

from shelfsight.evaluation.gate.bootstrap import MEAN
from shelfsight.evaluation.gate.comparison import Change, Comparison
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.scoring.naming import ACCURACY

MIN_PHOTOS = 3
MIN_CLASS_FALL = 0.25
# A class's change times the root of its photos. Chance rarely reaches the lower bound among
# classes that hardly move, or the upper one among any.
_CHANCE_BOUNDS = (0.75, 1.4)


class Rule(str, Enum):
    FLOOR = "floor"
    KEEPS_CLASSES = "keeps classes"
    ENOUGH_EVIDENCE = "enough evidence"
    NO_WORSE = "no worse"
    NO_CLASS_FALLS = "no class falls"


def broken_rules(score: float, comparison: Comparison | None, options: GateOptions) -> list[Rule]:
    broken = {Rule.FLOOR: score < options.min_map}
    if comparison:
        broken[Rule.KEEPS_CLASSES] = bool(options.still_needed(comparison.removed))
    if comparison and options.tolerance < 1:  # No score can fall by more.
        broken[Rule.ENOUGH_EVIDENCE] = too_few_photos(comparison) or too_few_classes(comparison)
        broken[Rule.NO_WORSE] = bool(fallen_metrics(comparison, options.tolerance))
        broken[Rule.NO_CLASS_FALLS] = bool(fallen_classes(comparison, options.tolerance))
    return [rule for rule, is_broken in broken.items() if is_broken]


def too_few_photos(comparison: Comparison) -> bool:
    return comparison.photos < MIN_PHOTOS


def too_few_classes(comparison: Comparison) -> bool:
    return len(comparison.unjudged) > len(comparison.class_changes)


def allowance(comparison: Comparison, metric: str, tolerance: float) -> float:
    """What the versions before have left of the tolerance."""
    return max(round(tolerance - comparison.spent.metrics.get(metric, 0), 9), 0)


def beyond_chance(change: Change) -> bool:
    return change.high < -1e-6


def fallen_metrics(comparison: Comparison, tolerance: float) -> list[str]:
    """Chance excuses any drop of one metric, but of their mean, or of a classifier's accuracy,
    only twice the allowance."""
    fallen = []
    for metric, change in comparison.changes.items():
        allowed = allowance(comparison, metric, tolerance)
        if not beyond_chance(change):
            allowed = 2 * allowed if metric in (MEAN, ACCURACY) else 1
        if change.drop > allowed:
            fallen.append(metric)
    return fallen


def fallen_classes(comparison: Comparison, tolerance: float) -> list[str]:
    """A class has too few photos for an interval of its own. But chance moves classes up as much
    as down, so the largest rise shows what chance can do."""
    changes = comparison.class_changes
    rise = max((-c.drop * math.sqrt(c.photos) for c in changes.values()), default=0)
    chance = min(max(2 * rise, _CHANCE_BOUNDS[0]), _CHANCE_BOUNDS[1])
    return [
        name
        for name, change in changes.items()
        if change.drop > tolerance
        and (fall := comparison.shortfall.classes[name]) > max(MIN_CLASS_FALL, tolerance)
        and fall * math.sqrt(change.photos) > chance
    ]
