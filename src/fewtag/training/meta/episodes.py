"""Episodes as users bring them: any kind of folder, names or codes, and examples of any kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.core.task import Background, Mark, Names, Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import Encoded
from fewtag.labels.table import Answer
from fewtag.regions.method import Regions
from fewtag.regions.prior import ranking_and_features
from fewtag.regions.standardising import standardised
from fewtag.tagging.naming import NAME_PRIOR
from fewtag.training.meta.pools import Pool, draw_folder

EPISODES_PER_FOLDER = 12
_SHOTS = (1, 1, 1, 1, 1, 2, 3, 5, 5, 5, 5, 15)
_WAYS = (1, 1, 2, 4, 8, 16, 16, 16, 28)
_FOLDER_SIZES = (0, 0, 30, 30, 60, 110, 110, 200, 300, 300, 450, 600)
_TESTED_WITHOUT_FOLDER = 200
_MOST_EXAMPLES = 130
# Commoner words, such as "road", are often there without being a label of the set.
_RARE_WORDS_FROM = 700
_UNLIKE_THE_LABELS = 0.3
_MADE_UP = -1


@dataclass(frozen=True)
class Episode:
    """One fit, as the calibrator meets it, and the truth that it is judged by.

    inputs: (labels, features). scores: (images, labels), standard ones. truth: (images, labels).
    """

    kind: str
    inputs: Floats
    scores: Floats
    truth: Mask


@dataclass(frozen=True)
class _Labels:
    """truth: (pool images, ways). vectors: (ways, dim), of their names; zeros for a code.

    columns: (ways,), in the pool, or `_MADE_UP`.
    """

    truth: Mask
    vectors: Floats
    columns: Indices


class FolderEpisodes:
    """One folder and its episodes. They depend on the pools and on `random` alone."""

    def __init__(
        self,
        method: Regions,
        pool: Pool,
        foreign_pools: Sequence[Pool],
        generic: Features,
        random: np.random.Generator,
        themed: bool = False,
    ) -> None:
        """`foreign_pools` are other domains, whose examples show nothing that the folder has.

        If `themed`, one label has a chosen share of the folder. Otherwise that is left to chance.
        """
        self._pool = pool
        self._foreign_pools = foreign_pools
        self._random = random
        self._bank = method.bank
        # Without generic photos, nothing can stand in for a folder.
        size = int(random.choice([size for size in _FOLDER_SIZES if size or len(generic)]))
        self._drawn = draw_folder(pool, size or _TESTED_WITHOUT_FOLDER, themed, random)
        self._has_folder = size > 0
        rows = self._drawn.rows if self._has_folder else self._drawn.rows[:0]
        self._folder = method.prepare(Background(Encoded.of(pool.features[rows]), generic))

    def of_all_kinds(self) -> Iterator[Episode]:
        """Yield episodes from names alone, from examples, and from foreign examples."""
        # A small folder is topped up with the examples, so each episode has all its work to do.
        is_cheap = self._folder.background.is_enough_alone
        count = EPISODES_PER_FOLDER if is_cheap else EPISODES_PER_FOLDER // 6
        kinds = self._random.choice(["names", "examples", "foreign"], count, p=[0.1, 0.85, 0.05])
        for kind in kinds:
            if kind == "names" and self._pool.names:
                yield from self._from_names(may_confirm=self._has_folder)
            elif kind == "foreign" and self._foreign_pools and self._has_folder:
                yield self._from_foreign_examples()
            else:
                yield from self._from_examples()

    def from_names_alone(self) -> Iterator[Episode]:
        """Yield episodes with no examples, which cost far less."""
        for _ in range(EPISODES_PER_FOLDER // 2):
            yield from self._from_names(may_confirm=False)

    def from_single_names(self) -> Iterator[Episode]:
        """Yield episodes of one name each, for a pool whose names are synonyms of each other."""
        for _ in range(EPISODES_PER_FOLDER):
            labels = self._labels(1, "real")
            yield self._play("names", labels, np.zeros(labels.truth.shape, np.uint8))

    def from_similar_names(self) -> Iterator[Episode]:
        """Yield episodes of the theme's name beside names like it, as of trains beside buses."""
        pool = self._pool
        theme = self._drawn.theme
        assert pool.names is not None and theme is not None
        directions = unit(pool.names.vectors - self._bank.mean)
        _, *most_similar = np.argsort(-directions @ directions[theme])
        for count in (1, 2, 2, 4):
            similar = self._random.permutation(most_similar[: 2 * count + 2])[:count]
            columns = np.append(similar, theme)
            labels = _Labels(pool.present[:, columns], pool.names.vectors[columns], columns)
            yield self._play("names", labels, np.zeros(labels.truth.shape, np.uint8))

    def _from_names(self, may_confirm: bool) -> Iterator[Episode]:
        """Yield an episode from names, and perhaps one with answers for their best pictures."""
        random = self._random
        absent = random.choice(["none", "some", "all"], p=[0.5, 0.35, 0.15])
        has_rare_words = len(self._bank.words) > _RARE_WORDS_FROM
        if absent == "all" and has_rare_words:
            labels = self._with_absent_names(self._labels(0, "real"), random.choice([1, 4, 12, 12]))
        else:
            labels = self._labels(random.choice(_WAYS), "real")
            if absent == "some" and has_rare_words:
                labels = self._with_absent_names(labels, int(random.integers(1, 5)))
        answers = np.zeros(labels.truth.shape, np.uint8)
        episode = self._play("names", labels, answers)
        yield episode
        if not may_confirm:
            return

        count = min(random.choice([1, 2, 3, 5, 10, 10]), _MOST_EXAMPLES // len(labels.columns))
        best_rows = self._drawn.rows[np.argsort(-episode.scores, 0)[:count]]
        for label, rows in enumerate(best_rows.T):
            answers[rows, label] = np.where(labels.truth[rows, label], Answer.YES, Answer.NO)
        yield self._play(f"best {count}", labels, answers)

    def _from_examples(self) -> Iterator[Episode]:
        random = self._random
        naming = str(random.choice(["real", "codes", "wrong"], p=[0.47, 0.43, 0.1]))
        labels = self._labels(random.choice(_WAYS), naming)
        for truth in labels.truth.T:
            # Some labels are broad, and cover several kinds of thing. Some cannot be seen at all.
            if random.random() < 0.04:
                truth |= self._pool.present[:, random.choice(self._pool.usable_labels, 2)].any(1)
            elif random.random() < 0.02:
                random.shuffle(truth)
        shots = int(random.choice(_SHOTS))
        answers = _draw_answers(self._pool, labels, shots, self._drawn.outside, random)
        if (answers == Answer.YES).any():
            yield self._play(f"{naming} {shots}", labels, answers, boxed=random.random() < 0.3)

    def _from_foreign_examples(self) -> Episode:
        random = self._random
        pool = self._foreign_pools[int(random.integers(len(self._foreign_pools)))]
        columns = random.permutation(pool.usable_labels)[: random.choice(_WAYS)]
        vectors = np.zeros((len(columns), pool.features.whole.shape[1]), np.float32)
        if pool.names and random.random() < 0.5:
            vectors = pool.names.vectors[columns]
        labels = _Labels(pool.present[:, columns], vectors, columns)
        every_row = np.arange(len(pool.present))
        answers = _draw_answers(pool, labels, int(random.choice(_SHOTS)), every_row, random)
        rows = np.flatnonzero(answers.any(1))
        task = Task(Encoded.of(pool.features[rows]), answers[rows], _names(vectors))
        return self._episode("foreign", task, np.zeros((len(self._drawn.rows), len(columns)), bool))

    def _labels(self, ways: int, naming: str) -> _Labels:
        """Return up to `ways` labels. Those that the folder shows teach more, and are likelier."""
        random = self._random
        pool = self._pool
        usable = pool.usable_labels
        chances = pool.present[np.ix_(self._drawn.rows, usable)].mean(0) ** 0.6 + 0.03
        chances[usable == self._drawn.theme] += chances.sum()
        columns = random.choice(usable, min(ways, len(usable)), False, chances / chances.sum())
        vectors = np.zeros((len(columns), pool.features.whole.shape[1]), np.float32)
        if pool.names and naming != "codes":
            wrong_share = random.choice([0.3, 1]) if naming == "wrong" else 0
            is_wrong = random.random(len(columns)) < wrong_share
            called = np.where(is_wrong, random.choice(usable, len(columns)), columns)
            vectors = pool.names.vectors[called]
        return _Labels(pool.present[:, columns], vectors, columns)

    def _with_absent_names(self, labels: _Labels, count: int) -> _Labels:
        """Return the labels and `count` more, named for things that the domain does not have."""
        assert self._pool.names is not None
        known = unit(self._pool.names.vectors - self._bank.mean)
        is_absent = (self._bank.directions @ known.T).max(1) < _UNLIKE_THE_LABELS
        is_absent[:_RARE_WORDS_FROM] = False
        words = self._random.choice(np.flatnonzero(is_absent), count)
        return _Labels(
            truth=np.pad(labels.truth, [(0, 0), (0, count)]),
            vectors=np.concatenate([labels.vectors, self._bank.vectors[words]]),
            columns=np.pad(labels.columns, (0, count), constant_values=_MADE_UP),
        )

    def _play(
        self, kind: str, labels: _Labels, answers: NDArray[np.uint8], boxed: bool = False
    ) -> Episode:
        """Return the episode of `answers` (pool images, ways), without codes that have no yes."""
        learnable = (answers == Answer.YES).any(0) | labels.vectors.any(1)
        rows = np.flatnonzero(answers.any(1))
        columns = labels.columns[learnable]
        answers = answers[np.ix_(rows, learnable)]
        marks = []
        for example, label in np.argwhere(answers == Answer.YES).tolist():
            box = self._pool.boxes.get((rows[example], columns[label]))
            if boxed and box:
                marks.append(Mark(example, label, box))
        examples = Encoded.of(self._pool.features[rows])
        task = Task(examples, answers, _names(labels.vectors[learnable]), marks)
        return self._episode(kind, task, labels.truth[np.ix_(self._drawn.rows, learnable)])

    def _episode(self, kind: str, task: Task, truth: Mask) -> Episode:
        ranking, features = ranking_and_features(task, self._folder)
        usual = ranking.evidence.background
        scores = usual[: len(truth)]
        if len(self._folder.background.distinct) != len(truth):
            tested = self._pool.features[self._drawn.rows]
            scorers = [fit.scorer for fit in ranking.fits]
            scores = np.sum(
                [scorer.score(scorer.windows_of(tested)).scores for scorer in scorers], 0
            )
        return Episode(kind, features, standardised(scores, usual), truth)


def _names(vectors: Floats) -> Names:
    """Return the names of `vectors` (ways, dim), in which zeros stand for a code."""
    return Names(vectors, np.where(vectors.any(1), NAME_PRIOR, 0).astype(np.float32))


def _draw_answers(
    pool: Pool, labels: _Labels, shots: int, rows: Indices, random: np.random.Generator
) -> NDArray[np.uint8]:
    """Return answers (pool images, ways) on some `rows`: random positives, or the clearest."""
    wants_clearest = random.random() < 0.2
    rows = random.permutation(rows)
    chosen: list[int] = []
    for label in random.permutation(len(labels.columns)):
        positives = rows[labels.truth[rows, label]]
        if wants_clearest and pool.names:
            name = pool.names.vectors[labels.columns[label]]
            positives = positives[np.argsort(-unit(pool.features.whole[positives]) @ name)]
        missing = min(shots - int(labels.truth[chosen, label].sum()), _MOST_EXAMPLES - len(chosen))
        chosen += positives[~np.isin(positives, chosen)][: max(missing, 0)].tolist()
    if random.random() < 0.25:
        without_labels = rows[~labels.truth[rows].any(1)]
        chosen += without_labels[: random.integers(1, 3 * shots + 1)].tolist()
    answers = np.zeros(labels.truth.shape, np.uint8)
    answers[chosen] = _as_written(labels.truth[chosen], shots, random)
    return answers


def _as_written(present: Mask, shots: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """Return the answers (examples, ways) of a person who lists all labels, some, or one."""
    style = random.choice(
        ["listed", "firm", "partial", "filed", "single"], p=[0.6, 0.13, 0.08, 0.07, 0.12]
    )
    rest = {"firm": Answer.NO, "filed": Answer.UNFILED, "single": Answer.UNKNOWN}
    otherwise = rest.get(style, Answer.UNLISTED)
    answers = np.where(present, Answer.YES, otherwise)
    if style in ("partial", "filed", "single"):
        answers[present & (present.cumsum(0) > shots)] = otherwise
    answers[~present.any(1)] = Answer.NO
    return answers.astype(np.uint8)
