"""The work on the folder, done once for each way of looking at it."""

from functools import cached_property, partial

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag._common.memo import Memo
from fewtag.core.task import Background, Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.regions.bags import PATCHES, ViewSet, bags_of
from fewtag.regions.concepts import ConceptBank, Concepts
from fewtag.regions.oddness import ODDEST_PATCHES, Reference
from fewtag.regions.scorer import Scorer
from fewtag.regions.settings import Settings
from fewtag.regions.statistics import Statistics
from fewtag.regions.summary import Summary
from fewtag.regions.tasks import likeness
from fewtag.regions.windows import Windows, blocks_of

TRIAL_PICTURES = 40
"""How much of the folder the patch encoder sees before it has shown that it helps."""
# The background's windows are held as floats, so fewer pictures serve where each has many.
_MOST_NUMBERS = 75_000_000


class UsualBags:
    """The background in one set of views. The folder's own pictures come first."""

    def __init__(
        self, views: ViewSet, bags: Features, bank: ConceptBank, settings: Settings
    ) -> None:
        self.views = views
        self.bags = bags
        self.statistics = Statistics(bags, settings)
        if views == (PATCHES,):
            # The patch encoder has no text side.
            bank = ConceptBank.of(bags.whole[:0])
        self.concepts = Concepts(bank, self.statistics)
        self.last_probes = Memo(200)
        self.last_scorers = Memo(2)
        self._oddness = Memo(2)
        self._pooled = Memo(1)
        self._rarity = Memo(5_000)

    @cached_property
    def likeness(self) -> float:
        """Return the mean cosine between two of its pictures."""
        return likeness(self.bags.whole)

    @cached_property
    def whole_concept_cosines(self) -> Floats:
        """Return (pictures,): how well the bank's best words describe each whole picture."""
        return self.concepts.bank.best_cosine(unit(self.bags.whole))

    def held_out_oddness(self, reference: Reference, is_copy: Mask) -> Floats:
        """Return `reference.held_out_oddness` of its pictures, which few answers change."""
        key = reference.patches[:, 0].tobytes()
        return self._oddness.get(key, lambda: reference.held_out_oddness(self.bags, is_copy))

    def pooled(self, scorer: Scorer, rows: slice) -> Floats:
        """Return `Responses.pooled` of some of its pictures, which few answers change."""

        def compute() -> Floats:
            windows = self.statistics.windows[rows].first_scales(len(scorer.centres))
            blocks = (scorer.score(windows[block]) for block in blocks_of(self.bags[rows]))
            summary = Summary.of(blocks, len(windows), with_boxes=False, with_pooled=True)
            assert summary.pooled is not None
            return summary.pooled

        return self._pooled.get((scorer.fingerprint_of_maps, rows.start, rows.stop), compute)

    @cached_property
    def most_ordinary_first(self) -> Indices:
        """Return its rows, by how rare their rarest patches are."""
        rarest = []
        for rows in blocks_of(self.bags):
            rarity = self.statistics.rarity(self.statistics.windows[rows])
            smallest_windows = rarity[:, self.bags.layout.runs[-1], 0]
            rarest.append(np.sort(smallest_windows, 1)[:, -ODDEST_PATCHES:].mean(1))
        return np.concatenate(rarest).argsort(kind="stable")

    def hints(self, windows: Windows) -> Floats:
        """Return (pictures, windows, 1): logits of where to look first. Flaws are rare patches."""
        if self.views != (PATCHES,):
            return np.zeros_like(windows.lengths)
        rarity = []
        for row, whole in enumerate(windows.wholes):
            compute = partial(self.statistics.rarity, windows[row : row + 1])
            rarity.append(self._rarity.get(whole.tobytes(), compute))
        return self.statistics.settings.visual_attention * np.concatenate(rarity)


class PreparedFolder:
    """All that fits on one folder can share."""

    def __init__(self, background: Background, bank: ConceptBank, settings: Settings) -> None:
        self.background = background
        self.bank = bank
        self.settings = settings
        self._usual: dict[tuple[ViewSet, int | None], UsualBags] = {}
        self._topped_up_with = b""
        self.last_volunteered_fit = Memo(1)

    def offers(self, task: Task, view: View) -> bool:
        """Return whether the examples and at least two usual pictures can be seen this way."""
        usual = self.background.usual_pictures(task)
        for pictures in (task.examples, *usual):
            if len(pictures) and not pictures.offers(view):
                return False
        return sum(map(len, usual)) > 1

    def usual(self, task: Task, views: ViewSet = (WHOLE,), most: int | None = None) -> UsualBags:
        """Return the background in `views`, from at most `most` pictures."""
        # A small folder is topped up with the examples, so what is known of it depends on them.
        _, *added = self.background.usual_pictures(task)
        topped_up_with = b"".join(part.features().whole[:, :8].tobytes() for part in added)
        if topped_up_with != self._topped_up_with:
            self._usual = {}
            self._topped_up_with = topped_up_with
        if (views, most) not in self._usual:
            if views == (WHOLE,):
                bags = self.background.usual(task)
            else:
                bags = _bounded_bags(self.background.usual_pictures(task), views, most)
            self._usual[views, most] = UsualBags(views, bags, self.bank, self.settings)
        return self._usual[views, most]

    def wants_a_trial(self, task: Task) -> bool:
        """Return whether a trial of the patch encoder would spare much, beside the examples."""
        return len(task.examples) <= 2 * TRIAL_PICTURES


def _bounded_bags(sources: list[Pictures], views: ViewSet, most: int | None) -> Features:
    """Return the bags of the first pictures of `sources`, as many as fit in memory."""
    sources = [pictures for pictures in sources if len(pictures)]
    room = _MOST_NUMBERS // bags_of(sources[0][:1], views).regions.size
    if most is not None:
        room = min(room, most)
    parts = []
    for pictures in sources:
        if room:
            parts.append(bags_of(pictures[:room], views))
            room -= len(parts[-1])
    return Features.concat(parts)
