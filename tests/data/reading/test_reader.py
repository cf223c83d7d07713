import random
import shutil
from collections import Counter

import pytest
from voc_support import (
    AS_STORED,
    crowd,
    encode,
    file_problems,
    labelled,
    messages,
    scene,
    snapshot,
    tag,
    write,
    xml,
)

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.reading import read_dataset, require_readable, require_trainable
from shelfsight.support.errors import InputError


@pytest.mark.parametrize("require", [require_readable, require_trainable])
def test_all_errors_are_listed_at_once_or_skipped(tmp_path, require):
    files = labelled("train/a", "val/b", "train/c") | {"train/d.xml": None}
    dataset = read_dataset(write(tmp_path, files | {"train/c.jpg": "404", "train/c.xml": "<a"}))
    with pytest.raises(InputError) as refusal:
        require(dataset, skip_invalid=False)
    for line in ("c.jpg: is not an image", "c.xml: is not well-formed", "d.xml: has no image"):
        assert line in str(refusal.value)
    require(dataset, skip_invalid=True)
    assert [image.file for image in dataset.images] == ["train/a.jpg", "val/b.jpg"]
    assert dataset.skipped_files == ["train/c.jpg", "train/c.xml", "train/d.xml"]


def test_the_commonest_spelling_names_a_class(tmp_path):
    files = {"a.xml": xml(crowd(2, "iPhone") + tag("Cup")), "b.xml": xml(tag(" IPHONE ") + tag())}
    dataset = read_dataset(write(tmp_path, labelled("a", "b") | files))
    assert dataset.classes == {"cup": 2, "iPhone": 3}
    assert "(IPHONE to iPhone)" in messages(dataset, "b.xml", "warning")


def test_a_path_that_is_no_folder(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_dataset(tmp_path / "typo")
    with pytest.raises(InputError, match="is not a folder"):
        read_dataset(write(tmp_path, ["a.jpg"]) / "a.jpg")


def test_the_digest_follows_the_data_and_not_its_place(tmp_path):
    folder = write(tmp_path / "data", labelled("a", "b") | {"train.txt": "a", "val.txt": "b"})
    digests = [read_dataset(folder).digest]
    assert read_dataset(shutil.copytree(folder, tmp_path / "copy")).digest == digests[0]
    for edit in (
        {"a.xml": xml(tag(box=(16, 24, 80, 65)))},
        {"a.jpg": encode(scene(1))},
        {"train.txt": "b", "val.txt": "a"},
    ):
        digests.append(read_dataset(write(folder, edit)).digest)
    assert len(set(digests)) == 4


@pytest.mark.parametrize("seed", range(25))
def test_any_mix_of_forms_reads_as_the_labels_that_were_meant(tmp_path, seed):
    chance = random.Random(seed)
    xml_path, image_path = chance.choice(
        [("{}/{}", "{}/{}"), ("Annotations/{}/{}", "images/{}/{}"), ("{}/xml/{}", "{}/img/{}")]
    )
    files, expected = {}, {}
    for number in range(6):
        stem, folder = (
            f"{chance.choice(['a', '图 ', 'x.y'])}{number}",
            chance.choice(["train", "val"]),
        )
        width, height = chance.randint(30, 90), chance.randint(30, 90)
        scale, objects, tags = chance.choice([1, 1, 2, 4]), [], ""
        for _ in range(chance.randrange(4)):
            xs, ys = chance.sample(range(width + 1), 2), chance.sample(range(height + 1), 2)
            name, difficult = chance.choice(["cup", "鞋子", "tea pot"]), chance.random() < 0.3
            objects.append(LabelledObject(name, (min(xs), min(ys), max(xs), max(ys)), difficult))
            form = chance.choice(["{}", " {:.2f}\n", "{:e}"])
            corners = [form.format(corner * scale) for corner in (xs[0], ys[0], xs[1], ys[1])]
            tags += tag(f" {name}", corners, f"<difficult>{difficult:d}</difficult>")
        image, orientation = scene(f"{seed}/{number}", (width, height)), chance.randint(1, 8)
        stored = image.transpose(AS_STORED[orientation]) if orientation > 1 else image
        file = image_path.format(folder, stem + chance.choice([".jpg", ".PNG", ".webp"]))
        files[file] = encode(stored, chance.choice(["JPEG", "PNG", "WEBP", "TIFF"]), orientation)
        text = xml(tags, (width * scale, height * scale))
        files[xml_path.format(folder, f"{stem}.xml")] = text.encode(
            chance.choice(["utf-8", "utf-8-sig", "utf-16"])
        )
        expected[file] = ("train" if folder == "train" else "eval", width, height, tuple(objects))

    before = snapshot(write(tmp_path, files))
    dataset = read_dataset(tmp_path)
    assert {i.file: (i.split, i.width, i.height, i.objects) for i in dataset.images} == expected
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("seed", range(6))
def test_any_damage_gives_valid_boxes_or_an_error_by_file(tmp_path, seed):
    chance, files = random.Random(seed), {}
    for number in range(60):
        format = chance.choice(["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
        pair = {"jpg": encode(scene(number), format, 1), "xml": xml(tag() * 2).encode()}
        suffix = chance.choice(list(pair))
        content = pair[suffix]
        at = chance.randrange(min(len(content), chance.choice([300, 30_000])))
        patch = chance.choice([chance.randbytes(2), b"-", b"9", b"e9", b""])
        pair[suffix] = content[:at] + patch + content[at + chance.choice([0, 2, 99_999]) :]
        files |= {f"{number}.{suffix}": content for suffix, content in pair.items()}
    dataset = read_dataset(write(tmp_path, files))
    read, refused = {i.file[:-4] for i in dataset.images}, {f[:-4] for f in dataset.skipped_files}
    assert read and refused and not read & refused and len(read | refused) == 60
    for image in dataset.images:
        for x0, y0, x1, y1 in (item.box for item in image.objects):
            assert 0 <= x0 < x1 <= image.width and 0 <= y0 < y1 <= image.height


@pytest.mark.parametrize(
    ("name", "train", "scored", "classes"),
    [("bccd", 292, 72, 3), ("cards", 296, 67, 6), ("produce", 122, 15, 2), ("raccoon", 160, 40, 1)],
)
def test_real_sets(shared, name, train, scored, classes):
    root = shared / "datasets" / name
    dataset = read_dataset(root, keep_repeats=True)
    assert Counter(image.split for image in dataset.images) == {"train": train, "eval": scored}
    assert (len(dataset.classes), dataset.errors) == (classes, [])
    written = sum(path.read_text().count("<bndbox>") for path in root.rglob("*.xml"))
    left_out = sum("no area" in problem.message for problem in dataset.problems)
    assert sum(dataset.classes.values()) == written - left_out
    if name == "produce":
        assert len(read_dataset(root).images) <= len(dataset.images) - 4
    if name in ("cards", "raccoon"):
        assert file_problems(read_dataset(root)) == []
