"""The default method: names, common words, whole images and the regions that examples share."""

import functools
from importlib.resources import as_file, files

import torch
from torch import Tensor

from fewtag._common.storage import Format, Tensors, unnest
from fewtag.core.method import Lesson, Method, Names, Space, State, Task
from fewtag.core.thresholds import Evidence
from fewtag.encoders.features import Features
from fewtag.regions.drafting import Draft, Drafting
from fewtag.regions.finishing import finish
from fewtag.regions.learned import Decision
from fewtag.regions.lexicon import Glossary, Lexicon, Lookup
from fewtag.regions.mixer import Mixer
from fewtag.regions.packed import Packed
from fewtag.regions.scoring import scores_from
from fewtag.regions.space import Backdrop, Windows

SHIPPED = Format("default weights", version=1, made_by="benchmarks/ship.py")


class Regions(Method):
    reads_names = True
    weights_only_fit = True

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.lexicon = Lexicon(space.words, space.dim)
        self.mixer = Mixer()
        self.decision = Decision()

    def use_shipped_weights(self, fingerprint: str | None) -> None:
        """The words belong to the encoder that embedded them. The rest suits any."""
        encoder, weights = _shipped()
        self.mixer.load_state_dict(unnest("mixer", weights))
        self.decision.load_state_dict(unnest("decision", weights))
        if fingerprint == encoder:
            self.lexicon = Lexicon(*weights["lexicon.words"].shape)
            self.lexicon.load_state_dict(unnest("lexicon", weights))

    def fit(self, task: Task) -> State:
        return self.fit_and_check(task).state

    def fit_and_check(self, task: Task) -> Lesson:
        backdrop = Backdrop(task.background)
        glossary, examples = Glossary(self.lexicon, backdrop), backdrop.see(task.examples)
        lookup = Lookup(self.lexicon, glossary.usual, glossary.matches(examples))
        return self.learn(task, backdrop, examples, lookup)

    def learn(self, task: Task, backdrop: Backdrop, examples: Windows, lookup: Lookup) -> Lesson:
        """`fit_and_check`, for a caller that keeps what does not depend on the answers."""
        return self.finish(task, backdrop, examples, self.draft(task, backdrop, examples, lookup))

    def finish(self, task: Task, backdrop: Backdrop, examples: Windows, draft: Draft) -> Lesson:
        """The rest of `learn`, after `draft`."""
        return finish(self.mixer, backdrop, examples, draft, task.present.float(), task.weights)

    def draft(self, task: Task, backdrop: Backdrop, examples: Windows, lookup: Lookup) -> Draft:
        """The part of `learn` in which a label depends on its own answers alone."""
        labels = task.present.shape[1]
        names = task.names or Names(torch.zeros(labels, self.space.dim), torch.zeros(labels))
        # All texts share one large direction, which says nothing of any label.
        centred = (names.vectors - self.lexicon.mean) * (names.belief > 0)[:, None]
        drafting = Drafting(self.mixer, backdrop, examples, lookup, Names(centred, names.belief))
        return drafting.draft(task.present.float(), task.weights)

    def score(self, state: State, images: Features) -> Tensor:
        return self.score_windows(state, Windows.of(images.unit_vectors(), state, images.levels))

    def score_windows(self, state: State, windows: Windows | Packed) -> Tensor:
        """(images, labels)."""
        by_whole = windows.wholes @ state["whole"].T
        return scores_from(state, windows.maps(state["probe"]), by_whole, windows.levels)

    def calibrate(self, state: State, evidence: Evidence) -> Tensors:
        return self.decision.calibrate(evidence, state["trust"])


@functools.cache
def _shipped() -> tuple[str, Tensors]:
    resource = files(__package__).joinpath("weights.safetensors")
    with as_file(resource) as path, SHIPPED.open(path) as (header, tensors):
        return header["encoder"], tensors
