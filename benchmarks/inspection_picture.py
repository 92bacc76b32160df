"""Make docs/inspection.png: draw washers, fit on the sound ones, and box the flaws that are found.

python benchmarks/inspection_picture.py
"""

import math
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from fewtag import Tagger
from fewtag.images.sheet import contact_sheet

PICTURE = Path(__file__).resolve().parent.parent / "docs/inspection.png"
SIDE = 448
OUTER_RADIUS = 190
INNER_RADIUS = 70
BELT = 45
METAL = 175
SOUND_EXAMPLES = 20
# The picture shows the first parts of the line, whatever tags they get.
SHOWN = ["sound", "crack", "chip", "stain", "pit", "stain", "pit", "sound", "crack", "chip"]
LINE = SHOWN + ["sound"] * 30


def point_at(centre: np.ndarray, radius: float, angle: float) -> tuple[float, float]:
    """Return the point with these polar coordinates."""
    return centre[0] + radius * math.cos(angle), centre[1] + radius * math.sin(angle)


def draw_washer(flaw: str, random: np.random.Generator) -> Image.Image:
    """Return a grainy washer on a dark belt, with that flaw or none."""
    image = Image.new("L", (SIDE, SIDE), BELT)
    pen = ImageDraw.Draw(image)
    centre = SIDE / 2 + random.uniform(-10, 10, 2)
    pen.circle(tuple(centre), OUTER_RADIUS, METAL + int(random.integers(-8, 8)))
    pen.circle(tuple(centre), INNER_RADIUS, BELT)

    angle = random.uniform(0, 2 * math.pi)
    on_the_face = point_at(centre, random.uniform(110, 150), angle)
    if flaw == "crack":
        radii = np.linspace(OUTER_RADIUS, OUTER_RADIUS - 70, 8)
        points = [point_at(centre, radius, angle + random.normal(0, 0.025)) for radius in radii]
        pen.line(points, BELT, 3)
    elif flaw == "chip":
        pen.regular_polygon((point_at(centre, OUTER_RADIUS, angle), 20), 5, fill=BELT)
    elif flaw == "stain":
        for offset in random.normal(0, 7, (12, 2)):
            pen.circle(tuple(on_the_face + offset), 8, METAL - 45)
    elif flaw == "pit":
        pen.circle(on_the_face, 6, BELT + 30)

    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(1)))
    grainy = pixels + random.normal(0, 4, pixels.shape)
    return Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).convert("RGB")


def main() -> None:
    """Write the picture, and print how many parts were rejected."""
    random = np.random.default_rng(0)
    examples = [(draw_washer("sound", random), []) for _ in range(SOUND_EXAMPLES)]
    parts = [draw_washer(flaw, random) for flaw in LINE]
    results = list(Tagger.fit(examples, parts, unusual="flaw").tag(parts))

    with tempfile.TemporaryDirectory() as scratch:
        tiles = []
        for number, flaw in enumerate(SHOWN):
            result = results[number]
            if result.labels:
                box = [SIDE * edge for edge in result.boxes["flaw"]]
                ImageDraw.Draw(parts[number]).rectangle(box, outline="red", width=5)
            path = Path(scratch, f"{number}.png")
            parts[number].save(path)
            tiles.append((path, f"{flaw}: {'rejected' if result.labels else 'passed'}"))
        sheet = contact_sheet([tiles])
    sheet.quantize(dither=Image.Dither.NONE).save(PICTURE, optimize=True)

    for kind in dict.fromkeys(LINE):
        tags = [result.labels for result, flaw in zip(results, LINE, strict=True) if flaw == kind]
        print(f"{kind}: {sum(map(bool, tags))} of {len(tags)} rejected")


if __name__ == "__main__":
    main()
