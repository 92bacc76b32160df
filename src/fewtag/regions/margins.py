"""Evidence for a name that does not depend on the folder.

Standard scores always make something stand out. A name's cosine to a window, and its margin over
the concept bank's best words for that window, say whether the thing is there at all.
"""

import numpy as np

from fewtag._common.arrays import Floats, Indices
from fewtag.encoders.features import Features
from fewtag.regions.concepts import ConceptBank
from fewtag.regions.windows import parts, project

_IMAGES_AT_ONCE = 48


def name_margins(bags: Features, rows: Indices, names: Floats, bank: ConceptBank) -> Floats:
    """(2, picks, labels): cosines and margins, as means over each scale's best window.

    rows: (picks, labels), the images at which to look for each of `names` (labels, dim).
    """
    found = np.zeros((2, *rows.shape), np.float32)
    named = names.any(1) & (len(bank.words) > 0)
    images = np.unique(rows[:, named])
    for part in parts(len(images), _IMAGES_AT_ONCE) if len(images) else []:
        pick, label = np.nonzero(np.isin(rows, images[part]) & named)
        image = images[part].searchsorted(rows[pick, label])
        windows = bags[images[part]].unit_vectors()
        cosines = project(windows, names.T)[image, :, label]
        best = np.stack([run.start + cosines[:, run].argmax(1) for run in bags.layout.runs], 1)
        used, back = np.unique(image[:, None] * windows.shape[1] + best, return_inverse=True)
        words = bank.best_cosine(windows.reshape(-1, windows.shape[2])[used])[back]
        own = np.take_along_axis(cosines, best, 1).mean(1)
        found[:, pick, label] = own, own - words.reshape(best.shape).mean(1)
    return found


def exemplars(present: Floats, count: int) -> Indices:
    """(count, labels): the first positives of each label, repeated where it has fewer."""
    order = np.argsort(-present, 0, kind="stable")
    places = np.arange(count)[:, None] % present.sum(0).clip(1).astype(np.intp)
    return np.take_along_axis(order, places, 0)
