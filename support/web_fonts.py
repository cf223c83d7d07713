"""Puts the glyphs that a self-contained page needs into it, for readers without such a font."""

import base64
import io
from collections import defaultdict

from shelfsight.support.fonts import Face, faces, split_by_font

FAMILY = "Shelfsight Fallback"


def font_face_rules(text: str) -> str:
    """CSS that gives the font family `FAMILY` this text's characters beyond Latin, Greek and
    Cyrillic. It is empty if there are none.
    """
    needed = defaultdict(set)
    for character in {character for character in text if not character.isascii()}:
        [(_, face)] = split_by_font(character)
        if face != faces()[0]:
            needed[face].add(ord(character))
    return "".join(_rule(face, sorted(needed[face])) for face in sorted(needed))


def _rule(face: Face, characters: list[int]) -> str:
    from fontTools import subset, ttLib  # Slow to import, and most pages need none.

    subsetter, file = subset.Subsetter(), io.BytesIO()
    subsetter.populate(unicodes=characters)
    with ttLib.TTFont(face[0], fontNumber=face[1], lazy=True, recalcTimestamp=False) as font:
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(file)
    return (
        f'@font-face {{ font-family: "{FAMILY}"; '
        f"unicode-range: {', '.join(f'U+{number:X}' for number in characters)}; "
        f"src: url(data:font/woff;base64,{base64.b64encode(file.getvalue()).decode()}); }}\n"
    )
