"""Names that differ only in letter case are one class. Those that differ little may be."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from shelfsight.data.files import folded

_LEAST_LETTERS, _RARE = 4, 8


def choose_spellings(names: Iterable[str]) -> dict[str, str]:
    """Maps each name to its class's name. In a tie, lower case wins."""
    counts = Counter(names)
    rarest_first = sorted(counts, key=lambda name: (counts[name], name))
    chosen = {folded(name): name for name in rarest_first}
    return {name: chosen[folded(name)] for name in counts}


def probable_typos(counts: Mapping[str, int]) -> dict[str, str]:
    """Maps a name to the commoner one that was probably meant. Numbers always tell names apart."""
    by_key = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        letters = _letters(name)
        shorter = {letters[:n] + letters[n + 1 :] for n in range(len(letters))}
        for key in {letters, *(shorter if len(letters) >= _LEAST_LETTERS else ())}:
            by_key[key, tuple(re.findall(r"\d+", name))].append(name)
    return {
        name: meant
        for meant, *others in by_key.values()
        for name in others
        if _is_slip(_letters(name), _letters(meant)) or counts[name] * _RARE <= counts[meant]
    }


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", folded(name))


def _is_slip(one: str, other: str) -> bool:
    """The same letters in another order, or a plural. `pear` and `peas` are two products."""
    return sorted(one.removesuffix("s")) == sorted(other.removesuffix("s"))
