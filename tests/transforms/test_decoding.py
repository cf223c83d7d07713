import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from shelfsight.serving.runtime.photo import Photo
from shelfsight.transforms.decoding import decode_and_resize

SIZE = 32
decode = tf.function(
    lambda content: decode_and_resize(content, SIZE, "bilinear"),
    input_signature=[tf.TensorSpec([], tf.string)],
)


def picture(width=120, height=80):
    """Smooth, and unlike itself under any turn or mirror."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return Image.fromarray((np.dstack([x, y, x * y]) * 255).astype(np.uint8))


def encoded(image, kind, **settings):
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def assert_as_pillow_shows_it(content, tolerance=2.5):
    rgba = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")
    expected = np.asarray(on_white.resize((SIZE, SIZE), Image.Resampling.BILINEAR), float)
    assert np.abs(decode(content).numpy() - expected).mean() < tolerance


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("endian", ["<", ">"])
@pytest.mark.parametrize("orientation", range(10))
def test_follows_exif_orientation(kind, endian, orientation):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x010F: "A camera's maker", 0x0112: orientation, 0x0131: "Its software"})
    assert_as_pillow_shows_it(encoded(picture(), kind, exif=exif))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("shape", [(45, 61), (301, 199), (17, 23), (3, 900)])
def test_a_program_without_tensorflow_gets_the_same_pixels(kind, orientation, shape):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    content = encoded(Image.fromarray(noise), kind, exif=exif)
    photo = Photo(content)
    differences = np.abs(
        photo.resized(lambda *_: (SIZE, SIZE)) - decode(content).numpy().astype(int)
    )
    assert differences.max() <= 1 and differences.mean() < 0.02
    assert photo.size == ImageOps.exif_transpose(Image.open(io.BytesIO(content))).size


def test_finds_exif_behind_other_segments_and_fill_bytes():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded(picture(), "JPEG", exif=exif)
    xmp = b"\xff\xe1" + struct.pack(">H", 60_002) + b"http" + b"\xff\xda" * 29_998
    assert_as_pillow_shows_it(content[:2] + xmp + b"\xff\xff" + content[2:])


@pytest.mark.parametrize("exif", [b"", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff"])
def test_damaged_exif_counts_as_upright(exif):
    damaged = encoded(picture(), "JPEG", exif=b"Exif\0\0" + exif)
    assert np.array_equal(decode(damaged), decode(encoded(picture(), "JPEG")))


@pytest.mark.parametrize(
    "mode, kind, settings",
    [
        ("L", "JPEG", {}),
        ("CMYK", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("1", "PNG", {}),
        ("L", "PNG", {}),
        ("P", "PNG", {}),
        ("P", "PNG", {"bits": 4}),
        ("P", "PNG", {"bits": 4, "transparency": 0}),
        ("RGBA", "PNG", {}),
    ],
)
def test_colour_modes(mode, kind, settings):
    assert_as_pillow_shows_it(encoded(picture().convert(mode), kind, **settings))


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_alpha_lies_on_white(mode):
    image = picture().convert(mode)
    image.putalpha(picture().getchannel("R"))
    assert_as_pillow_shows_it(encoded(image, "PNG"), tolerance=0.6)


@pytest.mark.parametrize("mode, colour", [("P", 0), ("L", 0), ("RGB", (0, 0, 0))])
def test_a_transparent_colour_is_white(mode, colour):
    content = encoded(Image.new(mode, (40, 40), colour), "PNG", transparency=colour)
    assert decode(content).numpy().min() == 255


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("side", [70, 150, 999])
def test_fine_stripes_turn_grey_and_do_not_alias(kind, side):
    stripes = np.tile(np.arange(side) % 2 * 255, (side, 1)).astype(np.uint8)
    inner = decode(encoded(Image.fromarray(stripes), kind)).numpy()[:, 1:-1]
    assert np.abs(inner - 127.5).max() < 12


@pytest.mark.parametrize("size", [(1, 1), (65, 64), (1001, 130), (1500, 1100)])
def test_any_size(size):
    assert_as_pillow_shows_it(encoded(picture(*size), "JPEG", quality=95))


def test_refuses_too_many_pixels_by_the_header():
    png = bytearray(encoded(picture(), "PNG"))
    png[16:24] = struct.pack(">II", 10_001, 10_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    jpeg = bytearray(encoded(picture(), "JPEG"))
    frame = jpeg.index(b"\xff\xc0")
    jpeg[frame + 5 : frame + 9] = struct.pack(">HH", 10_001, 10_000)
    for content in (png, jpeg):
        with pytest.raises(tf.errors.InvalidArgumentError, match="more than 100,000,000 pixels"):
            decode(bytes(content))


@pytest.mark.parametrize(
    "content",
    [b"", b"text", b"\x89PNG", b"\xff\xd8\xff", encoded(picture(), "GIF")]
    + [encoded(picture(), kind)[:-300] for kind in ("JPEG", "PNG")],
    ids=["empty", "text", "png-magic", "jpeg-magic", "gif", "cut-jpeg", "cut-png"],
)
def test_refuses_what_is_no_whole_jpeg_or_png(content):
    with pytest.raises(tf.errors.InvalidArgumentError):
        decode(content)


DECODE_A_STRIP = """
import io, pathlib, re, sys
from PIL import Image
from shelfsight.transforms.decoding import decode_and_resize
width, height = map(int, sys.argv[1:])
strip, file = Image.new("RGB", (width, height), "red"), io.BytesIO()
strip.paste("blue", (width // 2, 0, width, height))
strip.save(file, "PNG", compress_level=1)
del strip
pixels = decode_and_resize(file.getvalue(), 1024, "bilinear").numpy()
print(pixels[-1, 0].tolist(), pixels[0, -1].tolist())
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("size", [("900000", "1"), ("50000", "500")])
def test_a_flat_strip_keeps_its_sides_and_takes_no_gigabytes(size):
    printed = subprocess.check_output([sys.executable, "-c", DECODE_A_STRIP, *size], text=True)
    corners, peak_kilobytes = printed.splitlines()
    assert corners == "[255, 0, 0] [0, 0, 255]"
    assert int(peak_kilobytes) < 1_500_000
