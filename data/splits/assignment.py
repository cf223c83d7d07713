"""Decides which images train and which are scored."""

from collections import Counter, defaultdict
from dataclasses import replace

from shelfsight.data.annotation import TRUSTED_EVAL_IMAGES, LabelledImage, Split
from shelfsight.data.formats.entry import Entry
from shelfsight.data.problems import WHOLE_FOLDER, Problems
from shelfsight.data.splits.lists import UNNAMED, SplitList


def split_by_hash(sha256: str) -> Split:
    """One image in five is scored. More photos never move an old one, and copies stay together."""
    return "eval" if int(sha256, 16) % 5 == 0 else "train"


def with_every_class_trained(images: tuple[LabelledImage, ...]) -> tuple[LabelledImage, ...]:
    """Where the hash took all photos of a class for evaluation, one of them trains."""
    trained = {item.name for image in images if image.split == "train" for item in image.objects}
    by_hash = sorted(images, key=lambda image: image.sha256)
    moved = {o.name: i.sha256 for i in by_hash for o in i.objects if o.name not in trained}
    digests = set(moved.values())
    return tuple(replace(i, split="train") if i.sha256 in digests else i for i in images)


def assign_splits(
    entries: list[Entry], lists: list[SplitList], problems: Problems
) -> dict[Entry, Split | None]:
    """The folder's own split of each entry that takes part; None where the hash is to decide."""
    scopes = {listing.scope for listing in lists}
    under_lists = {entry for entry in entries if scopes and entry.folders & scopes}
    named = _named_splits(set(entries) - under_lists, lists)
    used = set().union(*named.values())
    scored = _scored_splits(named, problems)
    eval_lists = [listing for listing in lists if listing.split in ("test", "val")]
    for listing in eval_lists:
        if not listing.members:
            problems.warn(listing.file, "names no labelled image")
    has_own_split = bool(scored or eval_lists)
    # `trainval` holds `val` by definition, and `val` trains only beside `test`.
    training = {"train"} if "val" in scored else {"train", "trainval", "val"}
    everywhere = [names & scored and names & training for names in named.values()]
    if everywhere and all(everywhere):
        problems.warn(WHOLE_FOLDER, "has the same images in every split, so their hashes decide")
        has_own_split = False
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
            splits[entry] = "eval" if scored & names else "train"
            if scored & names and names & training:
                problems.warn(entry.image, "is listed in both splits, and is used for eval only")
    return splits


def _scored_splits(named: dict[Entry, set[str]], problems: Problems) -> set[str]:
    sizes = Counter(name for names in named.values() for name in names)
    if 0 < sizes["test"] < TRUSTED_EVAL_IMAGES <= sizes["val"]:
        counts = f"{sizes['test']} and {sizes['val']} images"
        problems.warn(WHOLE_FOLDER, f"has too few test images, so val is scored too ({counts})")
        return {"test", "val"}
    return set([name for name in ("test", "val") if sizes[name]][:1])


def _named_splits(without_lists: set[Entry], lists: list[SplitList]) -> dict[Entry, set[str]]:
    """What the lists call each entry or, where no list has a say, what its folder does."""
    named = defaultdict(set)
    for listing in lists:
        for entry in listing.members:
            unnamed = listing.split == UNNAMED
            named[entry].add((entry.folder_split or "trainval") if unnamed else listing.split)
    for entry in without_lists:
        if entry.folder_split:
            named[entry].add(entry.folder_split)
    return named
