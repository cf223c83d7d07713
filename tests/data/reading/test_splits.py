import pytest
from PIL import ImageEnhance, ImageOps
from voc_support import encode, file_problems, labelled, messages, scene, tag, write, xml

from shelfsight.data.reading import read_dataset, require_readable, require_trainable
from shelfsight.support.errors import InputError


def splits(dataset):
    """Such as "a b / c": the training images, then the eval images."""
    return " / ".join(
        " ".join(image.file[:-4] for image in dataset.images if image.split == split)
        for split in ("train", "eval")
    )


def lists(folder="ImageSets/Main", **by_name):
    return {f"{folder}/{name}.txt": text.replace(" ", "\n") for name, text in by_name.items()}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (lists(train="a", val="b", test="c"), "a b / c"),
        (lists(train="a b", val="c"), "a b / c"),
        (lists(trainval="a b", test="c"), "a b / c"),
        (lists(trainval="a b c", val="c"), "a b / c"),
        (lists(trainval="a b", train="a", val="b", test="c", cup_test="a"), "a b / c"),
        (lists(cup_train="a b", cup_val="c"), "a b / c"),
        (lists(Train="a b", Validation="c"), "a b / c"),
        (lists(default="a b", Test="c"), "a b / c"),
        (lists("imagesets", train="a b", valid="c"), "a b / c"),
        (lists(".", train="a b", val="c"), "a b / c"),
        (lists("splits", train="a b", val="c"), "a b / c"),
        (lists(train="b c", val="a") | lists("ImageSets/Segmentation", test="b"), "b c / a"),
    ],
)
def test_lists(tmp_path, files, expected):
    dataset = read_dataset(write(tmp_path, labelled(*"abc") | files))
    assert (splits(dataset), file_problems(dataset)) == (expected, [])


@pytest.mark.parametrize(
    "text",
    [
        "\r\n my b.1 \t\r\n\r\n",
        "my b.1\rmy b.1\r",
        "my b.1".encode("utf-8-sig"),
        "my b.1\r\n".encode("utf-16"),
        "my b.1.jpg",
        "MY B.1.XML",
        "my b.1 -1",
        '"my b.1"',
        "# held out\nmy b.1",
        "./JPEGImages/my b.1.jpg",
        r"C:\Users\me\photos\my b.1.jpg",
    ],
)
def test_forms_of_a_list(tmp_path, text):
    files = labelled("a", "my b.1") | {"train.txt": "images/a.jpg labels/a.xml", "val.txt": text}
    dataset = read_dataset(write(tmp_path, files))
    assert (splits(dataset), file_problems(dataset)) == ("a / my b.1", [])


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        ("train/a val/b test/c", "train/a val/b / test/c"),
        ("Train/a VALID/b", "Train/a / VALID/b"),
        ("set/train2017/a set/val2017/x/b", "set/train2017/a / set/val2017/x/b"),
        ("训练集/a 测试集/b", "训练集/a / 测试集/b"),
        ("a test/b", "a / test/b"),
        ("test/train/a test/val/b", "test/train/a / test/val/b"),
        ("pregnancy_test/a val/b", "pregnancy_test/a / val/b"),
    ],
)
def test_folders(tmp_path, stems, expected):
    dataset = read_dataset(write(tmp_path, labelled(*stems.split())))
    assert (splits(dataset), file_problems(dataset)) == (expected, [])


def test_each_year_has_its_own_lists_and_one_test_split_serves_all(tmp_path):
    files = labelled("2007/a", "2007/b", "2012/a", "2012/b")
    files |= lists("2007/ImageSets/Main", trainval="a", test="b")
    files |= lists("2012/ImageSets/Main", train="b", val="a")
    assert splits(read_dataset(write(tmp_path, files))) == "2007/a 2012/a 2012/b / 2007/b"


def test_a_list_tells_namesakes_apart_by_their_folders(tmp_path):
    write(tmp_path, labelled("x/a", "y/a") | lists(train="x/a", val="/old/images/y/a.jpg"))
    assert splits(read_dataset(tmp_path)) == "x/a / y/a"
    dataset = read_dataset(write(tmp_path, lists(val="a")))
    assert "several images" in messages(dataset, "ImageSets/Main/val.txt", "error")


def test_what_lists_leave_out_or_repeat_is_warned_of(tmp_path):
    files = labelled(*"abcd") | lists(train="a b gone", val="b c", test="")
    dataset = read_dataset(write(tmp_path, files))
    assert splits(dataset) == "a / b c"
    assert "both splits" in messages(dataset, "b.jpg", "warning")
    assert "in no split list" in messages(dataset, "d.jpg", "warning")
    assert "(gone)" in messages(dataset, "ImageSets/Main/train.txt", "warning")
    assert "no labelled image" in messages(dataset, "ImageSets/Main/test.txt", "warning")


