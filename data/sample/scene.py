"""One scene: a background, and products that are turned, scaled and partly overlap."""

from random import Random

from PIL import Image, ImageDraw, ImageFilter, ImageOps

from shelfsight.data.annotation import Box, LabelledObject
from shelfsight.data.sample.pen import DARK, LIGHT, Pen, mix, random_colour
from shelfsight.data.sample.products import PRODUCTS

WIDTH, HEIGHT = 512, 384
_MOST_OVERLAP = 0.25  # Of the smaller box.
_SHADOW = 12


def draw_scene(random: Random, first: str) -> tuple[Image.Image, list[LabelledObject]]:
    """A scene that holds the class `first`, and up to four other products."""
    scene = _background(random)
    objects: list[LabelledObject] = []
    for name in [first, *random.choices(list(PRODUCTS), k=random.randint(2, 4))]:
        product = _product(random, name)
        if box := _find_room(random, product.size, objects):
            _paste_with_shadow(scene, product, int(box[0]), int(box[1]))
            objects.append(LabelledObject(name, box))
    return scene, objects


def _background(random: Random) -> Image.Image:
    base = random_colour(random, (0.03, 0.35), (0.55, 1))
    other = mix(base, random_colour(random, (0.05, 0.5), (0.4, 1)), 0.6)
    ramp = Image.linear_gradient("L").rotate(90 * random.randrange(4)).resize((WIDTH, HEIGHT), 0)
    scene = ImageOps.colorize(ramp, base, other)
    draw = ImageDraw.Draw(scene, "RGBA")
    ink = (*random.choice([DARK, LIGHT, random_colour(random)]), random.randint(20, 50))
    pattern = random.choice(["shelves", "tiles", "stripes", "spots"])
    step = random.randint(40, 110)
    for at in range(random.randrange(step), WIDTH + HEIGHT, step):
        if pattern == "shelves":
            draw.rectangle((0, 2 * at, WIDTH, 2 * at + 12), (*LIGHT, 130))
            draw.rectangle((0, 2 * at + 12, WIDTH, 2 * at + 20), (*DARK, 45))
        elif pattern == "tiles":
            draw.line((at, 0, at, HEIGHT), ink, 3)
            draw.line((0, at, WIDTH, at), ink, 3)
        elif pattern == "stripes":
            draw.line((at + 30, -30, at - HEIGHT - 30, HEIGHT + 30), ink, step // 3)
        else:
            centre = random.randrange(WIDTH), random.randrange(HEIGHT)
            draw.circle(centre, random.randint(10, 60), ink)
    return scene


def _product(random: Random, name: str) -> Image.Image:
    """The product, cropped to its outline. It is drawn at twice its size for smooth edges."""
    pen = Pen(2 * round(HEIGHT * random.uniform(0.27, 0.52)))
    PRODUCTS[name](pen, random, random_colour(random), random_colour(random))
    product = ImageOps.mirror(pen.image) if random.random() < 0.5 else pen.image
    product = product.rotate(random.triangular(-24, 24), expand=True).reduce(2)
    return product.crop(product.getbbox())


def _find_room(random: Random, size: tuple[int, int], placed: list[LabelledObject]) -> Box | None:
    for _ in range(20):
        x, y = random.randint(0, WIDTH - size[0]), random.randint(0, HEIGHT - size[1])
        box = (x, y, x + size[0], y + size[1])
        if sum(_overlap(box, item.box) for item in placed) <= _MOST_OVERLAP:
            return box
    return None


def _overlap(one: Box, other: Box) -> float:
    width = max(0, min(one[2], other[2]) - max(one[0], other[0]))
    height = max(0, min(one[3], other[3]) - max(one[1], other[1]))
    return width * height / min((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (one, other))


def _paste_with_shadow(scene: Image.Image, product: Image.Image, x: int, y: int) -> None:
    shadow = ImageOps.expand(product.getchannel("A").point(lambda alpha: alpha // 3), _SHADOW)
    scene.paste(DARK, (x - _SHADOW + 3, y - _SHADOW + 5), shadow.filter(ImageFilter.BoxBlur(4)))
    scene.paste(product, (x, y), product)
