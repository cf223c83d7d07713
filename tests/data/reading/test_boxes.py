import pytest
from PIL import ImageChops
from voc_support import AS_STORED, BOX, SIZE, messages, picture, tag, turned, write, xml

from shelfsight.data.reading import read_dataset


def read(folder, labels, image=None):
    dataset = read_dataset(write(folder, {"a.xml": labels, "a.jpg": image}))
    boxes = [item.box for image in dataset.images for item in image.objects]
    return boxes, messages(dataset, "a.xml", "warning"), messages(dataset, "a.xml", "error")


def labels_as_stored(orientation, scale=1, with_size=True):
    """What a tool that ignores orientation writes: the box is found in the stored pixels."""
    stored = picture().transpose(AS_STORED[orientation])
    box = [corner * scale for corner in ImageChops.invert(stored).getbbox()]
    return xml(tag(box=box), [side * scale for side in stored.size] if with_size else None)


@pytest.mark.parametrize("orientation", AS_STORED)
@pytest.mark.parametrize("size", [SIZE, None])
def test_a_turned_photo_labelled_upright(tmp_path, orientation, size):
    assert read(tmp_path, xml(size=size), turned("JPEG", orientation)) == ([BOX], "", "")


@pytest.mark.parametrize(
    ("format", "orientation", "scale"),
    [("JPEG", n, 1) for n in (5, 6, 7, 8)]
    + [("JPEG", 6, 2), ("PNG", 8, 1), ("TIFF", 6, 1), ("HEIF", 6, 1)],
)
def test_a_turned_photo_labelled_as_stored(tmp_path, format, orientation, scale):
    labels = labels_as_stored(orientation, scale)
    boxes, warning, _ = read(tmp_path, labels, turned(format, orientation))
    assert boxes == [BOX]
    assert "turned upright" in warning


def test_without_a_size_boxes_that_only_fit_as_stored_are_turned(tmp_path):
    assert read(tmp_path, labels_as_stored(6, with_size=False), turned("JPEG", 6))[0] == [BOX]


def test_a_size_and_boxes_that_disagree_on_the_turn_are_an_error(tmp_path):
    labels = xml(tag(box=(100, 10, 150, 60)), SIZE[::-1])
    assert "only fit it upright" in read(tmp_path, labels, turned("JPEG", 6))[2]


def test_an_upside_down_photo_was_labelled_as_the_other_turned_ones_were(tmp_path):
    write(tmp_path, {"b.xml": labels_as_stored(6), "b.jpg": turned("JPEG", 6)})
    assert read(tmp_path, labels_as_stored(3), turned("JPEG", 3))[0] == [BOX, BOX]
    write(tmp_path, {"c.xml": xml(), "c.jpg": turned("JPEG", 8)})
    assert "look at its boxes" in read(tmp_path, xml(), turned("JPEG", 3))[1]


@pytest.mark.parametrize(
    ("size", "box"), [((320, 192), (32, 48, 160, 128)), ((53, 32), (5.3, 8, 26.5, 64 / 3))]
)
def test_boxes_of_a_scaled_copy_are_scaled(tmp_path, size, box):
    [found], warning, _ = read(tmp_path, xml(tag(box=box), size))
    assert found == pytest.approx(BOX)
    assert "scaled" in warning


@pytest.mark.parametrize("size", [(300, 300), (96, 160), (160, 100), (1e300, 90)])
def test_the_size_of_another_picture_is_an_error(tmp_path, size):
    boxes, _, error = read(tmp_path, xml(size=size))
    assert boxes == []
    assert "another picture" in error


@pytest.mark.parametrize(
    ("box", "expected", "cause"),
    [
        ((80, 24, 16, 64), [BOX], "swapped"),
        ((16, 64, 80, 24), [BOX], "swapped"),
        ((-5, -1, 1e30, 97), [(0, 0, 160, 96)], "clipped"),
        ((50, 10, 50, 60), [], "left out"),
        ((50, 10, 50.0000001, 60), [], "left out"),
        ((170, 10, 190, 60), [], "left out"),
        ((-30, -30, -1, -1), [], "left out"),
    ],
)
def test_a_changed_box_is_warned_of(tmp_path, box, expected, cause):
    boxes, warning, error = read(tmp_path, xml(tag(box=box)))
    assert (boxes, error) == (expected, "")
    assert cause in warning


@pytest.mark.parametrize("box", [(0, 0, 160, 96), (0, 0, 1, 1), (0.5, 1.25, 7.5, 9.75)])
def test_other_boxes_keep_their_numbers(tmp_path, box):
    assert read(tmp_path, xml(tag(box=box))) == ([box], "", "")


def test_a_size_that_one_file_shows_to_be_stale_is_stale_in_the_others_too(tmp_path):
    write(tmp_path, {"b.xml": xml(tag(box=(90, 9, 150, 90)), (80, 48)), "b.jpg": None})
    boxes, warning, _ = read(tmp_path, xml(tag(box=(4, 4, 40, 40)), (80, 48)))
    assert boxes == [(4, 4, 40, 40), (90, 9, 150, 90)]
    assert "size that is ignored" in warning


def test_one_pixel_past_the_edge_is_clipped_in_silence(tmp_path):
    assert read(tmp_path, xml(tag(box=(-1, 0, 161, 97)))) == ([(0, 0, 160, 96)], "", "")


@pytest.mark.parametrize(
    "shape",
    [
        "<robndbox><cx>48</cx><cy>44</cy><w>40</w><h>64</h><angle>1.5707963</angle></robndbox>",
        "<polygon><pt><x>16</x><y>30</y></pt><pt><x>80</x><y>24</y></pt>"
        "<pt><x>50</x><y>64</y></pt></polygon>",
    ],
)
def test_other_shapes_become_boxes_and_deleted_ones_none(tmp_path, shape):
    gone = tag(box=(1, 1, 9, 9), extra="<deleted>1</deleted>")
    [box], _, _ = read(tmp_path, xml(f"<object><name>cup</name>{shape}</object>{gone}"))
    assert box == pytest.approx(BOX, abs=1e-3)
