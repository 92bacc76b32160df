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
    images_for_concepts: int = 128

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

    # Scoring.
    competition: float = 0.45
    no_label: float = 1.5
    """What a window's score must beat where no other label claims it."""
    companionship: float = 0.5
    """How much less two labels compete if the examples always show them together."""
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
