"""Every setting of the default method. `docs/method.md` explains the steps that they belong to.

Scores are standardised over the background, so most weights are in its standard deviations.
Bounds on memory and time are not settings, and stand in the files that they bound.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Background statistics.
    whitened_directions: int = 64
    whitening_power: float = 0.25
    """0.5 would be full whitening, which amplifies noise."""
    covariance_shrinkage: float = 0.2
    """Where whitening is full, this share of the mean variance is added first."""

    # Concept posterior.
    concept_sharpness: float = 1.5
    """The logit scale at which concepts compete for a window."""
    concept_gain: float = 2.3
    concept_cap: float = 3.0
    """One example's evidence for a concept levels off at this standard score."""
    concept_tolerance: float = 2.0
    """A negative counts against a concept only beyond this much evidence."""

    # Name posterior.
    name_sharpness: float = 6.0
    """Under a right name, the share of negatives that a positive outranks is Beta(this, 1)."""
    name_misses: float = 0.2
    """The share of positives in which even a right name sees nothing."""
    background_as_negatives: float = 3.0
    kinds_of_names: tuple[tuple[float, float], ...] = ((1.05, 0.85), (0.55, 0.1), (0.05, 0.05))
    """For each kind of task: a factor on every name's prior, and the chance of that kind."""

    # A label's probe.
    visual_growth: float = 0.25
    """The visual direction's weight is the number of examples to this power."""
    visual_weight_beside_name: float = 0.26
    visual_growth_beside_name: float = 0.5
    text_attention: float = 0.7
    visual_attention: float = 1.5
    """How sharply attention follows a visual probe, or a patch's rarity."""
    ridge_penalty: float = 2.0

    # Boxes.
    point_side: float = 0.15
    """The side of the box that a point stands for, as a share of the picture's."""
    box_weight: float = 3.0
    box_weight_beside_name: float = 0.3
    box_penalty: float = 0.1
    box_scale_weight: float = 0.8
    """How far the sizes of a label's boxes decide its scale weights."""

    # Scoring.
    competition: float = 0.45
    no_label: float = 1.5
    """What a window's score must beat where no other label claims it."""
    contained_from: float = 0.75
    """A label contains another if it gives that one's best pictures this share of its own top."""
    distinct_below: float = 0.5
    """And if the reverse share is below this. Otherwise the two are look-alikes."""
    small_window_weight: float = 3.0
    """The smallest windows' scale weight, where the whole picture's is 1."""

    # Pseudo-labels.
    pseudo_label_share: float = 0.04
    pseudo_label_weight: float = 0.7
    ample_folder: int = 200
    """The pseudo-labels of a smaller folder count for less."""

    # Softmax regression, for labels that exclude each other.
    softmax_penalty: float = 0.5
    softmax_scale: float = 15.0
    softmax_none: float = 0.25
    """The regression's output at which a label and "none" are equally likely."""
    softmax_folder_weight: float = 0.1
    """A folder picture's weight in self-training, where an example's is 1."""
    softmax_coverage: tuple[float, float] = (0.3, 0.5)
    """The prior rises over this range of the median picture's cosine to its nearest example."""
    most_shared_examples: float = 0.2
    """The prior falls to 0 as this share of the examples shows several labels."""

    # Tiles.
    tile_overlap: float = 0.125
    pixels_per_tile: int = 298
    small_box: float = 0.07
    """Boxes with a shorter side than this share of the picture, one patch, call for tiles."""
    tile_margin_gain: float = 0.017
    """What the names' margins must gain in tiles."""
    clearly_seen: float = 0.025
    """Names with this margin in whole pictures are not tried on tiles."""
    good_enough: float = 0.87
    """From this out-of-fold AUC, tiles are not tried."""

    # The gate, which skips tiles.
    gate_centre: float = 1.5
    """A cell holds something where a label's standard score passes this."""
    gate_penalty: float = 6.0
    tile_share: float = 0.48
    """The share of the tiles that the gate lets through."""
    most_lost_by_a_label: float = 0.2
    """No tile is skipped if that would cost one label this much average precision."""

    # The patch encoder, and stacking.
    alike_from: float = 0.8
    """Patches are tried on folders whose pictures have at least this mean cosine, as on a line."""
    added_scorer_share: float = 0.8
    """The share that an added scorer has before any example is held out, at most."""
    stacking_prior: float = 8.0
    rank_floor: float = 0.02
    """Ranks within this top share count as about equally good."""
    least_share: float = 0.15
    """A scorer with a smaller share is dropped, and costs nothing."""

    # A name with no yes.
    rare_below: float = 0.1
    """It is rare if it would tag less than this share of the folder."""
    least_cut_of_a_rare_name: float = 1 / 3

    # Inspection.
    odd_from: float = 0.58
    """Labels can be flaws if their examples are odder than this share of the folder."""
    sound_tail: float = 1.25
    """The upper tail of the sound parts is this many times as long as their lower half says."""

    # Asked answers: the prior variance, in log odds, of each part of the correction.
    offset_variance: float = 5.0
    slope_variance: float = 0.5
    whole_variance: float = 8.0
    attended_variance: float = 16.0
    exclusion_variance: float = 9.0
