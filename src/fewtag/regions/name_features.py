"""What the calibrator knows of a name whatever the folder holds.

Standard scores take what fills the folder for its background. These features do not, so a label's
share of the folder can run from none to all. They are 0 for a code, and without a concept bank.
"""

from itertools import pairwise, product

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.core.task import Task
from fewtag.encoders.features import Features
from fewtag.regions.bags import bags_of
from fewtag.regions.folder import PreparedFolder, UsualBags
from fewtag.regions.margins import first_positives, name_margins
from fewtag.regions.ranking import Ranking
from fewtag.regions.windows import best_by_scale, project, slices

# The ranking is cut into bands at these shares, and each measure is averaged over each band.
_BANDS = (0.0, 0.02, 0.08, 0.25, 0.6, 1.0)
_MEASURES = ("cosine", "whole margin", "similar words", "rival names", "against generic photos")
_LABELS_AT_ONCE = 64
_BEST_SIMILAR_WORDS = 2
_MOST_RIVALS = 16
_PICTURES_LOOKED_AT = 4
# Cosines vary by hundredths around these values. The scale gives them the other features' range.
_COSINE_SCALE = 30
_USUAL_COSINE = 0.06
_USUAL_COSINE_OF_A_POSITIVE = 0.08
NAME_FEATURES = (
    "name: readable",
    "name: posterior",
    "name: cosine in the examples",
    "name: margin in the examples",
    "name: margin at depth 0.0",
    "names: mean margin at the top",
    "name: share where it is the best name",
    *(f"name: {measure} from {start}" for measure, start in product(_MEASURES, _BANDS[:-1])),
)


def name_features(
    task: Task, folder: PreparedFolder, ranking: Ranking, best_first: Indices
) -> dict[str, Floats]:
    """Return each of `NAME_FEATURES` (labels,). `best_first` is (pictures, labels), their rows."""
    labels = best_first.shape[1]
    features: dict[str, Floats] = dict.fromkeys(NAME_FEATURES, np.zeros(labels, np.float32))
    if task.names is not None and task.names.vectors.any() and len(folder.bank.words):
        names = task.names.vectors
        is_readable = names.any(1)
        features["name: readable"] = np.ones(labels, np.float32)
        features |= _margins(task, folder, ranking, names, best_first)
        if len(folder.background.generic):
            features |= _down_the_ranking(task, folder, names, best_first)
        features = {name: np.where(is_readable, values, 0) for name, values in features.items()}
    return features | {"name: posterior": ranking.name_posterior}


def _is_one_thing(task: Task) -> Mask:
    """Return (labels,). An operation's own wording resembles its parts, and is no rival to them."""
    is_thing = np.ones(task.answers.shape[1], bool)
    if task.names:
        is_thing[[operation.label for operation in task.names.operations]] = False
    return is_thing


def _margins(
    task: Task, folder: PreparedFolder, ranking: Ranking, names: Floats, best_first: Indices
) -> dict[str, Floats]:
    """Return how the name fares against the bank, in the best-ranked pictures and the positives."""
    usual = folder.usual(task, ranking.named_in).bags
    _, at_the_top = name_margins(usual, best_first[:_PICTURES_LOOKED_AT], names, folder.bank)
    at_the_top = _COSINE_SCALE * at_the_top.mean(0)
    of_things = at_the_top[names.any(1) & _is_one_thing(task)]
    features = {
        "name: margin at depth 0.0": at_the_top,
        "names: mean margin at the top": of_things.mean(keepdims=True),
    }
    if task.taught.any():
        rows = first_positives(task.present, _PICTURES_LOOKED_AT)
        distinct, places = np.unique(rows, return_inverse=True)
        positives = bags_of(task.examples[distinct], ranking.named_in)
        taught_names = np.where(task.taught[:, None], names, 0)
        cosines, margins = name_margins(
            positives, places.reshape(rows.shape), taught_names, folder.bank
        )
        raised = np.where(task.taught, cosines.mean(0) - _USUAL_COSINE_OF_A_POSITIVE, 0)
        features["name: cosine in the examples"] = _COSINE_SCALE * raised
        features["name: margin in the examples"] = _COSINE_SCALE * margins.mean(0)
    return features


