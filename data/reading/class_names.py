"""Names that differ only in letter case are one class, under the commonest spelling."""

from collections import Counter
from collections.abc import Iterable

from shelfsight.data.files import folded


def choose_spellings(names: Iterable[str]) -> dict[str, str]:
    """Maps each name to its class's name. In a tie, lower case wins."""
    counts = Counter(names)
    rarest_first = sorted(counts, key=lambda name: (counts[name], name))
    chosen = {folded(name): name for name in rarest_first}
    return {name: chosen[folded(name)] for name in counts}
