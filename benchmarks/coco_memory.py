"""Read a made-up COCO file the size of train2017's. `docs/formats.md` holds the output."""

import json
import random
import sys
import tempfile
from pathlib import Path

from timing import measure

IMAGES, ANNOTATIONS, CATEGORIES = 118_287, 860_001, 80

if __name__ == "__main__":
    generator = random.Random(0)
    outline = json.dumps([[round(generator.uniform(0, 640), 2) for _ in range(54)]])
    with tempfile.TemporaryDirectory() as scratch:
        with (path := Path(scratch, "instances_train2017.json")).open("w") as file:
            categories = [{"id": at, "name": f"類 {at}"} for at in range(CATEGORIES)]
            images = [
                {"id": at, "file_name": f"{at:012}.jpg", "width": 640, "height": 480}
                for at in range(IMAGES)
            ]
            file.write(
                json.dumps({"categories": categories, "images": images})[:-1] + ', "annotations": ['
            )
            for at in range(ANNOTATIONS):
                image, category = generator.randrange(IMAGES), generator.randrange(CATEGORIES)
                rest = json.dumps(
                    {
                        "image_id": image,
                        "category_id": category,
                        "id": at,
                        "area": 1.5,
                        "bbox": [round(generator.uniform(1, 200), 2) for _ in range(4)],
                        "iscrowd": 0,
                    }
                )
                file.write(f'{"," * bool(at)}{{"segmentation": {outline}, {rest[1:]}')
            file.write("]}")
        code = "import sys, pathlib, fewtag.formats.registry as f;"
        code += "f.read_labels(pathlib.Path(sys.argv[1]))"
        cost, size = measure(sys.executable, "-c", code, path), path.stat().st_size / 1e6
    print(f"{size:.0f} MB, {IMAGES:,} images: {cost.seconds:.0f} s, peak {cost.megabytes:,.0f} MB")
