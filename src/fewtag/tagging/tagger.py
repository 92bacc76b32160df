"""The tagger: fit it, tag with it, ask with it, update it, save it, load it."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.outputs import Output
from fewtag._common.progress import Progress, silent
from fewtag.core.checks import Check
from fewtag.core.method import Prediction
from fewtag.encoders.cached import Block, CachedEncoder
from fewtag.encoders.views import Pictures, View
from fewtag.images.collection import Images, collect, stream
from fewtag.images.pictures import name_of
from fewtag.labels.results import Question, Result
from fewtag.tagging.background import sample_folder
from fewtag.tagging.contents import Contents, SuspectAnswer
from fewtag.tagging.decision import Verdicts
from fewtag.tagging.memo import predict_block
from fewtag.tagging.model import open_model
from fewtag.tagging.registry import MethodLike
from fewtag.tagging.storing import TAGGER, read_tagger, write_tagger

# What only fitting needs is imported where it is used, so that a saved tagger starts quickly.
if TYPE_CHECKING:
    from pandas import DataFrame

    from fewtag.tagging.examples import ExamplesLike
    from fewtag.tagging.request import GroupsLike


class Tagger:
    """Tags images with the labels it was fitted on. Make one with `fit` or `load`.

    An image's result depends on the tagger and on that image alone. Threads may share a tagger.
    """

    def __init__(self, contents: Contents, encoder: CachedEncoder, device: str = "auto") -> None:
        self.contents = contents
        self.encoder = encoder
        self._device = device

    @property
    def labels(self) -> list[str]:
        """Return the labels, in the order of the scores."""
        return list(self.contents.scorers.labels)

    @property
    def groups(self) -> dict[str, list[str]]:
        """Return the groups of labels of which an image gets exactly one."""
        return self.contents.rules.groups_where(required=True)

    @property
    def at_most_one(self) -> dict[str, list[str]]:
        """Return the groups of labels of which an image gets one or none."""
        return self.contents.rules.groups_where(required=False)

    @property
    def unusual(self) -> str | None:
        """Return the label for whatever is unlike the sound pictures, if there is one."""
        return self.contents.rules.unusual

    @property
    def fast(self) -> bool:
        """Return whether it was fitted with `fast`."""
        return self.contents.model.design.encoder.fast

    @property
    def checks(self) -> dict[str, Check]:
        """Return what is expected of each label."""
        return dict(self.contents.scorers.checks)

    @property
    def choices(self) -> list[str]:
        """Return what fitting decided by itself, each as a sentence."""
        return self.contents.scorers.choices

    @property
    def views(self) -> list[View]:
        """Return all that `predict` may ask of the pictures."""
        return self.contents.scorers.views

    @property
    def cuts(self) -> dict[str, float]:
        """Return the score from which each label is given."""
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
        groups: "GroupsLike | None" = None,
        at_most_one: "GroupsLike | None" = None,
        cuts: Mapping[str, float] | None = None,
        detail: int | None = None,
        unusual: str | None = None,
        false_rejects: float | None = None,
        read: Mapping[str, str] | None = None,
        method: MethodLike | None = None,
        encoder: PathLike | None = None,
        model: PathLike | None = None,
        count: bool = True,
        fast: bool = False,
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
        unusual: a label for whatever is unlike the examples that have no label, or the `images`.
        false_rejects: the share of sound pictures that may be tagged as flawed, 0.05 by default.
        read: settles an ambiguous label file, as in `{"separator": "space"}`.
        model: a checkpoint from `fewtag train`; `count` says whether to use its label count.
        fast: look at fewer pixels, which is quicker and less accurate. The tagger stays so.
        """
        from fewtag.tagging.learning import learn
        from fewtag.tagging.request import Request

        request = Request.of(
            examples,
            images,
            labels=labels,
            only=only,
            drop=drop,
            groups=groups,
            at_most_one=at_most_one,
            cuts=cuts,
            detail=detail,
            unusual=unusual,
            false_rejects=false_rejects,
            read=read,
            progress=progress,
        )
        contents, opened_encoder = learn(
            request, lambda: open_model(model, method, encoder, device, count, fast)
        )
        return cls(contents.without_files(), opened_encoder, device)

    def update(
        self, examples: "ExamplesLike | None" = None, images: Images | None = None, **options: Any
    ) -> "Tagger":
        """Return a new tagger with more labels or answers, and without the labels in `drop`.

        It needs none of the earlier files. Labels with no new yes or no keep their scores.

        examples: as for `fit`, or each question from `ask` with its answer: True, False or None.
        options: those of `fit` from `labels` to `read`, and `progress`.
        """
        from fewtag.tagging.learning import learn
        from fewtag.tagging.request import Request

        request = Request.of(examples, images, **options)
        contents, _ = learn(request, lambda: (self.contents.model, self.encoder), self.contents)
        return type(self)(contents.without_files(), self.encoder, self._device)

    def tag(self, images: Images, progress: Progress = silent) -> Iterator[Result]:
        """Return one result per image, in order: of folders, files, bytes, PIL images or arrays."""
        fingerprint = self.contents.scorers.fingerprint
        memo = None if fingerprint is None else f"{fingerprint} {self.encoder.main.cache_tag}"
        blocks = self.encoder.blocks(stream(images), "Tagging", progress, memo)
        return (result for block in blocks for result in self._results(block, memo))

    def tag_frame(self, images: Images, progress: Progress = silent) -> "DataFrame":
        """Return `tag`'s results with the columns of a CSV result, and labels as lists."""
        try:
            from pandas import DataFrame
        except ImportError as error:
            raise FewtagError("tag_frame needs an extra. Run: pip install pandas") from error
        from fewtag.formats.tables.results import result_headings, result_records

        groups = list(self.contents.rules.groups)
        records = result_records(self.labels, groups, self.tag(images, progress))
        return DataFrame(records, columns=result_headings(self.labels, groups))

    def ask(self, images: Images, count: int = 40, progress: Progress = silent) -> list[Question]:
        """Return up to `count` questions about `images` whose answers would teach most.

        Give them back as `update({question: True, other_question: False})`.
        """
        from fewtag.tagging.asking import ask_tagger, check_count

        check_count(count)
        sample = sample_folder(collect(images), self.encoder, progress)
        return ask_tagger(self.contents, sample, count)

    def suspects(self, images: Images = (), progress: Progress = silent) -> list[SuspectAnswer]:
        """Return the answers that look wrong, worst first.

        A saved tagger keeps no file names, so its examples are looked for among `images`.
        """
        from fewtag.tagging.asking import locate_suspects

        return locate_suspects(self.contents.suspects(), collect(images), self.encoder, progress)

    def predict(self, pictures: Pictures) -> Prediction:
        """Return the scores. This is the costly half of tagging, which no cut changes."""
        return self.contents.scorers.predict(pictures)

    def decide(self, prediction: Prediction, digests: Sequence[str] | None = None) -> Verdicts:
        """Return what `tag` says, as arrays. Examples are known by their `digests`."""
        return self.contents.decide(prediction, digests)

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write the tagger. It replaces another tagger, and any other file only with `force`."""
        write_tagger(self.contents, TAGGER.output(Path(path), force))

    def export(self, path: PathLike, force: bool = False) -> None:
        """Write one ONNX file that gives the scores and tags with no fewtag."""
        from fewtag.encoders.graphs.runtime import onnx_runtime

        onnx_runtime()  # First, since it says what a broken installation lacks.
        from fewtag.tagging.export import to_onnx

        output = Output(Path(path), force)
        encoder = self.encoder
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

        encoder: where its encoder is, if that has moved.
        method: its class, if that is not fewtag's own.
        """
        contents = read_tagger(Path(path), method)
        return cls(contents, contents.model.open_encoder(encoder, device), device)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the tagger's file, and opens the encoder anew."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "tagger")
            self.save(path)
            saved = path.read_bytes()
        encoder_name = self.encoder.main.identity.name
        return _unpickled, (saved, encoder_name, self._device, type(self.contents.model.method))

    def _results(self, block: Block, memo: str | None) -> list[Result]:
        results = {}
        for source, reason in block.errors.items():
            results[source] = Result(name_of(source), source="error", error=reason)
        if block.digests or block.memos:
            contents = self.contents
            digests, prediction = predict_block(block, contents.scorers, self.encoder.cache, memo)
            verdicts = contents.decide(prediction, list(digests.values()))
            for row, source in enumerate(digests):
                results[source] = verdicts.result(row, name_of(source), contents.rules)
        return [results[source] for source in block.paths]


def _unpickled(saved: bytes, encoder: str, device: str, method: MethodLike) -> Tagger:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "tagger")
        path.write_bytes(saved)
        return Tagger.load(path, encoder=encoder, device=device, method=method)
