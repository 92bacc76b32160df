"""The tagger: fit it, tag with it, update it, save it, load it."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.outputs import Output
from fewtag._common.progress import Progress, silent
from fewtag.core.checks import Check
from fewtag.core.method import Prediction
from fewtag.encoders.cached import Block, CachedEncoder
from fewtag.encoders.views import Pictures, View
from fewtag.formats.tables.headings import SCORE
from fewtag.images.collection import Images, stream
from fewtag.images.pictures import name_of
from fewtag.labels.groups import with_groups
from fewtag.labels.results import Result
from fewtag.tagging.decision import GroupsLike, Verdicts
from fewtag.tagging.memo import predict_block
from fewtag.tagging.model import open_model
from fewtag.tagging.registry import MethodLike
from fewtag.tagging.storing import TAGGER, Contents

if TYPE_CHECKING:
    from pandas import DataFrame

    from fewtag.tagging.examples import ExamplesLike


class Tagger:
    """Tags images with the labels it was fitted on. Make one with `fit` or `load`.

    An image's result depends on the tagger and on that image alone. Threads may share a tagger.
    """

    def __init__(self, contents: Contents, encoder: CachedEncoder, device: str = "auto") -> None:
        self.contents, self.encoder, self._device = contents, encoder, device

    @property
    def labels(self) -> list[str]:
        return list(self.contents.scorers.labels)

    @property
    def groups(self) -> dict[str, list[str]]:
        """The groups of labels of which an image gets exactly one."""
        return self.contents.rules.groups_where(required=True)

    @property
    def at_most_one(self) -> dict[str, list[str]]:
        """The groups of labels of which an image gets one or none."""
        return self.contents.rules.groups_where(required=False)

    @property
    def checks(self) -> dict[str, Check]:
        """How each label fared on its own examples, with their answers held out."""
        return self.contents.scorers.checks

    @property
    def choices(self) -> list[str]:
        """What fitting decided by itself, each as a sentence."""
        return self.contents.scorers.choices

    @property
    def views(self) -> list[View]:
        """All that `predict` may ask of the pictures."""
        return self.contents.scorers.views

    @property
    def cuts(self) -> dict[str, float]:
        """The score from which each label is given."""
        return dict(zip(self.labels, self.contents.cuts.tolist(), strict=True))

    def set_cuts(self, cuts: Mapping[str, float]) -> None:
        """Override the cuts of some labels. A higher cut gives fewer and surer tags."""
        self.contents = replace(self.contents, rules=self.contents.rules.with_cuts(cuts))

    @classmethod
    def fit(
        cls,
        examples: "ExamplesLike | None" = None,
        images: Images | None = None,
        *,
        labels: Iterable[str] = (),
        only: Iterable[str] = (),
        drop: Iterable[str] = (),
        groups: GroupsLike | None = None,
        at_most_one: GroupsLike | None = None,
        cuts: Mapping[str, float] | None = None,
        detail: int | None = None,
        read: Mapping[str, str] | None = None,
        method: MethodLike | None = None,
        encoder: PathLike | None = None,
        model: PathLike | None = None,
        count: bool = True,
        device: str = "auto",
        progress: Progress = silent,
    ) -> "Tagger":
        """Learn labels from examples, from their names, or from both.

        examples: label files or folders, a DataFrame, a dict, or (image, labels) pairs.
        images: the unlabelled pictures, or some like them. They show what is usual.
        labels: more labels, or descriptions, each `name` or `name = description`.
        only, drop: the labels to learn from `examples`, if not all, or those to leave out.
        groups, at_most_one: by name, labels of which exactly one applies, or one or none.
            A name alone stands for that column of the examples.
        detail: how many tiles span a picture's longer side. By default, fitting decides.
        read: settles an ambiguous label file, as in `{"separator": "space"}`.
        model: a checkpoint from `fewtag train`; `count` says whether to use its label count.
        """
        from fewtag.tagging.request import Request

        asked = (labels, only, drop, groups, at_most_one, cuts, detail)
        request = Request.of(examples, images, *asked, read, progress)
        fitted = request.fit(lambda: open_model(model, method, encoder, device, count))
        return cls(fitted.contents.settled(), fitted.encoder, device)

    def update(
        self,
        examples: "ExamplesLike | None" = None,
        images: Images | None = None,
        *,
        labels: Iterable[str] = (),
        only: Iterable[str] = (),
        drop: Iterable[str] = (),
        groups: GroupsLike | None = None,
        at_most_one: GroupsLike | None = None,
        cuts: Mapping[str, float] | None = None,
        detail: int | None = None,
        read: Mapping[str, str] | None = None,
        progress: Progress = silent,
    ) -> "Tagger":
        """A new tagger with more labels or answers, and without the labels in `drop`.

        It needs none of the earlier files. Labels with no new yes or no keep their scores.
        """
        from fewtag.tagging.request import Request

        asked = (labels, only, drop, groups, at_most_one, cuts, detail)
        request = Request.of(examples, images, *asked, read, progress)
        fitted = request.fit(lambda: (self.contents.model, self.encoder), base=self)
        return type(self)(fitted.contents.settled(), self.encoder, self._device)

    def tag(self, images: Images, progress: Progress = silent) -> Iterator[Result]:
        """One result per image, in order: of folders, files, bytes, PIL images or arrays."""
        scorers = self.contents.scorers.fingerprint
        memo = scorers and f"{scorers} {self.encoder.main.cache_tag}"
        blocks = self.encoder.blocks(stream(images), "Tagging", progress, memo)
        return (result for block in blocks for result in self._results(block, memo))

    def tag_frame(self, images: Images, progress: Progress = silent) -> "DataFrame":
        """`tag` as a pandas DataFrame, with the columns of a CSV result and labels as lists."""
        try:
            from pandas import DataFrame
        except ImportError as error:
            raise FewtagError("tag_frame needs an extra. Run: pip install pandas") from error
        labels, groups = self.labels, list(self.contents.rules.groups)
        rows = [
            [str(one.image), one.labels, one.source, one.error]
            + [*map(one.groups.get, groups), one.doubts, one.answered]
            + [one.scores.get(label, float("nan")) for label in labels]
            for one in self.tag(images, progress)
        ]
        headings = ["image", "labels", "source", "error", *groups, "doubts", "answered"]
        scores = [f"{SCORE}{label}" for label in labels]
        return DataFrame(rows, columns=headings + scores)

    def predict(self, pictures: Pictures) -> Prediction:
        """The costly half of tagging, which no cut changes."""
        return self.contents.scorers.predict(pictures)

    def decide(self, prediction: Prediction, digests: Sequence[str] | None = None) -> Verdicts:
        """What `tag` says, as arrays. Examples are known by `digests`, and keep their answers."""
        contents, answers = self.contents, np.zeros(prediction.scores.shape, np.uint8)
        for at, digest in enumerate(digests or ()):
            if digest in self._given:
                answers[at] = self._given[digest]
        return contents.rules.decide(prediction, contents.cuts, answers)

    def save(self, path: PathLike, force: bool = False) -> None:
        """It replaces another tagger. Only with `force` does it replace any other file."""
        TAGGER.save(TAGGER.output(Path(path), force), *self.contents.pack())

    def export(self, path: PathLike, force: bool = False) -> None:
        """Write one ONNX file that gives the scores and tags with no fewtag."""
        from fewtag.tagging.export import to_onnx

        output, encoder = Output(Path(path), force), self.encoder
        if encoder.main.device != "cpu":
            encoder = self.contents.model.open_encoder(encoder.main.identity.name, "cpu")
        output.write_bytes(to_onnx(self.contents, encoder))

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        encoder: PathLike | None = None,
        device: str = "auto",
        method: MethodLike | None = None,
    ) -> "Tagger":
        """Read a saved tagger.

        encoder: where its encoder is, if that has moved. method: its class, if not fewtag's own.
        """
        contents = Contents.read(Path(path), method)
        return cls(contents, contents.model.open_encoder(encoder, device), device)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the tagger's file, and opens the encoder anew."""
        with tempfile.TemporaryDirectory() as scratch:
            self.save(path := Path(scratch, "tagger"))
            saved = path.read_bytes()
        where, method = self.encoder.main.identity.name, type(self.contents.model.method)
        return _unpickled, (saved, where, self._device, method)

    @cached_property
    def _given(self) -> dict[str, NDArray[np.uint8]]:
        support = self.contents.support
        answers = with_groups(support.table, self.contents.rules.groups).answers
        return dict(zip(support.digests, answers, strict=True))

    def _results(self, block: Block, memo: str | None) -> list[Result]:
        results = {
            path: Result(name_of(path), source="error", error=reason)
            for path, reason in block.errors.items()
        }
        if block.digests or block.memos:
            scorers, rules = self.contents.scorers, self.contents.rules
            digests, prediction = predict_block(block, scorers, self.encoder.cache, memo)
            verdicts = self.decide(prediction, list(digests.values()))
            for at, path in enumerate(digests):
                results[path] = verdicts.result(at, name_of(path), rules)
        return [results[path] for path in block.paths]


def _unpickled(saved: bytes, encoder: str, device: str, method: MethodLike) -> Tagger:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "tagger")).write_bytes(saved)
        return Tagger.load(path, encoder=encoder, device=device, method=method)
