"""Draws shapes on a transparent square whose sides run from 0 to 100."""

import colorsys
from random import Random

from PIL import Image, ImageDraw

Colour = tuple[int, int, int]
DARK, LIGHT, METAL = (32, 34, 42), (244, 243, 238), (186, 191, 200)


def random_colour(
    random: Random,
    saturation: tuple[float, float] = (0.25, 0.85),
    value: tuple[float, float] = (0.4, 0.95),
) -> Colour:
    hsv = random.random(), random.uniform(*saturation), random.uniform(*value)
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(*hsv))
    return red, green, blue


def mix(one: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(one, other, strict=True))
    return red, green, blue


def shade(colour: Colour) -> Colour:
    return mix(colour, DARK, 0.4)


class Pen:
    """Points are given as flat x, y, x, y... numbers."""

    def __init__(self, side: int) -> None:
        self.image = Image.new("RGBA", (side, side))
        self._draw = ImageDraw.Draw(self.image)
        self._unit = side / 100
        self._edge = max(1, round(self._unit * 0.8))

    def polygon(self, colour: Colour, *points: float) -> None:
        self._draw.polygon(self._scaled(points), colour)
        self.line(shade(colour), 0.8, *points, *points[:2])

    def box(self, colour: Colour, *corners: float, radius: float = 0) -> None:
        self._draw.rounded_rectangle(
            self._scaled(corners), round(radius * self._unit), colour, shade(colour), self._edge
        )

    def oval(self, colour: Colour, x: float, y: float, radius: float) -> None:
        corners = self._scaled((x - radius, y - radius, x + radius, y + radius))
        self._draw.ellipse(corners, colour, shade(colour), self._edge)

    def line(self, colour: Colour, width: float, *points: float) -> None:
        self._draw.line(self._scaled(points), colour, max(1, round(width * self._unit)), "curve")

    def arch(self, colour: Colour, width: float, *corners: float) -> None:
        self._draw.arc(self._scaled(corners), 180, 360, colour, round(width * self._unit))

    def _scaled(self, numbers: tuple[float, ...]) -> list[int]:
        return [round(number * self._unit) for number in numbers]
