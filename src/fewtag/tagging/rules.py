"""What a person has laid down for a tagger, besides the answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag.core.task import MAX_DETAIL, Group
from fewtag.labels.groups import Groups, with_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable


@dataclass(frozen=True)
class Rules:
    """The labels of `vocabulary`, and the person's choices for them, in its spelling.

    cuts: the cuts that the person moved.
    detail: how many tiles span a picture's longer side. With None, fitting decides.
    unusual: the label for whatever is unlike the sound pictures, if there is one.
    false_rejects: the share of sound pictures that may be tagged, if not the default one.
    """

    vocabulary: Vocabulary
    groups: Groups = field(default_factory=dict)
    cuts: dict[str, float] = field(default_factory=dict)
    detail: int | None = None
    unusual: str | None = None
    false_rejects: float | None = None

    def __post_init__(self) -> None:
        check_detail(self.detail)
        check_false_rejects(self.false_rejects)
        for name, group in self.groups.items():
            if self.unusual in group.labels:
                raise FewtagError(
                    f"{self.unusual!r} is for anything unusual, so it excludes no other label. "
                    f"Take it out of the group {name!r}."
                )

    def with_cuts(self, cuts: Mapping[str, float]) -> "Rules":
        """Return the rules with these cuts moved too."""
        moved = dict(self.cuts)
        for label, cut in cuts.items():
            if not 0 <= cut <= 1:
                raise FewtagError(f"The cut for {label!r} is {cut}. Give one from 0 to 1.")
            moved[spelled(label, self.vocabulary)] = float(cut)
        return replace(self, cuts=moved)

    def groups_where(self, required: bool) -> dict[str, list[str]]:
        """Return the groups of exactly one label if `required`, and else those of at most one."""
        groups = self.groups.items()
        return {name: list(group.labels) for name, group in groups if group.required == required}

    def group_columns(self) -> list[Group]:
        """Return the groups as a method takes them."""
        groups = []
        for group in self.groups.values():
            columns = tuple(self.vocabulary.column(label) for label in group.labels)
            groups.append(Group(columns, group.required))
        return groups

    def cuts_from(self, learned: Floats) -> Floats:
        """Return each label's cut (labels,): the person's, or else the `learned` one.

        In a group of exactly one label, the best wins whatever its score, so the cut is 0.
        """
        cuts = learned.astype(np.float64)
        for group in self.group_columns():
            if group.required:
                cuts[list(group.columns)] = 0
        for label, cut in self.cuts.items():
            cuts[self.vocabulary.column(label)] = cut
        return cuts

    def with_implied_answers(self, table: LabelTable) -> LabelTable:
        """Return the table with the answers that follow from the groups and the unusual label."""
        if self.unusual is not None:
            table = _with_sound_pictures(table, self.vocabulary.column(self.unusual))
        return with_groups(table, self.groups)


def spelled(label: str, vocabulary: Vocabulary) -> str:
    """Return the label as the vocabulary spells it."""
    return vocabulary.names[vocabulary.column(label)]


def check_detail(detail: int | None) -> None:
    """Refuse a number of tiles that no method takes."""
    if detail is not None and detail not in range(1, MAX_DETAIL + 1):
        raise FewtagError(f"--detail is {detail}. Give a whole number from 1 to {MAX_DETAIL}.")


def check_false_rejects(share: float | None) -> None:
    """Refuse a budget of false rejects that is no share."""
    if share is not None and not 0 < share < 1:
        raise FewtagError(
            f"--false-rejects is {share:g}. Give a share between 0 and 1, such as 0.05 for 5%."
        )


def _with_sound_pictures(table: LabelTable, unusual: int) -> LabelTable:
    """Return the table in which a sound picture is a firm no for every label.

    A picture is sound if it has no yes, and was listed with no label or with a no for every
    flaw. Asked noes do not count: a question about cracks says nothing of other flaws.
    """
    answers = table.answers.copy()
    volunteered = ~table.asked
    unlabelled = np.array([row.unlabelled for row in table.rows], bool)
    has_yes = table.present.any(1)

    sound = unlabelled & ~has_yes
    flaw_noes = np.delete((answers == Answer.NO) & volunteered, unusual, axis=1)
    if flaw_noes.shape[1]:
        sound |= flaw_noes.all(1) & ~has_yes
    answers[sound] = Answer.NO

    # Who lists a known flaw does not mean that the part is usual.
    only_left_out = answers[:, unusual] < Answer.NO
    once_sound = unlabelled & volunteered[:, unusual] & ~table.present[:, unusual]
    answers[has_yes & (only_left_out | once_sound), unusual] = Answer.UNKNOWN
    return replace(table, answers=answers)
