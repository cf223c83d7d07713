"""Decides which images train and which are scored."""

from collections import defaultdict

from shelfsight.data.annotation import Split
from shelfsight.data.files import folder_split
from shelfsight.data.formats.entry import Entry
from shelfsight.data.problems import Problems
from shelfsight.data.splits.lists import UNNAMED, SplitList


def split_by_hash(sha256: str) -> Split:
    """One image in five is scored. More photos never move an old one, and copies stay together."""
    return "eval" if int(sha256, 16) % 5 == 0 else "train"


def assign_splits(
    entries: list[Entry], lists: list[SplitList], problems: Problems
) -> dict[Entry, Split | None]:
    """The folder's own split of each entry that takes part; None where the hash is to decide."""
    scopes = {listing.scope for listing in lists}
    under_lists = {entry for entry in entries if scopes and entry.folders & scopes}
    named = _named_splits(set(entries) - under_lists, lists)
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

    splits: dict[Entry, Split | None] = {}
    for entry in entries:
        names = named.get(entry, set())
        if not names and entry in under_lists:
            problems.warn(entry.image, "is left out: it is in no split list")
        elif not names and not rest_takes_part:
            problems.warn(entry.image, "is left out: it is in no split's folder or list")
        elif not has_own_split:
            splits[entry] = None
        else:
            splits[entry] = "eval" if scored in names else "train"
            if scored in names and names & training:
                problems.warn(entry.image, "is listed in both splits, and is used for eval only")
    return splits


def _named_splits(without_lists: set[Entry], lists: list[SplitList]) -> dict[Entry, set[str]]:
    """What the lists call each entry or, where no list has a say, what its folder does."""
    named = defaultdict(set)
    for listing in lists:
        for entry in listing.members:
            unnamed = listing.split == UNNAMED
            named[entry].add((_folder_split(entry) or "trainval") if unnamed else listing.split)
    for entry in without_lists:
        if split := _folder_split(entry):
            named[entry].add(split)
    return named


def _folder_split(entry: Entry) -> str | None:
    return folder_split(entry.image) or folder_split(entry.label_file)
