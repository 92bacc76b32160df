"""Train the shipped calibrator on the sets' `pool/`, and again with each set left out.

    python benchmarks/calibrator.py DATA/*/ --work runs/calibrator

Episodes are kept in the work folder, so a stopped run goes on.
Empty it after a change to the method. It also gets `without-SET.safetensors`, which the other
benchmarks read with `--left-out`.
"""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from workbench import truth_of

from fewtag._common.arrays import Arrays, Mask
from fewtag._common.progress import silent
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.labels.table import LabelTable
from fewtag.regions import method as regions
from fewtag.tagging.background import encode
from fewtag.tagging.model import open_model
from fewtag.tagging.naming import read_plain_names
from fewtag.training.meta.episodes import Episode, FolderEpisodes
from fewtag.training.meta.pools import Pool

FOLDERS = 420
FOLDERS_OF_PLACES = 100
FOLDERS_OF_BROAD_LABELS = 30
ALBUMS = 170
# Every so many folders, one has episodes with examples. The rest have names alone.
WITH_EXAMPLES_EVERY = 3
# How often each kind of episode counts. These are costly to play, or few and hard.
EXAMPLE_REPEATS = 2
BEST_RANKED_REPEATS = 10
PLACE_REPEATS = 2
ALBUM_REPEATS = 2
ABSENT_FROM_ALBUM_REPEATS = 4
NETWORKS = 4
UPDATES = 4_500
RATE = 0.004
# The share of the folders that are played as with an encoder that has no text side.
WITHOUT_WORDS = 0.07
# Examples from one set count as foreign to another only if the two show nothing in common.
OVERLAPPING = [{"coco", "aerial", "signs", "safety", "library"}, {"steel", "magnets", "solar"}]
NEVER_FOREIGN = {"fashion", "library", "places", "broad"}
# Broad labels, which the sets lack: some of MS-COCO's supercategories. They get folders of their
# own, since beside its children a broad label is their parent, and needs no calibrator.
BROAD_LABELS = {
    "animal": "bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe",
    "vehicle": "bicycle,car,motorcycle,airplane,bus,train,truck,boat",
    "food": "banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake",
    "fruit": "banana,apple,orange",
    "furniture": "chair,couch,bed,dining table",
    "electronics": "tv,laptop,mouse,remote,keyboard,cell phone",
    "sports": "frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"
    "surfboard,tennis racket",
    "tableware": "bottle,wine glass,cup,fork,knife,spoon,bowl",
}
# A mixed library is made of some pictures of each set, with a label for the kind of picture.
KINDS_OF_PICTURE = {
    "aerial": "aerial view",
    "signs": "road",
    "cartons": "groceries",
    "fashion": "fashion product",
    "safety": "construction worker",
    "blood": "microscope image",
}
# Names of places match more weakly than names of things. A photo's things tell where it was taken.
# Each has several names, or the network would learn the names by heart.
PLACES_OUTSIDE = {
    "street,city,urban": "traffic light,fire hydrant,stop sign,parking meter,bus",
    "nature,countryside,wildlife": "zebra,giraffe,elephant,bear,sheep,cow",
    "winter,snow,cold weather": "skis,snowboard",
    "seaside,ocean,summer holiday": "surfboard",
    "travel,transport": "airplane,train",
}
PLACES_INDOORS = {
    "kitchen,cooking": "oven,microwave,refrigerator,toaster",
    "bathroom,restroom": "toilet",
    "workplace,office,work": "laptop,keyboard,mouse",
    "home,living space": "bed,couch",
}
ALL_OUTSIDE = "outside,outdoors,open air,outdoor scene,exterior,daylight"
ALL_INDOORS = "indoors,inside,interior,room"
LIBRARY_PER_SET = 150
LIBRARY_OF_EVERYDAY_PHOTOS = 600


def pool_table(root: Path) -> LabelTable:
    """Return the truth of the set's `pool/`."""
    table = truth_of(root)
    return table.select([number for number, row in enumerate(table.rows) if row.split == "train"])


def unions(table: LabelTable, members: dict[str, str]) -> Mask:
    """Return (images, unions): whether an image has any of each union's labels."""
    columns = [np.isin(table.labels, labels.split(",")) for labels in members.values()]
    return np.stack([table.present[:, is_member].any(1) for is_member in columns], 1)


