"""Train the shipped calibrator on the sets' `pool/`, and again with each set left out.

    python benchmarks/calibrator.py DATA/{coco,aerial,fashion,steel,magnets,cartons,signs} \\
        --work runs/calibrator

Episodes are kept in the work folder, so a stopped run goes on. `--play-only` with `--worker 0/2`
and `--worker 1/2` shares them out between two processes. The work folder also gets
`without-SET.safetensors`, which `accuracy.py --left-out` reads.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from workbench import truth_of

from fewtag._common.progress import silent
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.generic import generic_photos
from fewtag.regions import method as default
from fewtag.tagging.model import open_model
from fewtag.training.meta.course import pool_of
from fewtag.training.meta.episodes import Played, Pool, Round
from fewtag.training.meta.learner import CalibratorLearner
from fewtag.training.pools import load_features
from fewtag.training.tensors import to_arrays

UPDATES, RATE = 2_200, 0.004
WITHOUT_WORDS = 0.08
# The folders from the first number up to the second have names alone.
FOLDERS = (150, 400)
# Examples from one set count as foreign to another only if the two show nothing in common.
OVERLAPPING = [{"coco", "aerial", "signs"}, {"steel", "magnets"}]
SHOWN_EVERYWHERE = "fashion"  # Its labels include colours.


def read_pool(root: Path, encoder: CachedEncoder) -> Pool:
    table = truth_of(root)
    table = table.select([at for at, row in enumerate(table.rows) if row.split == "train"])
    loaded = load_features(table, encoder, silent, regions=True)
    pool = pool_of(loaded.table, loaded.inputs, encoder, silent)
    if root.name != "magnets":
        return pool
    # One tile was shot at several exposures.
    tiles = [row.image.name.split("_")[0] for row in loaded.table.rows]
    return replace(pool, families=np.unique(tiles, return_inverse=True)[1])


def play(roots: list[Path], work: Path, numbers: range) -> None:
    if not (missing := [one for one in numbers if not any(work.glob(f"{one}-*.npz"))]):
        return
    model, encoder = open_model(None, None, None, "auto", count=False)
    pools = {root.name: read_pool(root, encoder) for root in roots}
    generic = generic_photos(encoder.main)
    # A set with more labels gets more turns.
    turns = {name: min(1 + pool.present.shape[1] // 16, 3) for name, pool in pools.items()}
    order = [name for turn in range(3) for name in pools if turn < turns[name]]
    for number in missing:
        name, random = order[number % len(order)], np.random.default_rng([0, number])
        foreign = set(pools) - {name, SHOWN_EVERYWHERE}
        foreign -= set().union(*(sets for sets in OVERLAPPING if name in sets))
        chosen, method, usual = (
            [pools[one] for one in (name, *sorted(foreign))],
            model.method,
            generic,
        )
        if random.random() < WITHOUT_WORDS and number < FOLDERS[0]:
            chosen = [replace(one, names=None) for one in chosen]
            method, usual = default.Regions(method.space), generic[:0]
        folder = Round(method, chosen[0], chosen[1:], usual, random)
        played = folder.episodes() if number < FOLDERS[0] else folder.by_name_alone()
        arrays = {
            f"{at}.{key}": one for at, each in enumerate(played) for key, one in vars(each).items()
        }
        np.savez(work / f"{number}-{name}.npz", **arrays)


def read_episodes(path: Path) -> list[Played]:
    with np.load(path) as file:
        return [
            Played(
                str(file[f"{at}.kind"]),
                *(file[f"{at}.{key}"] for key in ("inputs", "scores", "truth")),
            )
            for at in range(len(file) // 4)
        ]


def train(episodes: list[Played]) -> dict[str, np.ndarray]:
    learner = CalibratorLearner.untrained(episodes, np.random.default_rng(0))
    generator = torch.Generator().manual_seed(0)
    for update in range(UPDATES):
        learner.update(RATE * min(update / 100, 1 - update / UPDATES), generator)
    return to_arrays(learner.weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--worker", default="0/1")
    parser.add_argument("--play-only", action="store_true")
    arguments = parser.parse_args()
    (work := arguments.work).mkdir(parents=True, exist_ok=True)
    first, workers = map(int, arguments.worker.split("/"))
    play(arguments.sets, work, range(first, FOLDERS[1], workers))
    if arguments.play_only:
        return
    episodes = {
        root.name: [
            one for path in sorted(work.glob(f"*-{root.name}.npz")) for one in read_episodes(path)
        ]
        for root in arguments.sets
    }
    shipped = Path(default.__file__).with_name("calibrator.safetensors")
    for left_out in (None, *episodes):
        kept = [one for name in episodes if name != left_out for one in episodes[name]]
        path = work / f"without-{left_out}.safetensors" if left_out else shipped
        default.CALIBRATOR.save(path, {}, train(kept))
        print(f"{path}: {len(kept):,} episodes, {sum(len(one.inputs) for one in kept):,} labels")


if __name__ == "__main__":
    main()
