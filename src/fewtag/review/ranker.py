"""Fitting the default method again after each answer, keeping all that answers do not change."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewtag._common.progress import silent
from fewtag.core.checks import Check, check_labels
from fewtag.core.method import Lesson, Names, State, Task
from fewtag.core.thresholds import probabilities
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer
from fewtag.regions.drafting import Draft
from fewtag.regions.lexicon import Glossary, Lookup
from fewtag.regions.method import Regions
from fewtag.regions.packed import Packed
from fewtag.regions.scoring import contested
from fewtag.regions.space import Backdrop, Windows
from fewtag.review.gallery import Gallery
from fewtag.tagging.background import FOLDER_SAMPLE, is_enough_alone, topped_up
from fewtag.tagging.fitting import answer_weights, evidence_of
from fewtag.tagging.naming import read_names

_FEWEST_IN_BACKGROUND = 2
_IMAGES_PER_PART = 128


@dataclass(frozen=True)
class Ranking:
    """For the labels that can be learned so far.

    chances: (pictures, labels), for the first pictures of the gallery. cuts: (labels,).
    """

    labels: list[str]
    chances: NDArray[np.float64]
    cuts: NDArray[np.float64]
    checks: list[Check]
    state: State
    backdrop: Backdrop

    @torch.no_grad()
    def evidence(self, picture: Features) -> Tensor:
        """(windows, labels): how strongly each window of one picture speaks for each label."""
        return contested(self.state, self.backdrop.see(picture).maps(self.state["probe"]))[0]


class Ranker:
    def __init__(self, method: Regions, gallery: Gallery) -> None:
        self.method, self.gallery = method, gallery
        self._sample = np.zeros(0, np.intp)
        self._covered = 0
        self._words: dict[int, Tensor] = {}
        self._drafts: dict[bytes, Draft] = {}
        self._names: tuple[list[str], Names] | None = None

    @torch.no_grad()
    def rank(self, vocabulary: Vocabulary, answers: NDArray[np.uint8]) -> Ranking | None:
        """`answers` is (pictures, labels). There is no ranking while nothing can be learned."""
        gallery, method, done = self.gallery, self.method, self.gallery.done
        rows = np.flatnonzero(answers[:done].any(1) & gallery.ready[:done])
        said, names = torch.from_numpy(answers[rows]), self._read(vocabulary)
        able = (said == Answer.YES).any(0) | (names.belief > 0)
        said, examples = said[:, able], gallery.features[torch.from_numpy(rows)]
        present = said == Answer.YES
        if not done or not able.any() or not self._set_backdrop(examples[~present.all(1)]):
            return None
        names = Names(names.vectors[able], names.belief[able])
        told = names if gallery.encoder.encoder.reads_text else None
        task = Task(examples, present, answer_weights(said), examples[:0], told)
        windows = self._backdrop.see(examples)
        draft = self._draft(task, names, windows, rows)
        lesson = method.finish(task, self._backdrop, windows, draft)
        state = lesson.state
        evidence = evidence_of(
            task, lesson.held_out, lesson.background, method.score_windows(state, self._generic)
        )
        calibration = method.calibrate(state, evidence)
        scores = self._scores(lesson, done)
        labels = [name for name, kept in zip(vocabulary.names, able, strict=True) if kept]
        chances, cuts = (
            probabilities(calibration, scores).numpy(),
            calibration["cut"].double().numpy(),
        )
        return Ranking(labels, chances, cuts, check_labels(evidence), state, self._backdrop)

    def _scores(self, lesson: Lesson, done: int) -> Tensor:
        """(done, labels). Fitting has scored the sample, so only the other pictures are packed."""
        for start in range(self._covered, done, _IMAGES_PER_PART):
            part = slice(start, min(start + _IMAGES_PER_PART, done))
            if not np.isin(np.arange(part.start, part.stop), self._sample).all():
                self._packed.append((part, Packed(self.gallery.features[part], self._backdrop)))
            self._covered = part.stop
        scores = torch.empty(len(self.gallery), lesson.background.shape[1])
        scores[self._sample] = lesson.background[: len(self._sample)]
        for part, packed in self._packed:
            scores[part] = self.method.score_windows(lesson.state, packed)
        return scores[:done]

    def _draft(self, task: Task, names: Names, windows: Windows, rows: NDArray[np.intp]) -> Draft:
        """Only a label whose name or answers have changed is drafted again."""
        known = task.weights > 0
        keys = [
            b"".join(
                np.asarray(part).tobytes()
                for part in (vector, rows[mask.numpy()], weights[mask], present[mask])
            )
            for vector, mask, weights, present in zip(
                names.vectors, known.T, task.weights.T, task.present.T, strict=True
            )
        ]
        if changed := [column for column, key in enumerate(keys) if key not in self._drafts]:
            used = known[:, changed].any(1)
            lookup = self._look_up(rows[used.numpy()].tolist())
            part = replace(
                task,
                present=task.present[used][:, changed],
                weights=task.weights[used][:, changed],
                names=Names(names.vectors[changed], names.belief[changed]),
            )
            draft = self.method.draft(part, self._backdrop, windows[used], lookup)
            self._drafts |= {keys[column]: draft.label(at) for at, column in enumerate(changed)}
        self._drafts = {key: self._drafts[key] for key in keys}
        return Draft.concat([self._drafts[key] for key in keys])

    def _look_up(self, pictures: list[int]) -> Lookup:
        if new := [number for number in pictures if number not in self._words]:
            windows = self._backdrop.see(self.gallery.features[torch.tensor(new)])
            self._words |= zip(new, self._glossary.matches(windows).split(1), strict=True)
        usual = self._glossary.usual
        words = torch.cat([usual[:0], *(self._words[number] for number in pictures)])
        return Lookup(self.method.lexicon, usual, words)

    def _read(self, vocabulary: Vocabulary) -> Names:
        encoder, texts = self.gallery.encoder, vocabulary.texts()
        if not encoder.encoder.reads_text:
            return Names(torch.zeros(len(texts), encoder.encoder.dim), torch.zeros(len(texts)))
        if self._names is None or self._names[0] != texts:
            self._names = texts, read_names(vocabulary, encoder, silent)
        return self._names[1]

    def _set_backdrop(self, contrasting: Features) -> bool:
        """The sample is the one that `fit` takes. While it grows, it is renewed as it doubles."""
        gallery, encoder = self.gallery, self.gallery.encoder.encoder
        sample = gallery.in_folder()[:FOLDER_SAMPLE]
        final = len(sample) == FOLDER_SAMPLE or gallery.done == len(gallery)
        before = len(self._sample)
        current = len(sample) == before or (not final and len(sample) < 2 * before)
        if current and is_enough_alone(before):
            return True
        background = topped_up(gallery.features[torch.from_numpy(sample)], contrasting, encoder)
        if len(background) < _FEWEST_IN_BACKGROUND:
            return False
        self._sample, self._backdrop = sample, Backdrop(background)
        self._glossary = Glossary(self.method.lexicon, self._backdrop)
        self._generic = self._backdrop.see(generic_photos(encoder))
        self._packed: list[tuple[slice, Packed]] = []
        self._drafts, self._words, self._covered = {}, {}, 0
        return True