def read_pool(root: Path, encoder: CachedEncoder) -> Pool:
    """Return the set's `pool/`."""
    table = pool_table(root)
    pictures, _ = encode([row.image for row in table.rows], encoder, "", silent)
    pool = Pool.of(table, pictures.features(), encoder, silent)
    if root.name == "magnets":
        # One tile was shot at several exposures.
        tiles = [row.image.name.split("_")[0] for row in table.rows]
        pool = replace(pool, families=np.unique(tiles, return_inverse=True)[1])
    return pool


def broad_labels(root: Path, photos: Pool, encoder: CachedEncoder) -> Pool:
    """Return the everyday photos, with the broad labels that their own labels make up."""
    names = read_plain_names(list(BROAD_LABELS), encoder, silent)
    return Pool(photos.features, unions(pool_table(root), BROAD_LABELS), names)


def mixed_library(pools: dict[str, Pool], encoder: CachedEncoder) -> Pool:
    """Return pictures of many kinds, each labelled with its kind, among unlabelled photos."""
    kinds = [name for name in KINDS_OF_PICTURE if name in pools]
    random = np.random.default_rng(0)
    parts = [pools["coco"].features[:LIBRARY_OF_EVERYDAY_PHOTOS]]
    kind_of_picture = [-1] * len(parts[0])
    for number, name in enumerate(kinds):
        rows = random.permutation(len(pools[name].present))[:LIBRARY_PER_SET]
        parts.append(pools[name].features[rows])
        kind_of_picture += [number] * len(rows)
    present = np.array(kind_of_picture)[:, None] == np.arange(len(kinds))
    names = read_plain_names([KINDS_OF_PICTURE[name] for name in kinds], encoder, silent)
    return Pool(Features.concat(parts), present, names)


def places(root: Path, photos: Pool, encoder: CachedEncoder) -> Pool:
    """Return the everyday photos whose place is clear, labelled with it."""
    table = pool_table(root)
    outside = unions(table, PLACES_OUTSIDE)
    indoors = unions(table, PLACES_INDOORS)
    present = np.column_stack([outside, indoors, outside.any(1), indoors.any(1)])
    rows = np.flatnonzero(outside.any(1) != indoors.any(1))
    texts = []
    columns = []
    for column, synonyms in enumerate([*PLACES_OUTSIDE, *PLACES_INDOORS, ALL_OUTSIDE, ALL_INDOORS]):
        texts += synonyms.split(",")
        columns += [column] * len(synonyms.split(","))
    names = read_plain_names(texts, encoder, silent)
    return Pool(photos.features[rows], present[np.ix_(rows, columns)], names)