def test_a_list_in_an_unknown_encoding_is_an_error(tmp_path):
    files = labelled("鞋") | {"ImageSets/Main/val.txt": "鞋子".encode("gbk")}
    assert read_dataset(write(tmp_path, files)).skipped_files == ["ImageSets/Main/val.txt"]


def test_images_beside_split_folders_are_left_out(tmp_path):
    dataset = read_dataset(write(tmp_path, labelled("train/a", "test/b", "c")))
    assert splits(dataset) == "train/a / test/b"
    assert "left out" in messages(dataset, "c.jpg", "warning")


def test_a_test_folder_without_labels_is_no_split(tmp_path):
    files = labelled("train/a", "val/b") | {"test/c.jpg": None}
    assert splits(read_dataset(write(tmp_path, files))) == "train/a / val/b"


def test_the_hash_scores_a_fifth_and_never_moves_an_image(tmp_path):
    write(tmp_path, labelled(*(f"train/{n}" for n in range(150))))
    before = {image.sha256: image.split for image in read_dataset(tmp_path).images}
    assert 15 <= list(before.values()).count("eval") <= 45

    copies = {f"copy{n}.jpg": (tmp_path / f"train/{n}.jpg").read_bytes() for n in range(30)}
    dataset = read_dataset(write(tmp_path, labelled("new", *(c[:-4] for c in copies)) | copies))
    assert (len(dataset.images), file_problems(dataset)) == (181, [])
    assert all(before.get(image.sha256, image.split) == image.split for image in dataset.images)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image: image, "as a duplicate"),
        (lambda image: image.resize((320, 192)), "near-duplicate"),
        (lambda image: ImageEnhance.Brightness(image).enhance(0.7), "near-duplicate"),
        (lambda image: image.crop((5, 3, 155, 93)), "near-duplicate"),
        (ImageOps.mirror, "near-duplicate"),
    ],
)
def test_a_training_photo_that_repeats_an_eval_photo_leaves_training(tmp_path, change, cause):
    files = labelled("train/a", "train/b", "test/c", "test/d")
    files |= {"train/b.jpg": encode(scene(1)), "test/d.jpg": encode(change(scene(1)))}
    dataset = read_dataset(write(tmp_path, files | {"test/d.xml": xml(size=None)}))
    assert splits(dataset) == "train/a / test/c test/d"
    [problem] = file_problems(dataset)
    assert problem.file == "train/b.jpg"
    assert cause in problem.message and "test/d.jpg" in problem.message


def test_a_fixed_camera_keeps_its_training_photos_but_for_exact_copies(tmp_path):
    names = ["train/a", "train/b", "train/copy", "test/c"]
    lit = [ImageEnhance.Brightness(scene(1)).enhance(light) for light in (0.7, 0.8, 1, 1)]
    files = {f"{name}.jpg": encode(image) for name, image in zip(names, lit, strict=True)}
    dataset = read_dataset(write(tmp_path, labelled(*names) | files))
    assert splits(dataset) == "train/a train/b / test/c"
    assert "mostly look like eval images" in messages(dataset, ".", "warning")
    assert not any(image.fingerprint for image in dataset.images)


def test_classes_on_one_side_and_a_small_eval_split_are_warned_of(tmp_path):
    files = labelled("train/a", "val/b")
    files |= {"train/a.xml": xml(tag() + tag("bag")), "val/b.xml": xml(tag() + tag("hat"))}
    dataset = read_dataset(write(tmp_path, files))
    said = [problem.message for problem in dataset.problems]
    assert len(said) == 3
    assert "no eval box" in said[0] and "(bag)" in said[0]
    assert "no training box" in said[1] and "(hat)" in said[1]
    assert "too small" in said[2]
    require_trainable(dataset, skip_invalid=False)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no usable image"),
        (labelled("a"), "content hash put all on one side"),
        (labelled("test/a"), "empty train split"),
        (labelled("a") | lists(train="a", val="typo"), "empty eval split"),
        (labelled("train/a", "val/b") | {"train/a.xml": xml(""), "val/b.xml": xml("")}, "no box"),
        (labelled("train/a", "val/b") | {"train/a.xml": xml("")}, "no box in the train split"),
        (
            labelled("train/a", "val/b")
            | {"val/b.xml": xml(tag(extra="<difficult>1</difficult>"))},
            "only difficult",
        ),
    ],
)
def test_what_cannot_train_is_a_warning_until_a_run(tmp_path, files, cause):
    dataset = read_dataset(write(tmp_path, files))
    assert dataset.errors == []
    assert cause in messages(dataset, ".", "warning")
    with pytest.raises(InputError, match=cause):
        require_trainable(dataset, skip_invalid=True)
    if files:
        require_readable(dataset, skip_invalid=False)
