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
_SKY_HEIGHT = 100
_COLUMNS = [80, 224, 368]
_COLOURS = ["crimson", "royalblue", "purple"]
_LINE_HEIGHT = 34
_Point = tuple[float, float]
_Place = Callable[..., list[_Point]]
"""Turns points in a thing's own frame, about -1 to 1 each way, into the picture's pixels."""
_Pen = ImageDraw.ImageDraw


def _draw_house(pen: _Pen, place: _Place, colour: str) -> None:
    pen.rectangle(place((-0.75, -0.1), (0.75, 1)), fill="wheat", outline="black")
    pen.polygon(place((-1, -0.1), (0, -0.95), (1, -0.1)), fill=colour, outline="black")
    pen.rectangle(place((-0.5, 0.35), (-0.1, 1)), fill="saddlebrown")
    pen.rectangle(place((0.15, 0.2), (0.55, 0.6)), fill="lightblue", outline="black")


def _draw_tree(pen: _Pen, place: _Place, colour: str) -> None:
    pen.rectangle(place((-0.12, 0), (0.12, 1)), fill="saddlebrown")
    for x, y in ((-0.4, -0.15), (0.4, -0.15), (0, -0.6)):
        pen.ellipse(place((x - 0.5, y - 0.5), (x + 0.5, y + 0.5)), fill="darkgreen")


def _draw_car(pen: _Pen, place: _Place, colour: str) -> None:
    pen.polygon(place((-0.6, 0.4), (-0.4, 0), (0.35, 0), (0.65, 0.4)), fill=colour)
    pen.polygon(place((-0.45, 0.38), (-0.32, 0.08), (0.3, 0.08), (0.5, 0.38)), fill="lightblue")
    pen.rounded_rectangle(place((-1, 0.38), (1, 0.8)), 8, fill=colour)
    for x in (-0.55, 0.55):
        pen.ellipse(place((x - 0.2, 0.6), (x + 0.2, 1)), fill="silver", outline="black", width=7)


def _draw_sun(pen: _Pen, place: _Place, colour: str) -> None:
    for ray in range(12):
        angle = ray * math.pi / 6
        tip = (0.85 * math.cos(angle), 0.85 * math.sin(angle))
        pen.line(place((0, 0), tip), "orange", 6)
    pen.ellipse(place((-0.5, -0.5), (0.5, 0.5)), fill="gold")


def _draw_balloon(pen: _Pen, place: _Place, colour: str) -> None:
    pen.line(place((0, 0.3), (0.1, 0.7), (-0.05, 1), (0.05, 1.4)), "black", 2)
    pen.polygon(place((0, 0.2), (-0.1, 0.42), (0.1, 0.42)), fill=colour)
    pen.ellipse(place((-0.5, -0.9), (0.5, 0.3)), fill=colour)
    pen.ellipse(place((-0.3, -0.7), (-0.15, -0.45)), fill="white")


_ON_GROUND = {"house": _draw_house, "tree": _draw_tree, "car": _draw_car}
_IN_SKY = {"sun": _draw_sun, "balloon": _draw_balloon}
_EXAMPLES = [
    ["house"],
    ["house", "sun"],
    ["house", "car"],
    ["tree"],
    ["tree", "balloon"],
    ["tree", "car"],
    ["car", "sun"],
    ["sun"],
    ["balloon"],
    ["house", "balloon"],
    [],
]


def draw_set(root: Path, pictures: int = 24, seed: int = 0) -> dict[str, list[str]]:
    """Write `examples/`, `examples.csv` and `pictures/`, and return each picture's true labels."""
    generator = random.Random(seed)
    (root / "examples").mkdir(parents=True)
    rows = [("image", "labels")]
    for number, labels in enumerate(_EXAMPLES, start=1):
        name = f"examples/{number:02}.png"
        _landscape(labels, generator).save(root / name)
        rows.append((name, ";".join(labels)))
    with (root / "examples.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)

    (root / "pictures").mkdir()
    truth = {}
    for number in range(1, pictures + 1):
        name = f"{number:02}.png"
        label_count = number % 4
        truth[name] = sorted(generator.sample([*_ON_GROUND, *_IN_SKY], label_count))
        _landscape(truth[name], generator).save(root / "pictures" / name)
    return truth


def with_boxes(result: Result) -> Image.Image:
    """Return a drawing with each of its tags written at the box of its evidence."""
    with Image.open(result.image) as file:
        image = file.convert("RGB")
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(30)
    earlier_boxes: list[list[float]] = []
    for label in result.labels:
        box = [_SIDE * edge for edge in result.boxes.get(label, (0, 0, 1, 1))]
        pen.rectangle(box, outline="black", width=4)
        # A tag stands below its box, inside the picture, and below other tags of that box.
        left = min(box[0], _SIDE - pen.textlength(label, font) - 8) + 4
        top = min(box[3], _SIDE - 80) + _LINE_HEIGHT * earlier_boxes.count(box)
        earlier_boxes.append(box)
        pen.rectangle(pen.textbbox((left, top), label, font, stroke_width=5), "black")
        pen.text((left, top), label, "white", font)
    return image


def _landscape(labels: list[str], generator: random.Random) -> Image.Image:
    """Return a picture of sky and grass that shows the things in `labels`."""
    sky = f"hsl({generator.randint(190, 215)}, 70%, 82%)"
    grass = f"hsl({generator.randint(80, 120)}, 45%, 60%)"
    horizon = _HORIZON + generator.randint(-25, 10)
    image = Image.new("RGB", (_SIDE, _SIDE), sky)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, horizon, _SIDE, _SIDE), fill=grass)
    for things, height in ((_IN_SKY, _SKY_HEIGHT), (_ON_GROUND, _HORIZON)):
        columns = generator.sample(_COLUMNS, len(_COLUMNS))
        for (label, draw), x in zip(things.items(), columns, strict=False):
            if label in labels:
                y = height + generator.uniform(-15, 25)
                size = generator.uniform(60, 76)
                draw(pen, _place_at(x, y, size), generator.choice(_COLOURS))
    return image


def _place_at(x: float, y: float, size: float) -> _Place:
    def place(*points: _Point) -> list[_Point]:
        return [(x + size * dx, y + size * dy) for dx, dy in points]

    return place