def play(roots: list[Path], work: Path) -> None:
    """Play every folder that the work folder lacks."""
    model, encoder = open_model(None, None, None, "auto", count=False)
    pools = {root.name: read_pool(root, encoder) for root in roots}
    coco = next((root for root in roots if root.name == "coco"), None)
    if coco:
        pools["library"] = mixed_library(pools, encoder)
    # A set with more labels gets more turns.
    turns = []
    for name, pool in pools.items():
        turns += [name] * min(1 + pool.present.shape[1] // 12, 5)
    schedule = [turns[number // WITH_EXAMPLES_EVERY % len(turns)] for number in range(FOLDERS)]
    if coco:
        pools["places"] = places(coco, pools["coco"], encoder)
        pools["broad"] = broad_labels(coco, pools["coco"], encoder)
        schedule += ["places"] * FOLDERS_OF_PLACES + ["broad"] * FOLDERS_OF_BROAD_LABELS
    first_album = len(schedule)
    if coco:
        schedule += ["coco"] * ALBUMS
    all_generic = generic_photos(encoder.main)

    for number, name in enumerate(schedule):
        is_album = number >= first_album
        path = work / f"{number}-{'album' if is_album else name}.npz"
        if path.exists():
            continue
        random = np.random.default_rng([0, number])
        related = set().union(*(sets for sets in OVERLAPPING if name in sets))
        foreign = sorted(set(pools) - {name} - NEVER_FOREIGN - related)
        used = [pools[set_name] for set_name in (name, *foreign)]
        method = model.method
        generic = all_generic
        has_examples = number < FOLDERS and number % WITH_EXAMPLES_EVERY == 0
        if has_examples and random.random() < WITHOUT_WORDS:
            used = [replace(pool, names=None) for pool in used]
            method = regions.Regions(method.space)
            generic = generic[:0]
        folder = FolderEpisodes(method, used[0], used[1:], generic, random, themed=is_album)
        if is_album:
            episodes = folder.from_similar_names()
        elif name == "places":
            episodes = folder.from_single_names()
        else:
            episodes = folder.of_all_kinds() if has_examples else folder.from_names_alone()
        arrays = {}
        for place, episode in enumerate(episodes):
            arrays |= {f"{place}.{key}": value for key, value in asdict(episode).items()}
        np.savez(path, **arrays)


def read_episodes(path: Path) -> list[Episode]:
    """Return the episodes of one folder."""
    episodes = []
    with np.load(path) as file:
        for place in range(len(file) // 4):
            arrays = [file[f"{place}.{key}"] for key in ("inputs", "scores", "truth")]
            episodes.append(Episode(str(file[f"{place}.kind"]), *arrays))
    return episodes


def repeated(episodes: list[Episode], source: str) -> list[Episode]:
    """Return one folder's episodes, each as often as it counts."""
    if source == "places":
        return episodes * PLACE_REPEATS
    if source != "album":
        repeats = {"names": 1, "best": BEST_RANKED_REPEATS}
        counted = []
        for episode in episodes:
            counted += [episode] * repeats.get(episode.kind.split()[0], EXAMPLE_REPEATS)
        return counted
    counted = episodes * ALBUM_REPEATS
    for episode in episodes:
        absent = ~episode.truth.any(0)
        if absent.any():
            arrays = (episode.inputs[absent], episode.scores[:, absent], episode.truth[:, absent])
            counted += [Episode(episode.kind, *arrays)] * ABSENT_FROM_ALBUM_REPEATS
    return counted


def train(episodes: list[Episode]) -> Arrays:
    """Return one wide network, whose output is the mean of several that are trained apart.

    A single network is erratic on unfamiliar folders, where it may tag all pictures or none.
    """
    networks = [train_network(episodes, seed) for seed in range(NETWORKS)]

    def of_all(key: str) -> list[np.ndarray]:
        return [network[key] for network in networks]

    return networks[0] | {
        "0.weight": np.concatenate(of_all("0.weight"), 1),
        "0.bias": np.concatenate(of_all("0.bias")),
        "1.weight": block_diag(*of_all("1.weight")),
        "1.bias": np.concatenate(of_all("1.bias")),
        "2.weight": np.concatenate(of_all("2.weight")) / NETWORKS,
        "2.bias": np.mean(of_all("2.bias"), 0),
    }


def train_network(episodes: list[Episode], seed: int) -> Arrays:
    """Return a calibrator that is trained from scratch."""
    import torch

    from fewtag.training.meta.learner import CalibratorLearner
    from fewtag.training.tensors import to_arrays

    learner = CalibratorLearner.untrained(episodes, np.random.default_rng(seed))
    generator = torch.Generator().manual_seed(seed)
    for update in range(UPDATES):
        learner.update(RATE * min(update / 100, 1 - update / UPDATES), generator)
    return to_arrays(learner.weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    roots = sorted(root for root in arguments.sets if (root / "pool").is_dir())
    play(roots, arguments.work)

    by_path = {path: read_episodes(path) for path in sorted(arguments.work.glob("*.npz"))}
    print(f"{sum(map(len, by_path.values())):,} episodes")
    shipped = Path(regions.__file__).with_name("calibrator.safetensors")
    for left_out in (None, *(root.name for root in roots)):
        episodes = []
        for path, of_folder in by_path.items():
            source = path.stem.partition("-")[2]
            if ("coco" if source in ("places", "broad", "album") else source) != left_out:
                episodes += repeated(of_folder, source)
        out = arguments.work / f"without-{left_out}.safetensors" if left_out else shipped
        regions.CALIBRATOR.save(out, {}, train(episodes))
        print(f"Wrote {out}", flush=True)


if __name__ == "__main__":
    main()
