"""One drawing for each class. All take the same random colours, so only shape tells them apart."""

import math
from collections.abc import Callable
from random import Random

from shelfsight.data.sample.pen import DARK, LIGHT, METAL, Colour, Pen, mix, random_colour, shade

# fmt: off


def _mirrored(*points: float) -> list[float]:
    """The left half of an outline, followed by its right half."""
    pairs = list(zip(points[::2], points[1::2], strict=True))
    return [*points, *(number for x, y in reversed(pairs) for number in (100 - x, y))]


def clothes(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    sleeve = (12, 20, 2, 74, 14, 76, 24, 38) if random.random() < 0.4 else (2, 30, 14, 45, 25, 37)
    pen.polygon(main, *_mirrored(46, 16, 41, 13, 38, 7, 22, 13, *sleeve, 24, 93))
    pen.line(accent, 3, *_mirrored(38, 8, 41, 14, 46, 17))
    pattern = random.randrange(3)
    if pattern == 0:
        for y in range(42, 90, 12):
            pen.line(accent, 4.5, 26, y, 74, y)
    elif pattern == 1:
        pen.oval(accent, 50, 47, 12)
    else:
        pen.line(shade(main), 1, 50, 18, 50, 92)
        pen.box(accent, 57, 33, 69, 45, radius=2)
        for y in range(27, 90, 14):
            pen.oval(LIGHT, 50, y, 2)


def pants(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    flare = random.uniform(14, 24)
    pen.polygon(main, *_mirrored(28, 3, 24, 28, flare, 96, flare + 21, 96, 49, 38))
    pen.box(accent, 28, 3, 72, 11)
    pen.oval(METAL, 50, 7, 2.5)
    pen.line(shade(main), 1.2, 50, 11, 50, 30, 55, 26, 55, 11)
    for side in (lambda x: x, lambda x: 100 - x):
        pen.line(shade(main), 1.2, side(39), 11, side(36), 20, side(26), 24)
        pen.line(mix(main, LIGHT, 0.45), 5, side(flare + 1), 93, side(flare + 21), 93)


def shoes(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    top = random.uniform(16, 31)
    pen.polygon(main, 4, 68, 3, 50, 7, top, 16, top + 5, 28, top + 5, 38, top - 4, 45, top + 3,
                66, 48, 86, 53, 95, 59, 97, 68)
    pen.polygon(accent, 76, 51, 86, 53, 95, 59, 97, 68, 72, 68)
    pen.polygon(accent, 4, 68, 3, 50, 14, 54, 20, 68)
    pen.line(accent, 3, 26, 63, 36, 50)
    pen.line(accent, 3, 35, 63, 44, 52)
    for lace in range(4):
        x, y = 45 + lace * 6, top + 4 + lace * (44 - top) / 3.6
        pen.line(LIGHT, 2, x + 1, y - 1, x - 5, y + 6)
    pen.box(random.choice([LIGHT, LIGHT, DARK]), 2, 66, 98, 78, radius=5)


def watch(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    pen.box(main, 37, 2, 63, 98, radius=6)
    for hole in (81, 87, 93):
        pen.oval(shade(main), 50, hole, 1.5)
    pen.box(METAL, 35, 5, 65, 11, radius=2)
    pen.box(METAL, 72, 45, 81, 55, radius=2)
    pen.oval(random.choice([METAL, accent]), 50, 50, 26)
    face, marks = random.sample([LIGHT, DARK], 2)
    pen.oval(face, 50, 50, 21)
    rays = [(hour * math.pi / 6, 16, 19) for hour in range(12)]
    rays += [(random.uniform(0, math.tau), 0, length) for length in (10, 15)]
    for angle, start, end in rays:
        x, y = math.cos(angle), math.sin(angle)
        pen.line(marks, 1.8, 50 + x * start, 50 + y * start, 50 + x * end, 50 + y * end)


def phone(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    pen.box(main, 24, 2, 76, 98, radius=9)
    pen.box(DARK, 26.5, 4.5, 73.5, 95.5, radius=7)
    pen.box(accent, 29, 11, 71, 88, radius=2)
    pen.line(METAL, 1.6, 44, 8, 56, 8)
    pen.line(METAL, 1.6, 42, 92, 58, 92)
    for y in (*range(16, 16 + 13 * random.randint(2, 4), 13), 76):
        for x in (33, 45.5, 58):
            pen.box(random_colour(random, value=(0.85, 1)), x, y, x + 9, y + 9, radius=2)


def audio(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    cup = random.uniform(48, 56)
    pen.arch(shade(main), 10, 9, 5, 91, 113)
    pen.arch(main, 7, 10, 6, 90, 112)
    pen.box(main, 3, cup + 5, 22, 89, radius=8)
    pen.box(main, 78, cup + 5, 97, 89, radius=8)
    pen.box(accent, 17, cup, 33, 94, radius=7)
    pen.box(accent, 67, cup, 83, 94, radius=7)


def computer(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    pen.box(main, 12, 14, 88, 66, radius=3)
    pen.box(DARK, 14.5, 16.5, 85.5, 63.5, radius=2)
    pen.box(accent, 17, 19, 83, 61)
    x, y = random.uniform(20, 44), random.uniform(22, 32)
    pen.box(LIGHT, x, y, x + 35, y + 25, radius=1)
    for row in (7, 13, 19):
        pen.line(METAL, 2, x + 4, y + row, x + random.uniform(16, 31), y + row)
    pen.polygon(main, *_mirrored(12, 66, 2, 85, 3, 88))
    for row in range(3):
        left, y = 17 - row * 2, 69.5 + row * 4
        step = (100 - 2 * left) / 11
        for key in range(11):
            pen.line(DARK, 2.6, left + key * step + 0.7, y, left + (key + 1) * step - 0.7, y)
    pen.box(mix(main, LIGHT, 0.5), 41, 81, 59, 86, radius=1)


def books(pen: Pen, random: Random, main: Colour, accent: Colour) -> None:
    if random.random() < 0.5:
        pen.polygon(main, *_mirrored(2, 24, 2, 84, 44, 84, 47, 87))
        pen.polygon(LIGHT, *_mirrored(50, 24, 40, 18, 24, 17, 7, 19, 7, 79, 24, 77, 40, 78, 50, 83))
        pen.line(METAL, 1.5, 50, 24, 50, 82)
        for y in range(29, 74, 8):
            pen.line(shade(METAL), 1.8, 13, y, 43, y)
            pen.line(shade(METAL), 1.8, 57, y, random.uniform(74, 87), y)
        pen.line(accent, 3.5, 53, 22, 54, 92)
        return
    for index, cover in enumerate([main, accent, random_colour(random), random_colour(random)]):
        left, top = random.uniform(2, 16), 69 - index * 19
        pen.box(cover, left, top, left + 82, top + 19, radius=3)
        if index % 2:
            pen.box(LIGHT, left + 6, top + 4, left + 82, top + 15)
            pen.line(METAL, 0.8, left + 10, top + 9.5, left + 80, top + 9.5)
        else:
            pen.box(LIGHT, left + 26, top + 6, left + 56, top + 13, radius=1)
            for x in (left + 10, left + 72):
                pen.line(LIGHT, 2, x, top + 1, x, top + 18)


# fmt: on

PRODUCTS: dict[str, Callable[[Pen, Random, Colour, Colour], None]] = {
    draw.__name__: draw for draw in (clothes, pants, shoes, watch, phone, audio, computer, books)
}
