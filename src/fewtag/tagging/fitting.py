"""The one way to fit: from answers and their pictures to the contents of a tagger."""

from dataclasses import replace
from typing import Any

from fewtag._common.errors import FewtagError, listing
from fewtag._common.memo import Memo
from fewtag._common.progress import Progress, silent
from fewtag.core.task import FALSE_REJECTS, Background, Names, Task
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.views import Encoded, Pictures
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import LabelTable
from fewtag.tagging.contents import Contents, EncodedExamples, stored_folder_size
from fewtag.tagging.decision import DOUBT_FROM, doubt_threshold
from fewtag.tagging.long_pictures import PartShape, without_long
from fewtag.tagging.model import Model
from fewtag.tagging.naming import is_wording, read_names
from fewtag.tagging.pictures import offers_all
from fewtag.tagging.registry import DEFAULT_METHOD
from fewtag.tagging.rules import Rules
from fewtag.tagging.scorers import ModelPart, Scorers
from fewtag.tagging.updating import reusable_parts

_FEWEST_BESIDE_EXAMPLES = 2
_FEWEST_WITHOUT_EXAMPLES = 8
_FEWEST_TO_LIMIT_DOUBTS = 20
_A_CODE = "0"


class Fitter:
    """Does the work that depends on the folder once, and then fits any number of times.

    `folder` has up to `FOLDER_SAMPLE` distinct pictures, in order of content.
    """

    def __init__(
        self, model: Model, encoder: CachedEncoder, folder: Pictures, progress: Progress = silent
    ) -> None:
        self.model = model
        self.encoder = encoder
        self._folder = folder
        self._progress = progress
        self._last_prepared = Memo(1)
        self._last_names = Memo(1)
        self._last_for_doubts = Memo(1)

    def fit(
        self, examples: EncodedExamples, rules: Rules, earlier: Contents | None = None
    ) -> Contents:
        """Return what the examples teach.

        Labels that an `earlier` tagger learned from the same firm answers keep its scores.
        """
        labels = examples.table.labels
        parts = reusable_parts(earlier, examples, rules) if earlier else []
        # Unchanged labels keep their scores only if long pictures are still cut the same way.
        shape = earlier.scorers.picture_shape if earlier and parts else self._shape(examples, rules)
        columns = {label: column for column, label in enumerate(labels)}
        for part in parts:
            for label in part.columns:
                del columns[label]
        if columns:
            background, prepared = self._prepare(shape)
            task = self._task(examples, rules, background)
            fitted = self.model.method.fit(task, prepared)
            parts.append(ModelPart(fitted, columns))
        scorers = Scorers(parts, labels, shape)
        doubt_from = self._doubt_threshold(scorers, rules, earlier)
        return Contents(self.model, scorers, rules, examples, self._folder, doubt_from)

    def _prepare(self, shape: PartShape) -> tuple[Background, Any]:
        """Return the background, and the method's work on it. The last are kept."""

        def prepare() -> tuple[Background, Any]:
            background = Background.of(without_long(self._folder, shape), self.encoder.main)
            if not len(background.folder) and not len(background.generic):
                background = Background.of(self._folder, self.encoder.main)
            return background, self.model.method.prepare(background)

        return self._last_prepared.get(shape, prepare)

    def _shape(self, examples: EncodedExamples, rules: Rules) -> PartShape:
        """Return the shape of the pictures that teach the labels. Names describe any photo."""
        if examples.pictures:
            return PartShape.of(examples.pictures.sizes())
        return PartShape() if rules.unusual is None else PartShape.of(self._folder.sizes())

    def _task(self, examples: EncodedExamples, rules: Rules, background: Background) -> Task:
        assert examples.pictures is not None
        table = rules.with_implied_answers(examples.table)
        check_learnable(table, rules, self.model, self.encoder)
        task = Task(
            examples.pictures,
            table.answers,
            marks=examples.marks(),
            groups=rules.group_columns(),
            detail=rules.detail,
            asked=table.asked,
            unusual=None if rules.unusual is None else table.vocabulary.column(rules.unusual),
            false_rejects=rules.false_rejects or FALSE_REJECTS,
        )
        self._check_enough_pictures(task, background)
        if reads_names(self.model, self.encoder):
            task = replace(task, names=self._names(rules))
        return task

    def _check_enough_pictures(self, task: Task, background: Background) -> None:
        if background.is_enough_alone:
            return
        fewest = _FEWEST_BESIDE_EXAMPLES if len(task.examples) else _FEWEST_WITHOUT_EXAMPLES
        if len(background.usual(task)) < fewest:
            raise FewtagError(
                "There are too few images to tell the labels from. "
                "Fit with more unlabelled --images, or add examples that lack a label."
            )
        # Generic photos say nothing of what is usual on a production line.
        sound_examples = int((~task.present.any(1)).sum())
        if task.unusual is not None and max(len(self._folder), sound_examples) < fewest:
            raise FewtagError(
                "There are too few images to tell what is unusual. "
                "Fit with more unlabelled --images, or add examples that have no label."
            )

    def _names(self, rules: Rules) -> Names:
        """Return the labels' names as the encoder reads them. The last reading is kept."""
        vocabulary = Vocabulary(rules.vocabulary.written())
        if rules.unusual is not None:
            # What the unusual label is called says nothing of how its pictures look.
            vocabulary.descriptions[rules.unusual] = _A_CODE
        return self._last_names.get(
            tuple(vocabulary.written()),
            lambda: read_names(vocabulary, self.encoder, self._progress),
        )

    def _doubt_threshold(self, scorers: Scorers, rules: Rules, earlier: Contents | None) -> float:
        size = stored_folder_size(scorers.views)
        # The same pictures each time, on which the method may have kept its work.
        key = (size, scorers.picture_shape)
        usual = self._last_for_doubts.get(
            key, lambda: without_long(self._folder[:size], scorers.picture_shape)
        )
        if len(usual) < _FEWEST_TO_LIMIT_DOUBTS:
            background, _ = self._prepare(scorers.picture_shape)
            usual = Encoded.of(background.generic[:size])
        if len(usual) < _FEWEST_TO_LIMIT_DOUBTS or not offers_all(usual, scorers.views):
            return earlier.doubt_from if earlier else DOUBT_FROM
        return doubt_threshold(scorers.predict(usual), rules, scorers.cuts)


