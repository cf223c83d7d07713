"""Pascal VOC in its classic layout, which CVAT imports and LabelImg opens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lxml import etree
from lxml.builder import E

from shelfsight.data.annotation import LabelledImage, LabelledObject, Split
from shelfsight.data.files import File
from shelfsight.data.writing.splits import NAMES
from shelfsight.support.terminal import printable


def photo_folder(split: Split) -> str:
    return "JPEGImages"


def label_files(
    images: Sequence[LabelledImage], classes: Sequence[str], source: str
) -> Iterator[tuple[str, str]]:
    lists: dict[Split, list[str]] = defaultdict(list)
    for image in images:
        file = File(image.file)
        lists[image.split].append(file.stem)
        sides = {"width": image.width, "height": image.height, "depth": 3}
        annotation = E.annotation(
            E.folder(file.parent.name),
            E.filename(printable(file.name)),
            *([E.source(E.annotation(source))] if source else []),
            E.size(*(E(tag, str(side)) for tag, side in sides.items())),
            *map(_object, image.objects),
        )
        yield (
            f"Annotations/{file.stem}.xml",
            etree.tostring(annotation, encoding=str, pretty_print=True),
        )
    for split, stems in lists.items():
        yield f"ImageSets/Main/{NAMES[split]}.txt", "".join(f"{stem}\n" for stem in stems)
    yield "labelmap.txt", "".join(f"{name}:::\n" for name in classes)  # CVAT's list of classes.


def _object(item: LabelledObject) -> etree._Element:
    corners = zip(("xmin", "ymin", "xmax", "ymax"), item.box, strict=True)
    return E.object(
        E.name(item.name),
        E.difficult(f"{item.difficult:d}"),
        E.truncated(f"{item.truncated:d}"),
        E.bndbox(*(E(tag, f"{round(corner, 3):.10g}") for tag, corner in corners)),
    )
