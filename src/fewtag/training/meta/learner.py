"""The default method in training: its losses, its optimiser, and the decision's memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy

from fewtag._common.storage import Tensors, nest, unnest
from fewtag.core.method import Lesson, Names, Task
from fewtag.core.thresholds import probabilities
from fewtag.encoders.features import Features
from fewtag.labels.table import Answer
from fewtag.papers.metrics import mean_average_precision
from fewtag.regions.learned import CLUES, clues_of, standard
from fewtag.regions.lexicon import IMAGES_FOR_STATISTICS, Lexicon, Lookup
from fewtag.regions.method import Regions
from fewtag.regions.space import Backdrop, Windows
from fewtag.tagging.fitting import answer_weights, evidence_of
from fewtag.tagging.model import Model
from fewtag.training.meta.episodes import EPISODES_PER_FOLDER, Folder, Sampler
from fewtag.training.trainable import Step, Trainable

_RANK_SOFTNESS = 0.25
_SETTINGS_PACE = 3.0
_DECISION_PACE = 2.0
_CLUE_NOISE = 0.1
_PULL_TO_START = 0.01
_REMEMBERED_LABELS, _REMEMBERED_IMAGES = 16_384, 256
_REPLAYS, _LABELS_PER_REPLAY = 3, 128


@dataclass(frozen=True)
class Played:
    """One episode: truth (images, ways), bool, and what the decision would see (ways, clues)."""

    lesson: Lesson
    truth: Tensor
    clues: Tensor


class Arena:
    """Fits a method on the episodes of one pool."""

    def __init__(
        self,
        method: Regions,
        sampler: Sampler,
        images: Features,
        words: Tensor,
        names: Names | None,
        generic: Features,
    ) -> None:
        """`words` (images, words) is a glossary's `matches` for `images`."""
        self.method, self.sampler, self.images, self.words = method, sampler, images, words
        self.names, self.generic = names, generic
        self._setting = lru_cache(maxsize=1)(self._set_up)

    def play(self, index: int) -> Played:
        folder, backdrop, generic = self._setting(index // EPISODES_PER_FOLDER)
        episode, method = self.sampler.episode(index, folder), self.method
        rows, chosen = torch.from_numpy(episode.examples), torch.from_numpy(episode.names)
        names = self.names and Names(
            self.names.vectors[chosen], self.names.belief[chosen] * (chosen >= 0)
        )
        answers = torch.from_numpy(episode.answers)
        task = Task(
            self.images[rows], answers == Answer.YES, answer_weights(answers), self.generic, names
        )
        usual = self.words[torch.from_numpy(folder.images[:IMAGES_FOR_STATISTICS])]
        lexicon, count = method.lexicon, None if episode.with_words else 0
        if not episode.with_words:
            method.lexicon, generic = Lexicon(0, method.space.dim), generic[:0]
        try:
            lookup = Lookup(method.lexicon, usual[:, :count], self.words[rows][:, :count])
            lesson = method.learn(task, backdrop, backdrop.see(task.examples), lookup)
        finally:
            method.lexicon = lexicon
        with torch.no_grad():
            evidence = evidence_of(
                task,
                lesson.held_out,
                lesson.background,
                method.score_windows(lesson.state, generic),
            )
            clues = clues_of(evidence, lesson.state["trust"])
        return Played(lesson, torch.from_numpy(episode.truth), clues)

    def _set_up(self, number: int) -> tuple[Folder, Backdrop, Windows]:
        folder = self.sampler.folder(number * EPISODES_PER_FOLDER)
        backdrop = Backdrop(self.images[torch.from_numpy(folder.images)])
        return folder, backdrop, backdrop.see(self.generic)


class MetaLearner(Trainable):
    """The ranking loss trains the mixer and the lexicon, through the ridge solves.

    The decision needs more steps than there are episodes, so it replays remembered labels.
    """

    def __init__(self, model: Model, seed: int) -> None:
        super().__init__()
        self.model, self.seed, method = model, seed, cast(Regions, model.method)
        self.method, self.network = method, None
        self._settings = [*method.mixer.logs.values(), *method.lexicon.logs.values()]
        self._start = torch.stack(self._settings).detach()
        self.optimiser = torch.optim.AdamW(
            [
                {"params": self._settings, "pace": _SETTINGS_PACE, "weight_decay": 0},
                {
                    "params": method.mixer.gate.parameters(),
                    "pace": 1.0,
                    "weight_decay": 0.3,
                },
                {
                    "params": method.decision.parameters(),
                    "pace": _DECISION_PACE,
                    "weight_decay": 0.1,
                },
            ]
        )
        self.memory = nn.Module()
        self.memory.register_buffer("count", torch.tensor(0))
        for name, size in (
            ("clues", CLUES),
            ("scores", _REMEMBERED_IMAGES),
            ("truth", _REMEMBERED_IMAGES),
        ):
            self.memory.register_buffer(name, torch.zeros(_REMEMBERED_LABELS, size))

    def step(self, arena: Arena, step: Step) -> Tensor:
        """One update on the step's episodes. Returns the sum of the two losses."""
        generator = torch.Generator().manual_seed(
            int(np.random.default_rng([self.seed, step.episodes.start]).integers(2**62))
        )
        for group in self.optimiser.param_groups:
            group["lr"] = step.rate * group["pace"]
        self.optimiser.zero_grad()
        total = torch.zeros(())
        for index in step.episodes:
            played = arena.play(index)
            loss = ranking_loss(played.lesson.background, played.truth) / len(step.episodes)
            pull = _PULL_TO_START * (torch.stack(self._settings) - self._start).square().sum()
            (loss + pull / len(step.episodes)).backward()
            total += loss.detach()
            self._remember(played, generator)
        nn.utils.clip_grad_norm_(self.method.parameters(), 0.3)
        self.optimiser.step()
        for _ in range(_REPLAYS * len(step.episodes)):
            self.optimiser.zero_grad()
            (loss := self._decision_loss(generator)).backward()
            self.optimiser.step()
        return total + loss.detach()

    @torch.no_grad()
    def validate(self, arena: Arena, episodes: Iterable[int]) -> float:
        """Per-label mAP in percent."""
        played = [
            (one.lesson.background, one.truth)
            for one in map(arena.play, episodes)
            if one.truth.any()
        ]
        return 100 * float(
            torch.cat([mean_average_precision(one, truth.float()) for one, truth in played]).mean()
        )

    def snapshot(self) -> Tensors:
        return super().snapshot() | nest("memory", self.memory.state_dict())

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        self.memory.load_state_dict(unnest("memory", tensors))

    @torch.no_grad()
    def _remember(self, played: Played, generator: torch.Generator) -> None:
        memory, scores = self.memory.state_dict(), played.lesson.background
        mean, spread = standard(scores)
        images = torch.randperm(max(len(scores), _REMEMBERED_IMAGES), generator=generator)
        images = images[:_REMEMBERED_IMAGES] % len(scores)
        places = (memory["count"] + torch.arange(len(mean))) % _REMEMBERED_LABELS
        memory["clues"][places] = played.clues
        memory["scores"][places] = ((scores[images] - mean) / spread).T
        memory["truth"][places] = played.truth[images].T.float()
        memory["count"] += len(mean)

    def _decision_loss(self, generator: torch.Generator) -> Tensor:
        memory = self.memory.state_dict()
        chosen = torch.randint(
            min(int(memory["count"]), _REMEMBERED_LABELS),
            (_LABELS_PER_REPLAY,),
            generator=generator,
        )
        noise = _CLUE_NOISE * torch.randn(len(chosen), CLUES, generator=generator)
        found = self.method.decision(memory["clues"][chosen], noise)
        return decision_loss(found, memory["scores"][chosen].T, memory["truth"][chosen].T)


def ranking_loss(scores: Tensor, truth: Tensor) -> Tensor:
    """One less a smooth average precision, over labels with positives; both (images, labels)."""
    image, label = truth.nonzero().T
    above = ((scores[:, label] - scores[image, label]) / _RANK_SOFTNESS).sigmoid()
    precision = ((above * truth[:, label]).sum(0) + 0.5) / (above.sum(0) + 0.5)
    return ((1 - precision) / truth.sum(0)[label]).sum() / truth.any(0).sum().clamp_min(1)


def decision_loss(found: Tensors, scores: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy for the probabilities, and a smooth F1 for the cuts; (images, labels) twice."""
    chances = probabilities(found, scores).float().clamp(1e-6, 1 - 1e-6)
    tagged = (6 * (chances.detach().logit() - found["cut"].logit())).sigmoid()
    # The constant rewards tagging nothing where a label is absent.
    f1 = (2 * (tagged * truth).sum(0) + 0.3) / (tagged.sum(0) + truth.sum(0) + 0.3)
    return binary_cross_entropy(chances, truth) + 0.3 * (1 - f1.mean())
