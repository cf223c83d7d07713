import base64
import io

import numpy as np
import pytest
from PIL import Image

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.data.drawing import class_colour, data_uri, draw_boxes
from shelfsight.support.fonts import split_by_font, text_mask


def test_the_outline_lies_on_the_box_of_a_copy():
    image = Image.new("RGB", (200, 120))
    drawn = draw_boxes(image, [LabelledObject("cup", (20, 40, 110, 90))])
    assert image.getbbox() is None
    assert drawn.crop((0, 40, 200, 120)).getbbox() == (20, 0, 110, 50)
    assert drawn.getpixel((109, 89)) == class_colour("cup")
    assert drawn.getpixel((60, 60)) == (0, 0, 0)


def test_a_label_in_the_corner_stays_whole():
    def ink(box):
        drawn = draw_boxes(Image.new("RGB", (300, 200), "grey"), [Detection("watch", 0.5, box)])
        return (np.asarray(drawn).max(axis=2) < 100).sum()

    assert ink((299, 0, 300, 1)) == ink((100, 100, 101, 101)) > 30


@pytest.mark.parametrize(
    "letters",
    ["鞋子", "錶鐘", "くつ", "신발", "жя", "πλ", "ầữ", "حذ", "נע", "जत", "รอ", "ጫማ", "👟👕"],
)
def test_each_script_has_glyphs_of_its_own(letters):
    """Two empty squares would look the same."""
    assert "".join(part for part, _ in split_by_font(letters)) == letters
    first, second = (text_mask((letter,), 24) for letter in letters)
    assert first.getbbox() and second.getbbox()
    assert first.tobytes() != second.tobytes()


def test_what_no_font_has_is_spelled_out():
    assert [part for part, _ in split_by_font("a\U00013000\x1b")] == ["a[U+13000]\\x1b"]


def test_a_data_uri_holds_the_picture():
    header, encoded = data_uri(Image.new("RGBA", (9, 7), "white")).split(",")
    image = Image.open(io.BytesIO(base64.b64decode(encoded)))
    assert (header, image.format, image.size) == ("data:image/jpeg;base64", "JPEG", (9, 7))


def test_each_of_200_boxes_has_a_label_inside_it_and_its_product_stays_visible():
    corners = [(150 * x, 200 * y) for x in range(20) for y in range(10)]
    found = [
        Detection("Sparkling water, 1 litre", 0.9, (x, y, x + 140, y + 190)) for x, y in corners
    ]
    drawn = np.asarray(draw_boxes(Image.new("RGB", (3000, 2000), "grey"), found))
    for x, y in corners:
        assert (np.ptp(drawn[y + 6 : y + 28, x + 6 : x + 100], axis=(0, 1)) > 50).any()
        assert (drawn[y + 50 : y + 180, x + 6 : x + 134] == 128).all()
        assert (drawn[y : y + 190, x + 141 : x + 149] == 128).all()
