"""Finding out whether a task is a production line, and where to cut so that sound parts pass."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from fewtag._common.arrays import Floats, Mask
from fewtag.core.task import Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import PATCHES, views_to_array
from fewtag.regions.folder import TRIAL_PICTURES, PreparedFolder, UsualBags
from fewtag.regions.inspection import Inspection
from fewtag.regions.oddness import Reference
from fewtag.regions.settings import Settings
from fewtag.regions.tasks import near_copies

_FEWEST_SOUND = 3
# Sound examples alone set the cut once it lies at this rank among them, from the top.
_STEADY_RANK = 3
# Log odds for each spread of the sound parts' scores.
_SLOPE = 2.0
_TRIMMING_ROUNDS = 4
# In standard errors: one task in a hundred whose examples are ordinary passes by chance.
_SIGNIFICANT = NormalDist().inv_cdf(0.99)


@dataclass(frozen=True)
class Measures:
    """log_odds: (pictures, labels). oddness: (pictures,). Neither has seen the picture itself."""

    log_odds: Floats
    oddness: Floats


def fit_inspection(
    task: Task, folder: PreparedFolder, example_log_odds: Floats, usual_log_odds: Floats
) -> tuple[Inspection, Measures, Measures] | None:
    """Return an inspection, with its measures of the examples and of the usual pictures.

    There is one if the task has an unusual label, or if the examples stand out as flaws.
    """
    settings = folder.settings
    view = PATCHES if folder.offers(task, PATCHES) else WHOLE
    bags = task.examples.features(view)
    unusual = np.arange(task.answers.shape[1]) == task.unusual
    # A trial on a few pictures comes first, so that a folder without flaws pays little.
    if not unusual.any() and folder.wants_a_trial(task):
        trial = folder.usual(task, (view,), TRIAL_PICTURES)
        _, example_oddness, usual_oddness = _measure_oddness(task, folder, bags, trial)
        if _mean_rank(example_oddness[task.present.any(1)], usual_oddness) < 0.5:
            return None

    usual_bags = folder.usual(task, (view,))
    reference, example_oddness, usual_oddness = _measure_oddness(task, folder, bags, usual_bags)
    count = min(len(usual_oddness), len(usual_log_odds))
    usual = Measures(usual_log_odds[:count], usual_oddness[:count])
    examples = Measures(example_log_odds, example_oddness)
    inspection = Inspection(
        view_table=views_to_array((view,)),
        reference=reference.patches,
        flaws=task.taught & ~unusual,
        unusual=unusual,
        centres=np.median(usual.log_odds, 0),
        spreads=_lower_spread(usual.log_odds),
        weights=np.zeros(3, np.float32),
    )
    # Every label is tried as a flaw, and those that do not stand out are then left as they were.
    tried = _with_weights(inspection, task, examples, usual, settings)
    flaws = _flaws(tried, task, examples, usual, settings)
    if not flaws.any() and not unusual.any():
        return None
    inspection = _with_weights(replace(inspection, flaws=flaws), task, examples, usual, settings)
    return inspection, examples, usual


def _sound_examples(task: Task) -> Mask:
    """Return (examples,): those that were given as showing no label."""
    has_answers = task.volunteered.any(0)
    is_firm_no = (task.absent == 1) & task.volunteered
    return is_firm_no[:, has_answers].all(1) & has_answers.any() & ~task.present.any(1)


def _measure_oddness(
    task: Task, folder: PreparedFolder, examples: Features, usual: UsualBags
) -> tuple[Reference, Floats, Floats]:
    """Return the reference, and the held-out oddness of the examples and the usual pictures."""
    main = folder.usual(task)
    example_wholes = task.examples.features().whole
    usual_wholes = main.bags.whole[: len(usual.bags)]
    is_sound = _sound_examples(task)
    if is_sound.sum() >= _FEWEST_SOUND:
        in_content_order = task.content_order[is_sound[task.content_order]]
        reference = Reference.sample(examples, in_content_order)
        owner_wholes = example_wholes
    else:
        # Most of the folder is taken to be sound, so its more ordinary half stands in.
        half = len(usual_wholes) // 2 + 1
        reference = Reference.sample(usual.bags, usual.most_ordinary_first[:half])
        owner_wholes = usual_wholes
    usual_copies = near_copies(usual_wholes, owner_wholes, main.likeness)
    example_copies = near_copies(example_wholes, owner_wholes, main.likeness)
    example_oddness = reference.held_out_oddness(examples, example_copies)
    return reference, example_oddness, usual.held_out_oddness(reference, usual_copies)


def _flaws(
    tried: Inspection, task: Task, examples: Measures, usual: Measures, settings: Settings
) -> Mask:
    """Return (labels,): the flaws. There are none unless the examples as a whole stand out."""
    is_positive = task.present[:, tried.flaws].any(1)
    example_scores = tried.flawed(examples.log_odds, examples.oddness)
    usual_scores = tried.flawed(usual.log_odds, usual.oddness)
    # Examples that are like the rest of the folder would have uniform ranks in it.
    lead = _mean_rank(example_scores[is_positive], usual_scores) - 0.5
    standard_errors = lead * np.sqrt(12 * is_positive.sum())
    is_a_line = task.unusual is not None or _sound_examples(task).sum() >= _FEWEST_SOUND
    stand_out = standard_errors >= (1 if is_a_line else _SIGNIFICANT)
    are_odd = _mean_rank(examples.oddness[is_positive], usual.oddness) >= settings.odd_from

    flaws = np.zeros_like(tried.flaws)
    if stand_out and are_odd:
        for label in np.flatnonzero(tried.flaws):
            flaws[label] = _mean_rank(example_scores[task.present[:, label]], usual_scores) > 0.5
    return flaws


def _with_weights(
    inspection: Inspection, task: Task, examples: Measures, usual: Measures, settings: Settings
) -> Inspection:
    """Return the inspection with log odds that are 0 where the budget of false rejects cuts."""

    def inputs_of(measures: Measures) -> Floats:
        _, best_flaw = inspection.flaw_scores(measures.log_odds)
        return np.stack([measures.oddness, best_flaw], 1)

    # Oddness and the best flaw's score count alike.
    weights = 1 / _lower_spread(inputs_of(usual))
    usual_scores = inputs_of(usual) @ weights
    deviations = settings.sound_tail * NormalDist().inv_cdf(1 - task.false_rejects)
    # The flawed parts raise the folder's median, so it is taken again without them.
    bulk = usual_scores
    for _ in range(_TRIMMING_ROUNDS):
        spread = _lower_spread(bulk)
        cut = np.median(bulk) + deviations * spread
        highest = np.maximum(cut + spread / 2, np.median(usual_scores))
        bulk = usual_scores[usual_scores <= highest]

    sound_scores = inputs_of(examples)[_sound_examples(task)] @ weights
    if len(sound_scores) > 1:
        # A new sound part outscores the k-th highest of n others in k of n + 1 cases. A few
        # examples often share a batch or a day, so the folder's cut stands if it is the higher.
        place = math.floor(round(task.false_rejects * (len(sound_scores) + 1), 6))
        # The very highest is often a stray, which would let most flaws through.
        by_examples = np.sort(sound_scores)[-max(place, 2)]
        cut = by_examples if place >= _STEADY_RANK else max(cut, by_examples)
    weights = _SLOPE / spread * np.append(weights, -cut)
    return replace(inspection, weights=weights.astype(np.float32))


def _mean_rank(values: Floats, usual: Floats) -> float:
    """Return the share of `usual` that `values` exceed, on average. It is 0.5 for no values."""
    return float((values[:, None] > usual).mean()) if len(values) else 0.5


def _lower_spread(values: Floats) -> Floats:
    """Return the standard deviation along the first axis, by the lower half, which is sound."""
    one_below, median = np.quantile(values, [NormalDist().cdf(-1), 0.5], 0)
    return np.maximum(median - one_below, 1e-3)
