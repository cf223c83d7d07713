"""The suspects as one HTML page, each beside examples of both classes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from PIL import Image, ImageDraw

from shelfsight.data.annotation import Box, Dataset
from shelfsight.data.drawing import cut_out, data_uri
from shelfsight.data.images import open_upright
from shelfsight.evaluation.audit.suspects import Suspect
from shelfsight.support.pages import render

MOST_SHOWN, _EXAMPLES = 100, 3
_SIDE, _EXAMPLE_SIDE = 260, 120
_LABEL, _MODEL = "#d6145f", "#1f64c8"


def render_audit(dataset: Dataset, suspects: Sequence[Suspect], notes: Sequence[str]) -> str:
    doubted = {(one.file, one.box) for one in suspects}
    trusted: dict[str, dict[str, Box]] = defaultdict(dict)
    for image in sorted(dataset.images, key=lambda image: image.sha256):
        for item in image.objects:
            if (image.file, item.box) not in doubted:
                trusted[item.name].setdefault(image.file, item.box)

    @lru_cache(maxsize=2)
    def photo(file: str) -> Image.Image:
        return open_upright((dataset.root / file).read_bytes())

    @cache
    def examples(name: str) -> list[str]:
        chosen = list(trusted[name].items())[:_EXAMPLES]
        return [data_uri(cut_out(photo(file), box, _EXAMPLE_SIDE)[0]) for file, box in chosen]

    def picture(suspect: Suspect) -> str:
        boxes: dict[str, Box] = {_LABEL if suspect.name else _MODEL: suspect.box}
        if not isinstance(suspect.suggested, str):
            boxes[_MODEL] = suspect.suggested
        part, moved = cut_out(photo(suspect.file), suspect.box, _SIDE, margin=0.5)
        for colour, box in boxes.items():
            ImageDraw.Draw(part).rectangle(moved(box), outline=colour, width=3)
        return data_uri(part)

    filters: dict[str, Callable] = {"examples": examples, "picture": picture}
    values = {"suspects": suspects[:MOST_SHOWN], "total": len(suspects), "notes": notes}
    return render(__package__, "audit.html", filters, name=dataset.named, **values)
