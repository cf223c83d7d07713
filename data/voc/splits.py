"""Decides which images train and which are scored."""

from collections import defaultdict

from shelfsight.data.annotation import Split
from shelfsight.data.voc.files import folder_split
from shelfsight.data.voc.pairing import Pair
from shelfsight.data.voc.problems import Problems
from shelfsight.data.voc.split_lists import UNNAMED, SplitList


def split_by_hash(sha256: str) -> Split:
    """One image in five is scored. More photos never move an old one, and copies stay together."""
    return "eval" if int(sha256, 16) % 5 == 0 else "train"


def assign_splits(
    pairs: list[Pair], lists: list[SplitList], problems: Problems
) -> dict[Pair, Split | None]:
    """The folder's own split of each pair that takes part; None where the hash is to decide."""
    scopes = {listing.scope for listing in lists}
    under_lists = {pair for pair in pairs if scopes and pair.folders & scopes}
    named = _named_splits(set(pairs) - under_lists, lists)
    used = set().union(*named.values())
    scored = next((name for name in ("test", "val") if name in used), None)
    eval_lists = [listing for listing in lists if listing.split in ("test", "val")]
    for listing in eval_lists:
        if not listing.members:
            problems.warn(listing.file, "names no labelled image")
    has_own_split = bool(scored or eval_lists)
    # `trainval` holds `val` by definition, and `val` trains only beside `test`.
    training = {"train", "trainval", "val"} if scored == "test" else {"train"}
    # Beside a lone `test` folder the rest trains; beside `train` too, the rest is neither.
    rest_takes_part = not has_own_split or not used & {"train", "trainval"}

    splits: dict[Pair, Split | None] = {}
    for pair in pairs:
        names = named.get(pair, set())
        if not names and pair in under_lists:
            problems.warn(pair.image, "is left out: it is in no split list")
        elif not names and not rest_takes_part:
            problems.warn(pair.image, "is left out: it is in no split's folder or list")
        elif not has_own_split:
            splits[pair] = None
        else:
            splits[pair] = "eval" if scored in names else "train"
            if scored in names and names & training:
                problems.warn(pair.image, "is listed in both splits, and is used for eval only")
    return splits


def _named_splits(without_lists: set[Pair], lists: list[SplitList]) -> dict[Pair, set[str]]:
    """What the lists call each pair or, where no list has a say, what its folder does."""
    named = defaultdict(set)
    for listing in lists:
        for pair in listing.members:
            unnamed = listing.split == UNNAMED
            named[pair].add((_folder_split(pair) or "trainval") if unnamed else listing.split)
    for pair in without_lists:
        if split := _folder_split(pair):
            named[pair].add(split)
    return named


def _folder_split(pair: Pair) -> str | None:
    return folder_split(pair.image) or folder_split(pair.xml)
