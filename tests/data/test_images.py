import io

import pytest
from PIL import Image
from voc_support import (
    IMAGE_KINDS,
    KEPT_KINDS,
    SIZE,
    difference,
    encode,
    picture,
    png_claiming,
    scene,
    shown_by,
)

from shelfsight.data.images import (
    ImageError,
    ImageTooLarge,
    open_preview,
    open_upright,
    pixel_count,
    to_model_input,
)

READERS = [open_upright, to_model_input, lambda content: open_preview(content, 32)]


@pytest.mark.parametrize("kind", IMAGE_KINDS)
def test_each_kind_is_the_picture_that_a_viewer_shows(kind):
    content = IMAGE_KINDS[kind]()
    assert difference(open_upright(content), shown_by(kind)) < 2

    preview = open_preview(content, 40)
    assert (preview.width, preview.height) == SIZE
    assert preview.orientation == (int(kind[-1]) if "turned" in kind else 1)
    assert difference(preview.image, shown_by(kind).resize((40, 24))) < 4

    encoded = to_model_input(content)
    assert (encoded.width, encoded.height) == SIZE
    assert (encoded.content == content) == (kind in KEPT_KINDS)
    if kind not in KEPT_KINDS:
        plain = Image.open(io.BytesIO(encoded.content))
        assert (plain.format.lower(), plain.mode) == (encoded.format, "RGB")
        assert not plain.getexif()
        assert difference(plain, shown_by(kind)) < 2


def test_half_transparent_pixels_are_mixed_with_white():
    content = encode(Image.new("RGBA", (4, 4), (0, 0, 200, 128)), "PNG")
    assert open_upright(content).getpixel((0, 0)) == (127, 127, 227)


def test_a_large_sideways_photo_stays_a_jpeg():
    encoded = to_model_input(encode(picture((1000, 1200)), orientation=6))
    assert (encoded.format, encoded.width, encoded.height) == ("jpeg", 1200, 1000)
    assert not Image.open(io.BytesIO(encoded.content)).getexif()


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "HEIF", "AVIF"])
def test_a_file_cut_short_is_refused(read, format):
    content = encode(scene(1), format)
    with pytest.raises(ImageError, match="damaged"):
        read(content[: len(content) * 4 // 5])


@pytest.mark.parametrize("read", READERS)
def test_a_jpeg_whose_end_was_never_copied_is_refused(read):
    content = encode(scene(1), comment=b"a thumbnail's end: \xff\xd9")
    with pytest.raises(ImageError, match="damaged"):
        read(content[:3000] + bytes(len(content) * 4))


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    "content", [b"", b"<html>404</html>", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"]
)
def test_other_files_are_refused(read, content):
    with pytest.raises(ImageError, match="empty|not an image"):
        read(content)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("size", [(10_001, 10_000), (60_000, 60_000)])
def test_too_many_pixels_are_refused_from_the_header(read, size):
    with pytest.raises(ImageTooLarge, match="100 megapixels"):
        read(png_claiming(*size))


@pytest.mark.parametrize("read", READERS)
def test_a_thread_of_pixels_is_refused_from_the_header(read):
    with pytest.raises(ImageTooLarge, match="side of more than 1,000,000"):
        read(png_claiming(1, 100_000_000))


def test_jpeg_2000_has_a_lower_limit():
    content = encode(picture(), "JPEG2000", no_jp2=True)
    claiming = content[:8] + (8_001).to_bytes(4, "big") * 2 + content[16:]
    with pytest.raises(ImageTooLarge, match="64 megapixels.*8001x8001"):
        open_upright(claiming)


def test_pixels_are_counted_undecoded_and_an_icon_may_hold_any_number():
    assert pixel_count(io.BytesIO(png_claiming(3000, 2000))) == 6_000_000
    assert pixel_count(io.BytesIO(encode(picture(), "HEIF"))) == SIZE[0] * SIZE[1]
    assert pixel_count(io.BytesIO(encode(picture(), "ICO"))) == 100_000_000


def test_our_limit_holds_when_a_program_has_lifted_pillows(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    with pytest.raises(ImageTooLarge, match="100 megapixels"):
        open_upright(png_claiming(60_000, 60_000))


def test_exactly_100_megapixels_are_read():
    preview = open_preview(encode(Image.new("L", (10_000, 10_000)), quality=1), 32)
    assert (preview.width, preview.height) == (10_000, 10_000)
