"""Text in any script. Pillow draws with one font at a time, so each character picks its own."""

from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from shelfsight.support.terminal import printable

_SIMPLIFIED_CHINESE = 2  # Each face of the collection covers Chinese, Japanese and Korean.
_NO_SUCH_CHARACTER = "\U0010ffff"
_JOINERS = "\u200c\u200d\ufe0f"

Face = tuple[str, int]
"""A font file, and an index within it."""


@cache
def faces() -> list[Face]:
    """The Noto fonts of two pip packages, so that a label looks the same on every machine."""
    noto = Path(str(files("manimgx_fonts")))
    cjk = (str(files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"), _SIMPLIFIED_CHINESE)
    others = [(str(path), 0) for path in sorted(noto.glob("*.ttf"))]
    return list(dict.fromkeys([(str(noto / "NotoSans[wght].ttf"), 0), cjk, *others]))


@lru_cache(maxsize=128)
def text_mask(texts: tuple[str, ...], size: int) -> Image.Image:
    """Texts side by side, each in its own writing direction, white on black with a margin."""
    runs = [(part, _font(face, size)) for text in texts for part, face in split_by_font(text)]
    margin = size // 3
    width = round(sum(font.getlength(part) for part, font in runs))
    mask = Image.new("L", (width + 2 * margin, round(size * 1.45)))
    draw, left = ImageDraw.Draw(mask), float(margin)
    for part, font in runs:
        draw.text((left, size * 1.08), part, fill=255, font=font, anchor="ls")
        left += font.getlength(part)
    return mask


def split_by_font(text: str) -> list[tuple[str, Face]]:
    """Runs of text and their fonts. A character that no font has is spelled as its number."""
    runs: list[tuple[str, Face]] = []
    for character in text:
        shown = character if character in _JOINERS else printable(character.replace("\n", " "))
        preferred = [runs[-1][1], *faces()] if runs and not shown.isalnum() else faces()
        face = next((face for face in preferred if _has(face, shown[0])), None)
        if face is None:
            shown, face = f"[U+{ord(character):04X}]", faces()[0]
        if runs and runs[-1][1] == face:
            shown = runs.pop()[0] + shown
        runs.append((shown, face))
    return runs


@lru_cache(maxsize=8192)
def _has(face: Face, character: str) -> bool:
    font = _font(face, 24, ImageFont.Layout.BASIC)
    glyph, empty_square = font.getmask(character), font.getmask(_NO_SUCH_CHARACTER)
    return character in _JOINERS or bytes(glyph) != bytes(empty_square)


@lru_cache(maxsize=128)
def _font(face: Face, size: int, layout: ImageFont.Layout | None = None) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(face[0], size, index=face[1], layout_engine=layout)
