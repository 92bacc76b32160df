"""The figures that Simon et al. 2022 publish, in percent, and the setting of each."""

from dataclasses import dataclass
from typing import Literal

from fewtag.training.splits import OPEN_MIC


@dataclass(frozen=True)
class PaperColumn:
    """The episodes behind a column, and what it shows: a key of `benchmark.MEASURES`."""

    split: str
    ways: int
    shots: int
    measure: str = "map"
    classes: Literal["novel", "base"] = "novel"


@dataclass(frozen=True)
class PaperTable:
    """`rows` maps a method, with "+count" for the label count, to one figure for each column."""

    title: str
    columns: list[PaperColumn]
    rows: dict[str, list[float | None]]


def _map_and_count(
    split: str, ways: int, classes: Literal["novel", "base"] = "novel"
) -> list[PaperColumn]:
    columns = []
    for shots in (1, 5):
        columns.append(PaperColumn(split, ways, shots, "map", classes))
        columns.append(PaperColumn(split, ways, shots, "lc", classes))
    return columns


def _hard_accuracy(split: str) -> list[PaperColumn]:
    columns = []
    for shots in (1, 5):
        columns.append(PaperColumn(split, 10, shots, "hard_accuracy"))
        columns.append(PaperColumn(split, 15, shots, "hard_accuracy"))
    return columns


def _open_mic(shots: int) -> list[PaperColumn]:
    return [PaperColumn(split, 10, shots) for split in OPEN_MIC]


def _curve(measure: str) -> list[PaperColumn]:
    return [PaperColumn("coco-simon", 10, shots, measure) for shots in (1, 5, 10, 15, 20)]


TABLES = {
    "1": PaperTable(
        "Table 1: MS-COCO, LaSO's split, 16-way",
        [PaperColumn("coco-laso", 16, shots=1), PaperColumn("coco-laso", 16, shots=5)],
        {
            "protonet": [48.7, 59.9],
            "relation": [49.5, 58.5],
            "propagation": [56.1, 63.4],
            "protonet+count": [50.2, 60.4],
            "relation+count": [53.3, 60.8],
            "propagation+count": [56.8, 64.8],
        },
    ),
    "2": PaperTable(
        "Table 2: MS-COCO, 10-way",
        _map_and_count("coco-simon", 10, "base") + _map_and_count("coco-simon", 10),
        {
            "mlp": [56.6, None, 57.5, None, 50.2, None, 54.4, None],
            "protonet": [61.0, None, 69.7, None, 56.7, None, 66.7, None],
            "relation": [64.4, None, 69.3, None, 57.3, None, 63.3, None],
            "propagation": [64.8, None, 71.8, None, 58.5, None, 68.3, None],
            "protonet+count": [62.8, 40.2, 72.3, 45.1, 58.0, 49.5, 68.0, 54.1],
            "relation+count": [66.2, 42.7, 71.0, 42.8, 59.0, 48.0, 66.1, 57.0],
            "propagation+count": [66.0, 39.0, 74.5, 46.0, 60.4, 47.4, 69.1, 54.6],
        },
    ),
    "3": PaperTable(
        "Table 3: hard predictions",
        _hard_accuracy("coco-simon") + _hard_accuracy("imaterialist"),
        {
            "protonet+count": [30.4, 20.9, 37.1, 24.8, 45.6, 43.6, 47.4, 47.2],
            "relation+count": [26.2, 14.3, 29.2, 17.27, 46.5, 42.7, 49.7, 47.0],
            "propagation+count": [31.1, 24.2, 37.8, 28.42, 45.4, 40.4, 48.9, 43.5],
        },
    ),
    "4": PaperTable(
        "Table 4: MS-COCO, 15-way",
        _map_and_count("coco-simon", 15),
        {
            "protonet": [48.4, None, 59.8, None],
            "relation": [52.2, None, 55.9, None],
            "propagation": [52.3, None, 61.1, None],
            "protonet+count": [49.4, 36.5, 61.0, 45.0],
            "relation+count": [54.4, 41.1, 54.4, 35.7],
            "propagation+count": [53.6, 38.1, 63.6, 43.6],
        },
    ),
    "5": PaperTable(
        "Table 5: iMaterialist, 15-way",
        _map_and_count("imaterialist", 15),
        {
            "protonet": [52.9, None, 62.6, None],
            "relation": [58.4, None, 64.6, None],
            "propagation": [56.4, None, 59.2, None],
            "protonet+count": [54.0, 28.0, 64.1, 31.9],
            "relation+count": [59.9, 27.7, 65.3, 31.9],
            "propagation+count": [57.4, 29.5, 61.0, 29.5],
        },
    ),
    "6": PaperTable(
        "Table 6: iMaterialist, 10-way",
        _map_and_count("imaterialist", 10),
        {
            "protonet": [60.8, None, 66.4, None],
            "relation": [62.1, None, 67.4, None],
            "propagation": [62.3, None, 65.2, None],
            "protonet+count": [62.6, 32.2, 68.9, 35.1],
            "relation+count": [64.0, 39.0, 69.0, 35.7],
            "propagation+count": [63.5, 42.4, 66.8, 37.0],
        },
    ),
    "7": PaperTable(
        "Table 7: Open MIC, 10-way",
        _open_mic(shots=1) + _open_mic(shots=5),
        {
            "mlp": [62.24, 52.85, 66.89, 51.12, 83.93, 74.93, 86.93, 70.63],
            "protonet": [58.48, 54.82, 67.41, 50.89, 81.52, 75.71, 86.07, 72.64],
            "relation": [48.50, 48.74, 63.03, 50.93, 53.57, 66.26, 72.50, 57.20],
            "propagation": [65.41, 60.06, 74.60, 53.02, 91.34, 79.57, 90.89, 77.15],
        },
    ),
    # The curves are published as pictures; their 1-shot and 5-shot points are in Table 2.
    "shots": PaperTable(
        "Figures 6 and 7: MS-COCO, 10-way, by shots",
        _curve("map") + _curve("lc"),
        {
            "protonet+count": [58.0, 68.0, None, None, None, 49.5, 54.1, None, None, None],
            "relation+count": [59.0, 66.1, None, None, None, 48.0, 57.0, None, None, None],
            "propagation+count": [60.4, 69.1, None, None, None, 47.4, 54.6, None, None, None],
        },
    ),
}
