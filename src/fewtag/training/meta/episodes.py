"""Episodes as users bring them: any kind of folder, names or codes, and examples of any kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.core.task import Background, Mark, Names, Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import Encoded
from fewtag.labels.results import Box
from fewtag.labels.table import Answer
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.method import Regions, UncalibratedFit
from fewtag.regions.windows import standardised
from fewtag.tagging.naming import NAME_PRIOR

EPISODES_PER_FOLDER = 12
FEWEST_PER_LABEL = 8
_SHOTS = (1, 1, 1, 1, 2, 3, 5, 5, 5, 5, 12)
_WAYS = (1, 1, 2, 4, 8, 16, 16, 16, 28)
_FOLDER_SIZES = (0, 0, 30, 60, 120, 200, 300, 300, 450, 600, 600, 1_000)
_TESTED_WITHOUT_FOLDER = 250
_MOST_EXAMPLES = 130
# Commoner words, such as "road", are often there without being a label of the set.
_RARE_WORDS_FROM = 700
_UNLIKE_THE_LABELS = 0.3


@dataclass(frozen=True)
class Pool:
    """The training pictures of one domain. present: (images, labels).

    boxes: by image and label. families: (images,), equal for shots of one thing, if known.
    """

    features: Features
    present: Mask
    names: Names | None
    boxes: Mapping[tuple[int, int], Box] = field(default_factory=dict)
    families: Indices | None = None


@dataclass(frozen=True)
class Played:
    """inputs: (labels, features). scores: (images, labels), standard ones. truth: the same."""

    kind: str
    inputs: Floats
    scores: Floats
    truth: Mask


@dataclass(frozen=True)
class _Labels:
    """truth: (pool images, ways). columns: (ways,), in the pool, or -1 for a made-up label."""

    truth: Mask
    names: Names
    columns: Indices


class Round:
    """One folder and its episodes. They depend on the pools and on `random` alone."""

    def __init__(
        self,
        method: Regions,
        pool: Pool,
        others: Sequence[Pool],
        generic: Features,
        random: np.random.Generator,
    ) -> None:
        """`others` are other domains, whose examples show nothing that the folder has."""
        self.pool, self.others, self.random, self.bank = pool, others, random, method.bank
        self.usable = np.flatnonzero(pool.present.sum(0) >= FEWEST_PER_LABEL)
        size = int(random.choice(_FOLDER_SIZES if len(generic) else _FOLDER_SIZES[2:]))
        self.tested, self.outside, self.favoured = self._split(max(size, _TESTED_WITHOUT_FOLDER))
        self.inside = self.tested[:size]
        background = Background(Encoded.of(pool.features[self.inside]), generic)
        self.folder: PreparedFolder = method.prepare(background)
        self.tested = self.inside if background.is_enough_alone else self.tested

    def episodes(self) -> Iterator[Played]:
        for _ in range(EPISODES_PER_FOLDER):
            kind, bare = (
                self.random.random(),
                0.3 if self.folder.background.is_enough_alone else 0.6,
            )
            if kind < bare and self.pool.names:
                yield from self._by_name()
            elif kind > 0.95 and self.others and len(self.inside):
                yield self._foreign()
            else:
                yield from self._by_examples()

    def by_name_alone(self) -> Iterator[Played]:
        """Episodes with no examples, which cost far less."""
        for _ in range(EPISODES_PER_FOLDER // 2):
            yield next(self._by_name())

    def _split(self, size: int) -> tuple[Indices, Indices, int | None]:
        """The folder, the rest, and a label that the folder has everywhere.

        The folder's labels are as common as in the pool, or absent, rare or common.
        """
        random, shown = self.random, self.pool.present[:, self.usable]
        families = np.arange(len(shown)) if self.pool.families is None else self.pool.families
        free = (random.random(families.max() + 1) > 1 / 3)[families]
        outside, kind, chances, favoured = np.flatnonzero(~free), random.random(), 1.0 * free, None
        lacking = shown[:, random.random(shown.shape[1]) < 0.08].any(1)
        if kind > 0.3 and lacking.mean() < 0.5:
            chances *= ~lacking
        if kind < 0.1:
            column = random.choice(shown.shape[1], p=shown.sum(0) / shown.sum())
            chances *= np.where(shown[:, column], 1, random.choice([0, 0, 0.02]))
            favoured = int(self.usable[column])
        elif kind > 0.7:
            wanted = np.exp(random.uniform(np.log(0.05), np.log(1.5), shown.shape[1]))
            wanted *= random.random(len(wanted)) < random.uniform(0.05, 0.3)
            chances *= random.uniform(0.05, 0.5) + shown @ (wanted / shown.mean(0))
        if np.count_nonzero(chances) < FEWEST_PER_LABEL:
            chances = 1.0 * free
        size = min(size, int(np.count_nonzero(chances)))
        return random.choice(len(shown), size, False, chances / chances.sum()), outside, favoured

    def _labels(self, ways: int, naming: str) -> _Labels:
        random, pool = self.random, self.pool
        # Labels that the folder shows teach more, so they are likelier.
        chances = pool.present[np.ix_(self.tested, self.usable)].mean(0) ** 0.6 + 0.03
        chances[self.usable == self.favoured] *= 10
        columns = random.choice(
            self.usable, min(ways, len(chances)), False, chances / chances.sum()
        )
        vectors = np.zeros((len(columns), pool.features.whole.shape[1]), np.float32)
        if pool.names and naming != "codes":
            wrong = random.random(len(columns)) < random.choice([0.3, 1]) * (naming == "wrong")
            called = np.where(wrong, random.choice(self.usable, len(columns)), columns)
            vectors = pool.names.vectors[called]
        return _Labels(pool.present[:, columns], _names(vectors), columns)

    def _with_absent(self, labels: _Labels, count: int) -> _Labels:
        """With names of things that the domain does not have."""
        if self.pool.names is None or len(self.bank.words) <= _RARE_WORDS_FROM:
            return labels
        known = unit(self.pool.names.vectors - self.bank.mean)
        unlike = (self.bank.directions @ known.T).max(1) < _UNLIKE_THE_LABELS
        words = self.random.choice(np.flatnonzero(unlike[_RARE_WORDS_FROM:]), count)
        vectors = np.concatenate(
            [labels.names.vectors, self.bank.vectors[words + _RARE_WORDS_FROM]]
        )
        columns = np.pad(labels.columns, (0, count), constant_values=-1)
        return _Labels(np.pad(labels.truth, [(0, 0), (0, count)]), _names(vectors), columns)

    def _by_name(self) -> Iterator[Played]:
        random, kind = self.random, self.random.random()
        labels = self._labels(int(random.choice(_WAYS)), "real")
        if kind < 0.2 and len(self.bank.words) > _RARE_WORDS_FROM:
            labels = self._with_absent(self._labels(0, "real"), int(random.choice([1, 4, 12, 12])))
        elif kind < 0.45:
            labels = self._with_absent(labels, int(random.integers(1, 5)))
        nothing = np.zeros((len(labels.truth), len(labels.columns)), np.uint8)
        yield (played := self._play("names", labels, nothing))
        if len(self.inside) and random.random() < (0.3 if kind < 0.2 else 0.9):
            yield from self._asked(labels, nothing, played)

    def _by_examples(self) -> Iterator[Played]:
        random = self.random
        naming = str(random.choice(["real", "codes", "wrong"], p=[0.47, 0.43, 0.1]))
        labels, shots = self._labels(int(random.choice(_WAYS)), naming), int(random.choice(_SHOTS))
        truth = labels.truth
        # Some labels are broad, and cover several kinds of thing. Some cannot be seen at all.
        for column in np.flatnonzero(random.random(truth.shape[1]) < 0.05):
            truth[:, column] |= self.pool.present[:, random.choice(self.usable, 2)].any(1)
        for column in np.flatnonzero(random.random(truth.shape[1]) < 0.03):
            truth[:, column] = random.permutation(truth[:, column])
        answers = self._examples(self.pool, labels, shots, self.outside)
        if not (answers == Answer.YES).any():
            return
        yield (played := self._play(f"{naming} {shots}", labels, answers, random.random() < 0.3))
        whole = played.truth.shape[1] == truth.shape[1]
        if len(self.inside) and whole and shots <= 2 and random.random() < 0.35:
            yield from self._asked(labels, answers, played)

    def _foreign(self) -> Played:
        other = self.others[int(self.random.integers(len(self.others)))]
        usable = np.flatnonzero(other.present.sum(0) >= FEWEST_PER_LABEL)
        columns = self.random.permutation(usable)[: self.random.choice(_WAYS)]
        named = other.names is not None and self.random.random() < 0.5
        vectors = np.zeros((len(columns), other.features.whole.shape[1]), np.float32)
        vectors = other.names.vectors[columns] if other.names and named else vectors
        names = _names(vectors)
        labels, every = _Labels(other.present[:, columns], names, columns), len(other.present)
        answers = self._examples(other, labels, int(self.random.choice(_SHOTS)), np.arange(every))
        rows = np.flatnonzero(answers.any(1))
        task = Task(Encoded.of(other.features[rows]), answers[rows], names)
        return self._scored("foreign", task, np.zeros((len(self.tested), len(columns)), bool))

    def _examples(
        self, pool: Pool, labels: _Labels, shots: int, rows: Indices
    ) -> NDArray[np.uint8]:
        """Answers (pool images, ways). The positives are drawn at random, or are the clearest."""
        random, truth, chosen = self.random, labels.truth, list[int]()
        clearest, rows = random.random() < 0.2 and pool.names is not None, random.permutation(rows)
        for column in random.permutation(truth.shape[1]):
            found = rows[truth[rows, column]]
            if clearest and pool.names:
                clarity = (
                    unit(pool.features.whole[found]) @ pool.names.vectors[labels.columns[column]]
                )
                found = found[np.argsort(-clarity)]
            missing = min(shots - int(truth[chosen, column].sum()), _MOST_EXAMPLES - len(chosen))
            chosen += [one for one in found[: 2 * shots] if one not in chosen][: max(missing, 0)]
        if random.random() < 0.25:
            chosen += rows[~truth[rows].any(1)][: random.integers(1, 3 * shots + 1)].tolist()
        answers = np.zeros(truth.shape, np.uint8)
        answers[chosen] = _written(truth[chosen], shots, random)
        return answers

    def _asked(
        self, labels: _Labels, answers: NDArray[np.uint8], played: Played
    ) -> Iterator[Played]:
        """True answers about the folder's best-ranked pictures, or about some further down."""
        random, answers = self.random, answers.copy()
        ranking = np.argsort(-played.scores[: len(self.inside)], 0)
        best_first, ways = random.random() < 0.6, len(labels.columns)
        for count in np.sort(random.choice([1, 2, 3, 5, 10, 10, 20], 2 if ways < 5 else 1)):
            count = min(count, _MOST_EXAMPLES // ways, len(ranking))
            for column in range(ways):
                deepest = np.log(max(len(ranking) * random.uniform(0.1, 0.7), 1))
                places = np.exp(random.uniform(0, deepest, count)).astype(np.intp) - 1
                rows = self.inside[ranking[np.arange(count) if best_first else places, column]]
                answers[rows, column] = np.where(labels.truth[rows, column], Answer.YES, Answer.NO)
            yield self._play(f"{'best' if best_first else 'asked'} {count}", labels, answers)

    def _play(
        self, kind: str, labels: _Labels, answers: NDArray[np.uint8], boxed: bool = False
    ) -> Played:
        # A code with no example cannot be learned.
        able = (answers == Answer.YES).any(0) | (labels.names.prior > 0)
        rows, columns = np.flatnonzero(answers.any(1)), labels.columns[able]
        answers = answers[np.ix_(rows, able)]
        marks = [
            Mark(row, label, box)
            for row, label in np.argwhere((answers == Answer.YES) & boxed).tolist()
            if (box := self.pool.boxes.get((rows[row], columns[label])))
        ]
        names = Names(labels.names.vectors[able], labels.names.prior[able])
        task = Task(Encoded.of(self.pool.features[rows]), answers, names, marks)
        return self._scored(kind, task, labels.truth[np.ix_(self.tested, able)])

    def _scored(self, kind: str, task: Task, truth: Mask) -> Played:
        ranking = UncalibratedFit.fit(task, self.folder)
        scores = usual = ranking.evidence.background
        if len(usual) != len(self.tested) or not self.folder.background.is_enough_alone:
            tested = self.pool.features[self.tested]
            scores = np.sum([scorer.score(tested).scores for scorer in ranking.scorers], 0)
        return Played(kind, ranking.features, standardised(scores, usual), truth)


def _names(vectors: Floats) -> Names:
    """From (ways, dim), in which zeros stand for a code."""
    return Names(vectors, NAME_PRIOR * np.sign((vectors**2).sum(1)))


def _written(present: Mask, shots: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """The answers (examples, ways) of a person who lists all, some, or only what was asked."""
    style = random.choice(
        ["listed", "firm", "partial", "filed", "asked"], p=[0.6, 0.15, 0.1, 0.07, 0.08]
    )
    others = {"firm": Answer.NO, "filed": Answer.UNFILED}.get(style, Answer.UNLISTED)
    answers = np.where(present, Answer.YES, others)
    if style in ("partial", "filed"):
        answers[present & (present.cumsum(0) > shots)] = others
    if style == "asked":
        asked = random.random(present.shape) < random.uniform(0, 0.4)
        answers = np.where(present, Answer.YES, np.where(asked, Answer.NO, Answer.UNKNOWN))
    answers[~present.any(1)] = Answer.NO
    return answers.astype(np.uint8)
