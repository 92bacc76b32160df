"""The demo's pictures: small landscapes, drawn here so that nothing is downloaded."""

import csv
import math
import random
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from fewtag.labels.results import Result

_SIDE = 448
_HORIZON = 300
_Point = tuple[float, float]
_Place = Callable[..., list[_Point]]
_Pen = ImageDraw.ImageDraw


def _house(pen: _Pen, at: _Place, colour: str) -> None:
    pen.rectangle(at((-0.75, -0.1), (0.75, 1)), fill="wheat", outline="black")
    pen.polygon(at((-1, -0.1), (0, -0.95), (1, -0.1)), fill=colour, outline="black")
    pen.rectangle(at((-0.5, 0.35), (-0.1, 1)), fill="saddlebrown")
    pen.rectangle(at((0.15, 0.2), (0.55, 0.6)), fill="lightblue", outline="black")


def _tree(pen: _Pen, at: _Place, colour: str) -> None:
    pen.rectangle(at((-0.12, 0), (0.12, 1)), fill="saddlebrown")
    for x, y in ((-0.4, -0.15), (0.4, -0.15), (0, -0.6)):
        pen.ellipse(at((x - 0.5, y - 0.5), (x + 0.5, y + 0.5)), fill="darkgreen")


def _car(pen: _Pen, at: _Place, colour: str) -> None:
    pen.polygon(at((-0.6, 0.4), (-0.4, 0), (0.35, 0), (0.65, 0.4)), fill=colour)
    pen.polygon(at((-0.45, 0.38), (-0.32, 0.08), (0.3, 0.08), (0.5, 0.38)), fill="lightblue")
    pen.rounded_rectangle(at((-1, 0.38), (1, 0.8)), 8, fill=colour)
    for x in (-0.55, 0.55):
        pen.ellipse(at((x - 0.2, 0.6), (x + 0.2, 1)), fill="silver", outline="black", width=7)


def _sun(pen: _Pen, at: _Place, colour: str) -> None:
    for ray in range(12):
        angle = ray * math.pi / 6
        pen.line(at((0, 0), (0.85 * math.cos(angle), 0.85 * math.sin(angle))), "orange", 6)
    pen.ellipse(at((-0.5, -0.5), (0.5, 0.5)), fill="gold")


def _balloon(pen: _Pen, at: _Place, colour: str) -> None:
    pen.line(at((0, 0.3), (0.1, 0.7), (-0.05, 1), (0.05, 1.4)), "black", 2)
    pen.polygon(at((0, 0.2), (-0.1, 0.42), (0.1, 0.42)), fill=colour)
    pen.ellipse(at((-0.5, -0.9), (0.5, 0.3)), fill=colour)
    pen.ellipse(at((-0.3, -0.7), (-0.15, -0.45)), fill="white")


_ON_GROUND = {"house": _house, "tree": _tree, "car": _car}
_IN_SKY = {"sun": _sun, "balloon": _balloon}
_EXAMPLES = [
    *("house", "house;sun", "house;car", "tree", "tree;balloon", "tree;car"),
    *("car;sun", "sun", "balloon", "house;balloon", ""),
]


def draw_set(root: Path, pictures: int = 24, seed: int = 0) -> dict[str, list[str]]:
    """Write `examples/`, `examples.csv` and `pictures/`, and return each picture's true labels."""
    generator = random.Random(seed)
    for folder in ("examples", "pictures"):
        (root / folder).mkdir(parents=True)
    rows = [(f"examples/{number:02}.png", cell) for number, cell in enumerate(_EXAMPLES, 1)]
    for name, cell in rows:
        _draw(cell.split(";"), generator).save(root / name)
    with (root / "examples.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "labels"), *rows])
    truth = {}
    for number in range(1, pictures + 1):
        labels = sorted(generator.sample([*_ON_GROUND, *_IN_SKY], number % 4))
        truth[f"{number:02}.png"] = labels
        _draw(labels, generator).save(root / "pictures" / f"{number:02}.png")
    return truth


def with_boxes(result: Result) -> Image.Image:
    """A drawing with each of its tags, at the box of its evidence."""
    with Image.open(result.image) as file:
        image = file.convert("RGB")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(30)
    for number, label in enumerate(result.labels):
        box = [_SIDE * edge for edge in result.boxes.get(label, (0, 0, 1, 1))]
        pen.rectangle(box, outline="black", width=4)
        # Tags that share a box stand under each other.
        above = sum(
            result.boxes.get(one) == result.boxes.get(label) for one in result.labels[:number]
        )
        corner = (
            min(box[0], _SIDE - pen.textlength(label, font) - 8) + 4,
            min(box[3], _SIDE - 80) + 34 * above,
        )
        pen.rectangle(pen.textbbox(corner, label, font, stroke_width=5), "black")
        pen.text(corner, label, "white", font)
    return image


def _draw(labels: list[str], generator: random.Random) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), f"hsl({generator.randint(190, 215)}, 70%, 82%)")
    pen = ImageDraw.Draw(image)
    grass = f"hsl({generator.randint(80, 120)}, 45%, 60%)"
    pen.rectangle((0, _HORIZON + generator.randint(-25, 10), _SIDE, _SIDE), fill=grass)
    for things, height in ((_IN_SKY, 100), (_ON_GROUND, _HORIZON)):
        for label, x in zip(things, generator.sample([80, 224, 368], 3), strict=False):
            if label in labels:
                place = _placed(x, height + generator.uniform(-15, 25), generator.uniform(60, 76))
                things[label](pen, place, generator.choice(["crimson", "royalblue", "purple"]))
    return image


def _placed(x: float, y: float, size: float) -> _Place:
    return lambda *points: [(x + size * dx, y + size * dy) for dx, dy in points]
