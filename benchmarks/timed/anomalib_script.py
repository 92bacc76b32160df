"""What one would write in place of `--unusual`: anomalib's AnomalyDINO, without its trainer.

    python anomalib_script.py SIDE SOUND.csv IMAGES OUT.jsonl

It needs an environment with anomalib, and none with fewtag. Pictures are decoded in threads.
"""

import csv
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from anomalib.models.image.anomaly_dino.torch_model import AnomalyDINOModel
from peer_script import read_for_dino

BATCH = 4


def batches(paths: list[Path], side: int) -> Iterator[torch.Tensor]:
    """Yield the pixels (pictures, 3, side, side) of a few pictures at a time."""
    with ThreadPoolExecutor() as pool:
        for start in range(0, len(paths), BATCH):
            pixels = pool.map(partial(read_for_dino, side=side), paths[start : start + BATCH])
            yield torch.from_numpy(np.stack(list(pixels)))


@torch.no_grad()
def inspect(side: int, sound: Path, images: Path, out: Path) -> None:
    """Learn the pictures of the table `sound`, and write a score for each of `images`."""
    with sound.open(newline="") as file:
        sound_paths = [Path(row["image"]) for row in csv.DictReader(file)]
    model = AnomalyDINOModel()
    for pixels in batches(sound_paths, side):
        model(pixels)
    model.fit()
    model.eval()

    paths = sorted(images.iterdir())
    scores = []
    for pixels in batches(paths, side):
        scores += model(pixels).pred_score.ravel().tolist()
    with out.open("w") as file:
        for path, score in zip(paths, scores, strict=True):
            print(json.dumps({"image": str(path), "scores": {"flaw": score}}), file=file)


if __name__ == "__main__":
    side, *files = sys.argv[1:]
    inspect(int(side), *map(Path, files))
