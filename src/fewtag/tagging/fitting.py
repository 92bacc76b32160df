"""The one way to fit: from answers and their pictures to a tagger."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress, silent
from fewtag.core.task import MAX_DETAIL, Background, Names, Task
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.views import Pictures
from fewtag.labels.groups import WrittenGroups, resolve_groups, with_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import LabelTable
from fewtag.tagging.decision import Rules
from fewtag.tagging.model import Model
from fewtag.tagging.naming import is_wording, read_names
from fewtag.tagging.scorers import ModelPart, Scorers, only_for
from fewtag.tagging.storing import Contents
from fewtag.tagging.support import SupportSet
from fewtag.tagging.tagger import Tagger
from fewtag.tagging.updating import unchanged_labels

_FEWEST_BESIDE_EXAMPLES = 2
_FEWEST_FOR_NAMES = 8


class Fitter:
    """Does the work that depends on the folder once, and then fits any number of taggers.

    `folder` has up to `FOLDER_SAMPLE` distinct pictures, in order of content.
    """

    def __init__(
        self, model: Model, encoder: CachedEncoder, folder: Pictures, progress: Progress = silent
    ) -> None:
        self.model, self.encoder, self._progress = model, encoder, progress
        self._background = Background.of(folder, encoder.main)
        self._prepared = model.method.prepare(self._background)
        self._last_read: tuple[list[str], Names] | None = None

    def learnable(self, table: LabelTable) -> list[bool]:
        return learnable(table, reads_names(self.model, self.encoder))

    def fit(
        self,
        table: LabelTable,
        pictures: Pictures,
        digests: Sequence[str],
        *,
        groups: WrittenGroups | None = None,
        at_most_one: WrittenGroups | None = None,
        cuts: Mapping[str, float] | None = None,
        detail: int | None = None,
        reuse: Tagger | None = None,
    ) -> Tagger:
        """Row i of `table` is `pictures[i]`, whose content has `digests[i]`.

        Labels that an earlier tagger, `reuse`, learned from the same firm answers keep its scores.
        """
        support = SupportSet(table, digests, pictures, self._background.folder)
        resolved = resolve_groups(groups or {}, table.vocabulary, at_most_one)
        rules, labels = Rules(table.vocabulary, resolved).with_cuts(cuts or {}), table.labels
        old = reuse.contents if reuse else None
        check_detail(detail := old.detail if old and detail is None else detail)
        same = unchanged_labels(old, support, rules) if old and old.detail == detail else set()
        parts = only_for(old.scorers.parts, same) if old else []
        if columns := {label: at for at, label in enumerate(labels) if label not in same}:
            model = self.model.method.fit(self._task(support, rules, detail), self._prepared)
            parts.append(ModelPart(model, columns))
        contents = Contents(self.model, Scorers(parts, labels), rules, support, detail)
        return Tagger(contents, self.encoder)

    def _task(self, support: SupportSet, rules: Rules, detail: int | None) -> Task:
        table, named = (
            with_groups(support.table, rules.groups),
            reads_names(self.model, self.encoder),
        )
        check_learnable(table, named)
        assert support.examples is not None
        marks = support.marks()
        groups = rules.group_columns()
        task = Task(support.examples, table.answers, None, marks, groups, detail, table.asked)
        fewest = _FEWEST_BESIDE_EXAMPLES if table.rows else _FEWEST_FOR_NAMES
        if not self._background.is_enough_alone and len(self._background.usual(task)) < fewest:
            raise FewtagError(
                "There are too few images to tell the labels from. "
                "Fit with more unlabelled --images, or add examples that lack a label."
            )
        return replace(task, names=self._read(table.vocabulary)) if named else task

    def _read(self, vocabulary: Vocabulary) -> Names:
        texts, last = vocabulary.texts(), self._last_read
        if last is None or last[0] != texts:
            self._last_read = last = texts, read_names(vocabulary, self.encoder, self._progress)
        return last[1]


def reads_names(model: Model, encoder: CachedEncoder) -> bool:
    return model.method.reads_names and encoder.main.reads_text


def learnable(table: LabelTable, named: bool) -> list[bool]:
    """Which labels have an example or, if names are read, a name that means something."""
    pairs = zip(table.vocabulary.texts(), table.present.sum(0), strict=True)
    return [bool(shown) or (named and is_wording(text)) for text, shown in pairs]


def check_learnable(table: LabelTable, named: bool) -> None:
    if lacking := list(compress(table.labels, np.logical_not(learnable(table, named)))):
        cause, cure = "this method or encoder ignores names", "use the default ones"
        if named:
            cause, cure = "the name is a code", f"describe it, as in '{lacking[0]} = scratched lid'"
        raise FewtagError(f"No example shows {listing(lacking)}, and {cause}. Add one, or {cure}.")


def check_detail(detail: int | None) -> None:
    if detail is not None and detail not in range(1, MAX_DETAIL + 1):
        raise FewtagError(f"--detail is {detail}. Give a whole number from 1 to {MAX_DETAIL}.")
