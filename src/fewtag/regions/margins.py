"""Evidence for a name that does not depend on the folder.

Standard scores always make something stand out. A name's cosine to a window, and its margin over
the concept bank's best words for that window, say whether the thing is there at all.
"""

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask
from fewtag.encoders.features import Features
from fewtag.regions.concepts import ConceptBank
from fewtag.regions.windows import project, slices

_PICTURES_AT_ONCE = 48


def name_margins(
    bags: Features, rows: Indices, names: Floats, bank: ConceptBank
) -> tuple[Floats, Floats]:
    """Return cosines and margins, each (picks, labels), as means over each scale's best window.

    rows: (picks, labels), the pictures in which to look for each of `names` (labels, dim).
    Both are 0 for a code, and where there is no bank.
    """
    cosines = np.zeros(rows.shape, np.float32)
    margins = np.zeros(rows.shape, np.float32)
    is_named = names.any(1)
    pictures = np.unique(rows[:, is_named])
    if not len(bank.words) or not len(pictures):
        return cosines, margins
    for part in slices(len(pictures), _PICTURES_AT_ONCE):
        picks, labels = np.nonzero(np.isin(rows, pictures[part]) & is_named)
        places = pictures[part].searchsorted(rows[picks, labels])
        windows = bags[pictures[part]].unit_vectors()
        by_window = project(windows, names.T)[places, :, labels]
        best = np.stack([run.start + by_window[:, run].argmax(1) for run in bags.layout.runs], 1)

        # The bank is costly, so each window meets it once, however many labels chose it.
        numbers = places[:, None] * windows.shape[1] + best
        distinct, inverse = np.unique(numbers, return_inverse=True)
        of_bank = bank.best_cosine(windows.reshape(-1, windows.shape[2])[distinct])
        cosines[picks, labels] = np.take_along_axis(by_window, best, 1).mean(1)
        bank_cosines = of_bank[inverse].reshape(best.shape).mean(1)
        margins[picks, labels] = cosines[picks, labels] - bank_cosines
    return cosines, margins


def first_positives(present: Mask, count: int) -> Indices:
    """Return (count, labels): each label's first positives, repeated where it has fewer."""
    order = np.argsort(~present, 0, kind="stable")
    places = np.arange(count)[:, None] % present.sum(0).clip(1)
    return np.take_along_axis(order, places, 0)


def distinct_in_order(rows: Indices) -> Indices:
    """Return the distinct `rows` (picks, labels), every label's first pick before any second."""
    return np.array(list(dict.fromkeys(rows.ravel().tolist())), np.intp)
