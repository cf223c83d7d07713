import io

import pytest
from PIL import Image
from serving_support import blank_png

from shelfsight.serving.server.image_cost import image_cost
from shelfsight.serving.server.refusal import Refusal


def jpeg(size, **options):
    Image.new("RGB", size).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        blank_png(300, 200),
        jpeg((300, 200)),
        jpeg((300, 200), progressive=True),
        jpeg((300, 200), exif=b"Exif\0\0" + jpeg((16, 16))),
    ],
    ids=["png", "jpeg", "progressive", "thumbnail"],
)
def test_the_pixels_are_those_of_the_picture(content):
    assert image_cost(content, 320).pixels == 60_000


def test_a_size_that_is_hidden_counts_as_the_largest():
    content = jpeg((8, 8))
    behind_comments = content[:2] + b"\xff\xfe\0\2" * 5000 + content[2:]
    assert image_cost(behind_comments, 320).pixels == 100_000_000


def test_too_many_pixels_are_refused():
    with pytest.raises(Refusal, match="more than 100,000,000 pixels"):
        image_cost(blank_png(10_001, 1)[:20] + (10_000).to_bytes(4, "big"), 320)