def reads_names(model: Model, encoder: CachedEncoder) -> bool:
    """Return whether a label can be learned from its name."""
    return model.method.reads_names and encoder.main.reads_text


def learnable(table: LabelTable, names_are_read: bool, unusual: str | None = None) -> list[bool]:
    """Return for each label whether it has a yes or a name that is read, or needs neither."""
    has_yes = table.present.sum(0) > 0
    can_learn = []
    for column, text in enumerate(table.vocabulary.texts()):
        has_name = names_are_read and is_wording(text)
        can_learn.append(bool(has_yes[column]) or has_name or table.labels[column] == unusual)
    return can_learn


def unlearnable(table: LabelTable, rules: Rules, model: Model, encoder: CachedEncoder) -> list[str]:
    """Return the labels that there is nothing to learn from yet."""
    can_learn = learnable(table, reads_names(model, encoder), rules.unusual)
    return [label for label, can in zip(table.labels, can_learn, strict=True) if not can]


def check_learnable(table: LabelTable, rules: Rules, model: Model, encoder: CachedEncoder) -> None:
    """Refuse labels that this model cannot learn."""
    inspects = rules.unusual is not None or rules.false_rejects is not None
    if inspects and model.design.method != DEFAULT_METHOD:
        raise FewtagError(
            f"The method {model.design.method} takes neither --unusual nor --false-rejects. "
            "Use the default one."
        )
    labels = unlearnable(table, rules, model, encoder)
    if labels and reads_names(model, encoder):
        raise FewtagError(
            f"No example shows {listing(labels)}, and the name is a code. "
            f"Add one, or describe it, as in '{labels[0]} = scratched lid'."
        )
    if labels:
        raise FewtagError(
            f"No example shows {listing(labels)}, and this method or encoder ignores names. "
            "Add one, or use the default ones."
        )