def _down_the_ranking(
    task: Task, folder: PreparedFolder, names: Floats, best_first: Indices
) -> dict[str, Floats]:
    """Return how well the name matches in each band of the ranking, and beside the other names."""
    count = len(best_first)
    usual = folder.usual(task)
    generic = folder.background.generic
    parts = slices(len(names), _LABELS_AT_ONCE)
    rivals = _rival_names(task, names, folder.bank.mean)
    blocks = [_measures(names[part], rivals[part], usual, generic) for part in parts]
    measures = dict(zip(_MEASURES, np.concatenate(blocks, 2)[:, :count], strict=True))
    cosines = measures["cosine"]

    features = {}
    for measure, values in measures.items():
        ranked = np.take_along_axis(values, best_first, 0)
        for start, stop in pairwise(_BANDS):
            first = int(start * count)
            band = ranked[first : max(int(stop * count), first + 2)]
            features[f"name: {measure} from {start}"] = band.mean(0)
    is_thing = _is_one_thing(task)
    if is_thing.sum() > 1:
        is_best = cosines >= cosines[:, is_thing].max(1, keepdims=True)
        features["name: share where it is the best name"] = is_best.mean(0)
    return features


def _rival_names(task: Task, names: Floats, mean_word: Floats) -> list[Floats]:
    """Return, for each label, the vectors (count, dim) of the names most like its own.

    Its own is among them. A parent and its child are no rivals: both can be true of one thing.
    """
    directions = unit(names - mean_word)
    similarity = directions @ directions.T
    is_rival = np.tile(_is_one_thing(task) & names.any(1), (len(names), 1))
    np.fill_diagonal(is_rival, True)
    for child, parent in task.names.parents if task.names else ():
        is_rival[child, parent] = False
        is_rival[parent, child] = False
    rivals = []
    for label in range(len(names)):
        most_similar_first = np.argsort(-similarity[label], kind="stable")
        chosen = most_similar_first[is_rival[label, most_similar_first]][:_MOST_RIVALS]
        rivals.append(names[chosen])
    return rivals


def _measures(names: Floats, rivals: list[Floats], usual: UsualBags, generic: Features) -> Floats:
    """Return (measures, pictures, labels): each of `_MEASURES`, for `names` (labels, dim)."""
    statistics = usual.statistics
    centred_names = names - usual.concepts.bank.mean
    # The windows are centred, so their centres are added again.
    directions = np.concatenate([names, centred_names])
    maps = statistics.windows.along(directions)
    maps += statistics.centres[statistics.layout.scales] @ directions.T
    by_scale, centred_by_scale = np.split(best_by_scale(maps, statistics.layout), 2, -1)

    cosines = _COSINE_SCALE * (by_scale.mean(1) - _USUAL_COSINE)
    whole_margins = _COSINE_SCALE * (by_scale[:, 0] - usual.whole_concept_cosines[:, None]) + 1
    best_windows = maps[..., len(names) :].argmax(1)
    over_words, over_rivals = _COSINE_SCALE * _in_best_windows(names, rivals, best_windows, usual)
    of_generic = _match_in(generic, centred_names)
    above_generic = centred_by_scale.mean(1) - of_generic.mean(0)
    above_generic /= 2 * of_generic.std(0).clip(1e-6)
    return np.stack([cosines, whole_margins, over_words + 0.5, over_rivals, above_generic])


def _in_best_windows(
    names: Floats, rivals: list[Floats], best_windows: Indices, usual: UsualBags
) -> Floats:
    """Return (2, pictures, labels): each name's margin over similar words, and over its rivals.

    A train matches "bus" quite well, but that same window matches "train" better.
    best_windows: (pictures, labels), where each name matches best.
    """
    statistics = usual.statistics
    every_picture = np.arange(len(best_windows))
    margins = np.empty((2, *best_windows.shape), np.float32)
    for label, name in enumerate(names):
        places = best_windows[:, label]
        windows = statistics.windows.centred[every_picture, places]
        windows += statistics.centres[statistics.layout.scales[places]]
        of_name = windows @ name
        of_similar = np.sort(windows @ usual.concepts.bank.similar_words(name).T, 1)
        margins[0, :, label] = of_name - of_similar[:, -_BEST_SIMILAR_WORDS:].mean(1)
        margins[1, :, label] = of_name - (windows @ rivals[label].T).max(1)
    return margins


def _match_in(pictures: Features, directions: Floats) -> Floats:
    """Return (pictures, labels): the mean of each scale's best window along `directions`."""
    return best_by_scale(project(pictures.unit_vectors(), directions.T), pictures.layout).mean(1)
