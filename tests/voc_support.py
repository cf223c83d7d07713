"""Builds small VOC folders, and image files of every kind that show the same picture."""

import io
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageDraw

pillow_heif.register_heif_opener()

SIZE = (160, 96)
BOX = (16, 24, 80, 64)
Turn = Image.Transpose
AS_STORED = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}
"""What a camera does to the upright picture before it writes each EXIF orientation."""


def picture(size=SIZE, box=BOX, colour=(200, 30, 30)):
    """A red object, off centre, on white."""
    image = Image.new("RGB", size, "white")
    image.paste(colour, box)
    return image


def scene(seed, size=SIZE):
    """A picture unlike that of any other seed."""
    image, chance = Image.new("RGB", size, "grey"), random.Random(seed)
    for _ in range(40):
        centre = chance.randrange(size[0]), chance.randrange(size[1])
        ImageDraw.Draw(image).circle(centre, size[0] // 12, tuple(chance.randbytes(3)))
    return image


def encode(image, format="JPEG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
        options["exif"] = options["exif"].tobytes()
    file = io.BytesIO()
    image.save(file, format, **({"quality": 95} if format != "TIFF" else {}) | options)
    return file.getvalue()


def turned(format, orientation):
    return encode(picture().transpose(AS_STORED[orientation]), format, orientation)


def png_claiming(width, height):
    """A tiny file whose header states this size."""
    png = encode(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def _on_clear(mode):
    """Black where it is transparent, which shows if alpha is merely dropped."""
    image = Image.new("RGBA", SIZE)
    image.paste((200, 30, 30, 255), BOX)
    return image.convert(mode)


def _palette_on_clear():
    image = Image.new("P", SIZE, 0)
    image.putpalette([0, 0, 0, 200, 30, 30])
    image.paste(1, BOX)
    return image


def _deep_grey(dtype, factor):
    return Image.fromarray((np.asarray(picture().convert("L"), float) * factor).astype(dtype))


def _wrong_checksum():
    png = encode(picture(), "PNG")
    return png[:-16] + bytes(4) + png[-12:]


KEPT_KINDS = {
    "jpeg": lambda: encode(picture()),
    "jpeg-progressive": lambda: encode(picture(), progressive=True),
    "jpeg-upright-tag": lambda: encode(picture(), orientation=1),
    "jpeg-invalid-orientation": lambda: encode(picture(), orientation=9),
    "jpeg-broken-exif": lambda: encode(picture(), exif=b"Exif\0\0nonsense"),
    "jpeg-stale-xmp": lambda: encode(picture(), xmp=b'<x tiff:Orientation="6"/>'),
    "jpeg-motion-photo": lambda: encode(picture()) + b"ftypmp42" + bytes(200),
    "jpeg-mpo": lambda: encode(picture(), "MPO", save_all=True, append_images=[scene(0)]),
    "grey-jpeg": lambda: encode(picture().convert("L")),
    "png": lambda: encode(picture(), "PNG"),
    "png-opaque-rgba": lambda: encode(picture().convert("RGBA"), "PNG"),
    "png-palette": lambda: encode(picture().quantize(4), "PNG"),
    "png-palette-8-bit": lambda: encode(picture().quantize(4), "PNG", bits=8),
    "grey-png-palette": lambda: encode(picture().convert("L").quantize(2), "PNG"),
    "png-animated": lambda: encode(picture(), "PNG", save_all=True, append_images=[scene(0)]),
    "grey-png-16-bit": lambda: encode(_deep_grey(np.uint16, 257), "PNG"),
}
CONVERTED_KINDS = {
    "jpeg-cmyk": lambda: encode(picture().convert("CMYK")),
    "png-transparent": lambda: encode(_on_clear("RGBA"), "PNG"),
    "png-clear-palette": lambda: encode(_palette_on_clear(), "PNG", transparency=0),
    "png-colour-key": lambda: encode(_on_clear("RGB"), "PNG", transparency=(0, 0, 0)),
    "png-wrong-checksum": _wrong_checksum,
    "png-without-end": lambda: encode(picture(), "PNG")[:-12],
    "grey-png-transparent": lambda: encode(_on_clear("LA"), "PNG"),
    "gif-transparent": lambda: encode(_palette_on_clear(), "GIF", transparency=0),
    "webp-transparent": lambda: encode(_on_clear("RGBA"), "WEBP", lossless=True),
    "tiff-cmyk": lambda: encode(picture().convert("CMYK"), "TIFF"),
    "grey-tiff-16-bit": lambda: encode(_deep_grey(">u2", 257), "TIFF"),
    "grey-tiff-float": lambda: encode(_deep_grey(np.float32, 1 / 255), "TIFF"),
    "grey-pgm-16-bit": lambda: encode(_deep_grey(np.uint16, 257), "PPM"),
    **{
        format.lower(): lambda format=format: encode(picture(), format)
        for format in ("BMP", "WEBP", "TIFF", "HEIF", "AVIF", "JPEG2000", "PPM", "TGA")
    },
    **{f"jpeg-turned-{n}": lambda n=n: turned("JPEG", n) for n in AS_STORED},
    **{
        f"{format.lower()}-turned-{n}": lambda format=format, n=n: turned(format, n)
        for format in ("PNG", "WEBP", "TIFF", "HEIF", "AVIF")
        for n in (3, 6)
    },
}
IMAGE_KINDS = KEPT_KINDS | CONVERTED_KINDS


def shown_by(kind):
    """The picture that a viewer shows for a file of this kind."""
    return picture().convert("L").convert("RGB") if kind.startswith("grey") else picture()


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


def bndbox(box=BOX):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    return f"<bndbox>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in corners)}</bndbox>"


def tag(name="cup", box=BOX, extra=""):
    return f"<object><name>{name}</name>{extra}{bndbox(box)}</object>"


def crowd(count, name="cup", extra=""):
    """Boxes that all differ, since repeated ones count once."""
    corners = (divmod(n, 40) for n in range(count))
    return "".join(tag(name, (x, y, x + 50, y + 50), extra) for y, x in corners)


def xml(objects=None, size=SIZE):
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation>\n{stated}\n{tag() if objects is None else objects}\n</annotation>\n"


def write(root, files):
    """Writes {path: content}. A list of paths gets a plain XML or a picture of its own for each."""
    if not isinstance(files, dict):
        files = dict.fromkeys(files)
    for name, content in files.items():
        if content is None:
            content = xml() if name.lower().endswith(".xml") else encode(scene(ascii(name)))
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def labelled(*stems):
    """An image and its XML, side by side, for each stem."""
    return dict.fromkeys(f"{stem}.{suffix}" for stem in stems for suffix in ("jpg", "xml"))


def messages(dataset, file, severity):
    """All that is said about one file, as one text."""
    return " | ".join(
        p.message for p in dataset.problems if (p.file, p.severity) == (file, severity)
    )


def file_problems(dataset):
    return [problem for problem in dataset.problems if problem.file != "."]


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}
