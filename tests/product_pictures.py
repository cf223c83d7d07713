"""Drawn cartons that differ in colour and print, as pack shots and in scenes."""

from random import Random

from PIL import Image, ImageDraw, ImageFont

COLOURS = {"MILK": "#2a6fd6", "COLA": "#c81e1e", "TEA": "#1e8c3a", "JUICE": "#f59a12"}


def carton(name, height=200):
    """On a transparent ground."""
    image = Image.new("RGBA", (height * 3 // 5, height))
    draw, (width, _) = ImageDraw.Draw(image), image.size
    draw.rounded_rectangle((0, 0, width - 1, height - 1), height // 20, COLOURS[name], "black", 2)
    draw.rectangle((6, height * 0.3, width - 7, height * 0.62), "white")
    font = ImageFont.load_default(height // 6)
    draw.text((width / 2, height * 0.46), name, "black", font, "mm", stroke_width=1)
    return image


def pack_shot(name, file):
    image = Image.new("RGBA", (400, 400))
    image.paste(carton(name), (140, 100))
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file)
    return file


def scene(name, seed, file=None):
    """The carton, tilted, before blotches of colour."""
    random = Random(f"{name}{seed}")
    ground = Image.frombytes("RGB", (4, 4), bytes(random.randint(120, 230) for _ in range(48)))
    image = ground.resize((320, 320), Image.Resampling.BICUBIC)
    product = carton(name, random.randint(170, 230)).rotate(random.uniform(-12, 12), expand=True)
    image.paste(product, (random.randint(50, 110), random.randint(20, 60)), product)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        image.save(file, quality=92)
    return file or image


def write_class_folders(root, names=("COLA", "MILK", "TEA"), train=3, test=2):
    for name in names:
        for number in range(train + test):
            scene(
                name,
                number,
                root / ("train" if number < train else "test") / name / f"{number}.jpg",
            )
    return root
