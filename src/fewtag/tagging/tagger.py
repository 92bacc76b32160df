"""The tagger: fit it, tag with it, save it, load it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, silent
from fewtag._common.storage import (
    Format,
    Tensors,
    digests_to_tensor,
    nest,
    tensor_to_digests,
    unnest,
)
from fewtag.core.checks import Check
from fewtag.core.exclusive import choose_one
from fewtag.encoders.cached import Block, CachedEncoder
from fewtag.encoders.devices import choose_device
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.formats.grid import SCORE
from fewtag.formats.reading import Reading
from fewtag.images.collection import Images, collect, stream
from fewtag.images.pictures import name_of
from fewtag.labels.groups import resolve_groups, with_groups
from fewtag.labels.names import Vocabulary, split_label_list
from fewtag.labels.results import Result, Source
from fewtag.labels.table import Answer
from fewtag.papers.count import top_labels
from fewtag.tagging.examples import Examples, ExamplesLike, read_examples
from fewtag.tagging.fitting import (
    build_task,
    default_cuts,
    learn,
    probabilities_of,
    without_unlearnable,
)
from fewtag.tagging.migrations import upgrade_tagger
from fewtag.tagging.model import Model, open_model

if TYPE_CHECKING:
    from pandas import DataFrame

TAGGER = Format("tagger", version=2, made_by="fewtag fit")


class Tagger:
    """Tags images with the labels it was fitted on. Make one with `fit` or `load`.

    An image's result depends on the tagger and on that image alone.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        model: Model,
        encoder: CachedEncoder,
        learned: Tensors,
        checks: Iterable[Check],
        groups: Mapping[str, Iterable[str]],
    ) -> None:
        self._vocabulary, self._model, self._encoder = vocabulary, model, encoder
        self._learned = learned
        self._groups = resolve_groups(groups, vocabulary)
        self._cuts: dict[str, float] = {}
        digests = tensor_to_digests(learned["given.digests"])
        self._given = dict(zip(digests, learned["given.answers"], strict=True))
        self.checks = dict(zip(self.labels, checks, strict=True))
        """How each label fared on its own examples, with their answers held out."""

    @property
    def labels(self) -> list[str]:
        return list(self._vocabulary.names)

    @property
    def groups(self) -> dict[str, list[str]]:
        """The groups of labels of which an image gets exactly one."""
        return {group: list(names) for group, names in self._groups.items()}

    @property
    def cuts(self) -> dict[str, float]:
        """The score from which each label is given."""
        return (
            dict(zip(self.labels, default_cuts(self._learned).tolist(), strict=True)) | self._cuts
        )

    def set_cuts(self, cuts: Mapping[str, float]) -> None:
        """Override the cuts of some labels. A higher cut gives fewer and surer tags."""
        for label, cut in cuts.items():
            if not 0 <= cut <= 1:
                raise FewtagError(f"The cut for {label!r} is {cut}. Give one from 0 to 1.")
            if any(
                self.labels[self._vocabulary.column(label)] in one for one in self._groups.values()
            ):
                raise FewtagError(
                    f"{label!r} is in a group, where the best label wins. It has no cut."
                )
        self._cuts |= {self.labels[self._vocabulary.column(one)]: float(cuts[one]) for one in cuts}

    @classmethod
    def fit(
        cls,
        examples: "ExamplesLike | None" = None,
        images: Images | None = None,
        *,
        labels: Iterable[str] = (),
        groups: Mapping[str, Iterable[str]] | None = None,
        read: Mapping[str, str] | None = None,
        method: str | None = None,
        encoder: PathLike | None = None,
        model: PathLike | None = None,
        count: bool = True,
        cuts: Mapping[str, float] | None = None,
        device: str = "auto",
        progress: Progress = silent,
    ) -> "Tagger":
        """Learn labels from examples, from their names, or from both.

        examples: a label file or folder, a DataFrame, a dict, or (image, labels) pairs.
        images: the unlabelled pictures, or some like them. They show what is usual.
        labels: more labels, or descriptions, each `name` or `name = description`.
        groups: by name, labels of which exactly one applies.
        read: settles an ambiguous label file, as in `{"separator": "space"}`.
        model: a checkpoint from `fewtag train`; `count` says whether to use its label count.
        """
        folder, given = collect([] if images is None else images), Examples()
        asked = Vocabulary(split_label_list(labels) if isinstance(labels, str) else labels)
        if examples is not None:
            given = read_examples(examples, folder.files(), Reading.of(read), progress)
        table = given.table.with_labels(asked.written())
        if not table.labels:
            raise FewtagError("There are no labels. Give --examples that have some, or --labels.")
        for label in cuts or {}:
            table.vocabulary.column(label)
        groups = resolve_groups(groups or {}, table.vocabulary)
        table = with_groups(table, groups)
        network, features = open_model(model, method, encoder, choose_device(device))
        reads_names = network.method.reads_names and features.encoder.reads_text
        table = without_unlearnable(
            table, Vocabulary(chain(asked.names, *groups.values())), reads_names
        )
        task = build_task(replace(given, table=table), folder, network.method, features, progress)

        # Generic photos anchor only a label that has no example.
        anchored = bool(task.present.any(0).all())
        generic = features.no_images() if anchored else generic_photos(features.encoder)
        learned, checks = learn(task, network.method, generic)
        if count and network.open_count is not None:
            learned |= nest("count", network.count_voters(task))
        learned["given.digests"] = digests_to_tensor(given.digests)
        learned["given.answers"] = torch.from_numpy(table.answers)
        tagger = cls(table.vocabulary, network, features, learned, checks, groups)
        tagger.set_cuts(cuts or {})
        return tagger

    def tag(self, images: Images, progress: Progress = silent) -> Iterator[Result]:
        """One result per image, in order, for folders, files, PIL images or arrays."""
        blocks = self._encoder.blocks(stream(images), "Tagging", progress)
        return (result for block in blocks for result in self._results(block))

    def tag_frame(self, images: Images, progress: Progress = silent) -> "DataFrame":
        """`tag` as a pandas DataFrame, with the columns of a CSV result and labels as lists."""
        try:
            from pandas import DataFrame
        except ImportError as error:
            raise FewtagError("tag_frame needs an extra. Run: pip install pandas") from error
        rows = [
            [str(one.image), one.labels, one.source, one.error]
            + [one.scores.get(label, float("nan")) for label in self.labels]
            for one in self.tag(images, progress)
        ]
        scores = [f"{SCORE}{label}" for label in self.labels]
        return DataFrame(rows, columns=["image", "labels", "source", "error", *scores])

    def save(self, path: PathLike) -> None:
        header, tensors = self._model.pack()
        header |= {
            "labels": self.labels,
            "descriptions": self._vocabulary.descriptions,
            "cuts": self._cuts,
            "groups": self._groups,
            "checks": [asdict(check) for check in self.checks.values()],
        }
        TAGGER.save(Path(path), header, tensors | nest("learned", self._learned))

    @classmethod
    def load(
        cls, path: PathLike, *, encoder: PathLike | None = None, device: str = "auto"
    ) -> "Tagger":
        """Read a saved tagger. `encoder` says where its encoder is, if that has moved."""
        with TAGGER.open(Path(path)) as stored:
            header, tensors = upgrade_tagger(*stored)
            model = Model.unpack(header, tensors)
            vocabulary = Vocabulary(header["labels"])
            vocabulary.descriptions = header["descriptions"]
            features = model.open_encoder(encoder, choose_device(device))
            checks = [Check(**check) for check in header["checks"]]
            groups = header["groups"]
            tagger = cls(vocabulary, model, features, unnest("learned", tensors), checks, groups)
            tagger.set_cuts(header["cuts"])
            # A missing or misshapen tensor shows here, and not after the encoding.
            dim, levels = features.encoder.dim, features.encoder.levels
            probe = Features.of(torch.ones(1, dim), torch.ones(1, sum(levels), dim), levels)
            tagger._judge(probe, torch.zeros(1, len(tagger.labels)))
        return tagger

    def _results(self, block: Block) -> list[Result]:
        results = {
            path: Result(name_of(path), source="error", error=reason)
            for path, reason in block.errors.items()
        }
        if block.digests:
            unknown = torch.zeros(len(self.labels), dtype=torch.uint8)
            answers = torch.stack([self._given.get(one, unknown) for one in block.digests.values()])
            scores, tags = self._judge(block.features, answers)
            labels = self.labels
            for (path, digest), row, chosen in zip(
                block.digests.items(), scores.tolist(), tags.tolist(), strict=True
            ):
                source: Source = "given" if digest in self._given else "predicted"
                by_label = dict(zip(labels, row, strict=True))
                results[path] = Result(
                    name_of(path), list(compress(labels, chosen)), by_label, source
                )
        return [results[path] for path in block.paths]

    @torch.no_grad()
    def _judge(self, images: Features, answers: Tensor) -> tuple[Tensor, Tensor]:
        """Scores and tags. They and `answers`, a person's, are (images, labels).

        A label count decides where no cut was set.
        """
        scores = probabilities_of(self._model.method, self._learned, images)
        tags = scores >= torch.tensor(list(self.cuts.values()), dtype=scores.dtype)
        if voters := unnest("count", self._learned):
            counted = top_labels(scores, self._model.count_labels(voters, images))
            overridden = torch.tensor([label in self._cuts for label in self.labels])
            tags = torch.where(overridden, tags, counted)
        tags = torch.where(answers == Answer.UNKNOWN, tags, answers == Answer.YES)
        scores = scores.masked_fill(answers == Answer.YES, 1).masked_fill(answers == Answer.NO, 0)
        columns = [list(map(self._vocabulary.column, names)) for names in self._groups.values()]
        return choose_one(scores, tags, columns)
