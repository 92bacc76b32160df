"""Every setting of the default method. `docs/method.md` explains the steps that they belong to.

Scores are standardised over the background, so most weights are in its standard deviations.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Background statistics.
    whitened_directions: int = 64
    whitening_power: float = 0.25
    """0.5 would be full whitening, which amplifies noise."""
    covariance_sample: int = 12_000
    concept_sample: int = 11_000
    """The windows, 128 pictures' worth, over which names and concepts are standardised."""
    background_numbers: int = 110_000_000
    """The background's windows are held as floats, so fewer pictures serve where each has many."""

    # Concept posterior.
    concept_sharpness: float = 1.5
    """The logit scale at which concepts compete for a window."""
    concept_gain: float = 2.3
    concept_cap: float = 3.0
    """One example's evidence for a concept levels off at this standard score."""
    concept_penalty: float = 3.0
    concept_tolerance: float = 2.0
    """A negative counts against a concept only beyond this much evidence."""
    concept_negative_weight: float = 0.4
    """At most. A firm no is often a near miss, and must not rule out the right concept."""
    concept_skew_prior: float = 1.2
    concept_rank_prior: float = 0.15
    concept_rank_offset: int = 50
    concept_tempering: float = 0.5
    """Evidence is divided by the number of examples to this power."""

    # Name posterior.
    name_sharpness: float = 6.0
    """Under a right name, the share of negatives that a positive outranks is Beta(this, 1)."""
    name_misses: float = 0.2
    """The share of positives in which even a right name sees nothing."""
    background_as_negatives: float = 3.0
    kinds_of_names: tuple[tuple[float, float], ...] = ((1.05, 0.85), (0.55, 0.1), (0.05, 0.05))
    """For each kind of task: a factor on every name's prior, and the chance of that kind."""

    most_confirming: int = 5
    confirming_share: float = 0.05
    """Up to so many yeses, all within this top share of a name's ranking, only confirm it."""

    # Per-label probe.
    concept_weight: float = 1.1
    visual_weight: float = 0.8
    visual_growth: float = 0.25
    """The visual weight grows with the number of examples to this power."""
    visual_weight_beside_name: float = 0.11
    visual_growth_beside_name: float = 0.8
    text_attention: float = 0.7
    shared_attention: float = 1.5
    ridge_penalty: float = 2.0
    examples_per_answer: int = 100
    """A probe learns from at most this many positives, and as many negatives."""

    # Boxes.
    iou_power: float = 2.0
    point_side: float = 0.15
    """The side of the box that a point stands for, as a share of the picture's."""
    box_attention: float = 1.0
    box_weight: float = 3.0
    box_weight_beside_name: float = 0.3
    box_shrinkage: float = 0.3
    """The box discriminant whitens fully, after adding this share of the mean variance."""
    box_penalty: float = 0.1
    box_scale_weight: float = 0.8
    """How far the sizes of a label's boxes decide its scale weights."""

    # Scoring.
    competition: float = 0.45
    no_label: float = 1.5
    """What a window's score must beat where no other label claims it."""
    companionship: float = 0.5
    """How much less two labels compete if the examples always show them together."""
    contained_from: float = 0.75
    """A label contains another if it gives that one's best pictures this share of its own top."""
    distinct_below: float = 0.5
    """And if the reverse share is below this. Otherwise the two are look-alikes."""
    small_window_weight: float = 3.0
    """The smallest windows' scale weight, where the whole picture's is 1."""

    # Refinement on the folder.
    ample_folder: int = 200
    """Learning from a smaller folder counts for less."""
    pseudo_label_share: float = 0.04
    pseudo_label_weight: float = 0.5
    pseudo_label_attention: float = 2.0
    self_training_weight: float = 0.5
    self_training_penalty: float = 1.5
    self_training_centre: float = 1.0
    self_training_slope: float = 4.0

    # Whole-image correction.
    logit_scale: float = 1.8
    correction_penalty: float = 0.3

    # Softmax regression, for labels that exclude each other.
    softmax_penalty: float = 0.5
    softmax_scale: float = 15.0
    softmax_none: float = 0.25
    """The regression's output at which a label and "none" are equally likely."""
    softmax_rounds: int = 3
    softmax_folder_weight: float = 0.1
    """A folder picture's weight in self-training, where an example's is 1."""
    softmax_prior: float = 0.8
    softmax_coverage: tuple[float, float] = (0.3, 0.5)
    """The prior rises over this range of the median picture's cosine to its nearest example."""
    most_shared_examples: float = 0.2
    """The prior falls to 0 as this share of the examples shows several labels."""

    # Tiles.
    tile_overlap: float = 0.125
    pixels_per_tile: int = 320
    smallest_to_tile: int = 448
    small_box: float = 0.07
    """Boxes with a shorter side than this share of the picture, one patch, call for tiles."""
    box_in_tile: float = 0.14
    """The share of a tile's side that such a box should have."""
    tile_prior: float = 0.85
    tile_trial: int = 12
    """The pictures on which tiles are tried."""
    tile_margin_gains: tuple[float, float] = (0.012, 0.017)
    """What the names' margins must gain, on the first quarter of those pictures and on all."""
    clearly_seen: float = 0.025
    """Names with this margin in whole pictures are not tried on tiles."""
    most_trial_tiles: int = 1_000
    tile_rank_gain: float = 0.4
    good_enough: float = 0.87
    """From this out-of-fold AUC, tiles are not tried."""

    # The gate, which skips tiles.
    gate_centre: float = 1.5
    gate_slope: float = 2.0
    """A cell holds something where a label's standard score passes this centre."""
    gate_penalty: float = 6.0
    gate_place_weight: float = 0.5
    fewest_for_gate: int = 50
    least_tile_share: float = 0.4
    most_added_error: float = 0.035
    """Skipping may add this share to the ranking's expected error, which is 1 - AP."""
    most_lost_by_a_label: float = 0.2
    """No tile is skipped if one label would lose this much AP at the least share of tiles."""

    # The patch encoder.
    alike_from: float = 0.8
    """It is tried on folders whose pictures have at least this mean cosine, as on a line."""
    patch_prior: float = 0.75
    patch_trial: int = 40
    rarity_attention: float = 1.5
    rarity_shrinkage: float = 0.1
    recognised_from: float = 0.0
    """A name with this margin over the concept bank is one that the main encoder knows."""

    # Stacking.
    stacking_prior: float = 8.0
    stacking_tempering: float = 0.5
    rank_floor: float = 0.02
    """Ranks within this top share count as about equally good."""
    least_weight: float = 0.15
    """A scorer with less weight is dropped, and costs nothing."""
