"""The work on the folder, done once for each way of looking at it."""

from dataclasses import dataclass

import numpy as np

from fewtag.core.task import Background, Names, Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE, View
from fewtag.regions.bags import PATCHES, Views, bags_of
from fewtag.regions.concepts import ConceptBank, Concepts
from fewtag.regions.probes import fit_probes
from fewtag.regions.refine import refine
from fewtag.regions.scorer import Fit
from fewtag.regions.settings import Settings
from fewtag.regions.statistics import Statistics


@dataclass(frozen=True)
class Seen:
    """The background as bags of one kind of windows. The folder's own pictures come first."""

    bags: Features
    statistics: Statistics
    concepts: Concepts


class PreparedFolder:
    def __init__(self, background: Background, bank: ConceptBank, settings: Settings) -> None:
        self.background, self.bank, self.settings = background, bank, settings
        self._seen: dict[tuple[Views, int | None], Seen] = {}
        self._topped_up_with = b""

    def offers(self, task: Task, view: View) -> bool:
        """Whether the examples and at least two usual pictures can be seen this way."""
        usual = self.background.usual_pictures(task)
        offered = all(one.offers(view) for one in (task.examples, *usual) if len(one))
        return offered and sum(map(len, usual)) > 1

    def seen(self, task: Task, views: Views, most: int | None = None) -> Seen:
        """From at most `most` pictures."""
        # A small folder is topped up with the examples, so what is known of it depends on them.
        _, *examples = self.background.usual_pictures(task)
        added = b"".join(one.features().whole[:, :8].tobytes() for one in examples)
        if added != self._topped_up_with:
            self._seen, self._topped_up_with = {}, added
        if (views, most) not in self._seen:
            bags = self._bags(task, views, most)
            wordless = ConceptBank.of(bags.whole[:0])
            statistics = Statistics(bags, self.settings, of_flaws=views == (PATCHES,))
            concepts = Concepts(wordless if views == (PATCHES,) else self.bank, statistics)
            self._seen[views, most] = Seen(bags, statistics, concepts)
        return self._seen[views, most]

    def fit(self, task: Task, views: Views, most: int | None = None) -> tuple[Fit, Names]:
        """One scorer, and the names with their posterior in place of their prior."""
        seen, examples = self.seen(task, views, most), bags_of(task.examples, views)
        codes = np.zeros((task.answers.shape[1], examples.whole.shape[1]), np.float32)
        names = task.names if task.names and views != (PATCHES,) else Names(codes, codes[:, 0])
        probes = fit_probes(task, examples, names, seen.statistics, seen.concepts)
        fit = refine(task, views, examples, probes, seen.statistics)
        return fit, Names(names.vectors, probes.name_posterior)

    def _bags(self, task: Task, views: Views, most: int | None) -> Features:
        if views == (WHOLE,):
            return self.background.usual(task)
        sources = [one for one in self.background.usual_pictures(task) if len(one)]
        first = bags_of(sources[0][:1], views)
        room = min(self.settings.background_numbers // first.regions.size, most or np.inf)
        parts = []
        for pictures in sources:
            if room:
                parts.append(bags_of(pictures[: int(room)], views))
                room -= len(parts[-1])
        return Features.concat(parts)
