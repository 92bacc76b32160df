"""The tagger: fit it, tag with it, save it, load it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import compress
from pathlib import Path

import torch
from torch import Tensor

from fewtag.decisions.count import top_labels
from fewtag.decisions.reliability import Check
from fewtag.decisions.thresholds import probabilities
from fewtag.devices import choose_device
from fewtag.encoders.cached import Block, CachedEncoder
from fewtag.encoders.features import Features
from fewtag.errors import FewtagError
from fewtag.examples import read_examples
from fewtag.files import PathLike
from fewtag.fitting import build_task, learn
from fewtag.images.collection import Images, collect, stream
from fewtag.images.pictures import name_of
from fewtag.labels.names import Vocabulary, split_label_list
from fewtag.labels.table import Answer, LabelTable
from fewtag.model import Model, open_model
from fewtag.progress import Progress, silent
from fewtag.results import Result
from fewtag.storage import Format, Tensors, digests_to_tensor, nest, tensor_to_digests, unnest

TAGGER = Format("tagger", version=1, made_by="fewtag fit")
DEFAULT_CUT = 0.5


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
    ) -> None:
        self._vocabulary, self._model, self._encoder = vocabulary, model, encoder
        self._learned = learned
        self._cuts: dict[str, float] = {}
        digests = tensor_to_digests(learned["given.digests"])
        self._given = dict(zip(digests, learned["given.answers"], strict=True))
        self.checks = dict(zip(self.labels, checks, strict=True))
        """How each label fared on its own examples, with their answers held out."""

    @property
    def labels(self) -> list[str]:
        return list(self._vocabulary.names)

    @property
    def cuts(self) -> dict[str, float]:
        """The score from which each label is given."""
        return {label: self._cuts.get(label, DEFAULT_CUT) for label in self.labels}

    def set_cuts(self, cuts: Mapping[str, float]) -> None:
        """Override the cuts of some labels. A higher cut gives fewer and surer tags."""
        for label, cut in cuts.items():
            if not 0 <= cut <= 1:
                raise FewtagError(f"The cut for {label!r} is {cut}. Give one from 0 to 1.")
        self._cuts |= {self.labels[self._vocabulary.column(one)]: float(cuts[one]) for one in cuts}

    @classmethod
    def fit(
        cls,
        examples: PathLike | None = None,
        images: Images | None = None,
        *,
        labels: Iterable[str] = (),
        method: str | None = None,
        encoder: PathLike | None = None,
        model: PathLike | None = None,
        count: bool = True,
        cuts: Mapping[str, float] | None = None,
        device: str = "auto",
        progress: Progress = silent,
    ) -> "Tagger":
        """Learn labels from examples, from their names, or from both.

        examples: a label table, or a folder with one folder per label.
        images: the unlabelled pictures, or some like them. They show what is usual.
        labels: more labels, or descriptions, each `name` or `name = description`.
        model: a checkpoint from `fewtag train`; `count` says whether to use its label count.
        """
        folder = collect([] if images is None else images)
        table, digests = LabelTable(), list[str]()
        if examples is not None:
            table, digests = read_examples(Path(examples), folder.files(), progress)
        table = table.with_labels(split_label_list(labels) if isinstance(labels, str) else labels)
        if not table.labels:
            raise FewtagError("There are no labels. Give --examples that have some, or --labels.")
        for label in cuts or {}:
            table.vocabulary.column(label)
        network, features = open_model(model, method, encoder, choose_device(device))
        task = build_task(table, folder, network.method, features, progress)

        learned, checks = learn(task, network.method, features.encoder)
        if count and network.open_count is not None:
            learned |= nest("count", network.count_voters(task))
        learned["given.digests"] = digests_to_tensor(digests)
        learned["given.answers"] = torch.from_numpy(table.answers)
        tagger = cls(table.vocabulary, network, features, learned, checks)
        tagger.set_cuts(cuts or {})
        return tagger

    def tag(self, images: Images, progress: Progress = silent) -> Iterator[Result]:
        """One result per image file, in order, for a folder, a file, or several of either."""
        blocks = self._encoder.blocks(stream(images), "Tagging", progress)
        return (result for block in blocks for result in self._results(block))

    def save(self, path: PathLike) -> None:
        header, tensors = self._model.pack()
        header |= {
            "labels": self.labels,
            "descriptions": self._vocabulary.descriptions,
            "cuts": self._cuts,
            "checks": [asdict(check) for check in self.checks.values()],
        }
        TAGGER.save(Path(path), header, tensors | nest("learned", self._learned))

    @classmethod
    def load(
        cls, path: PathLike, *, encoder: PathLike | None = None, device: str = "auto"
    ) -> "Tagger":
        """Read a saved tagger. `encoder` says where its encoder is, if that has moved."""
        with TAGGER.open(Path(path)) as (header, tensors):
            model = Model.unpack(header, tensors)
            vocabulary = Vocabulary(header["labels"])
            vocabulary.descriptions = header["descriptions"]
            features = model.open_encoder(encoder, choose_device(device))
            checks = [Check(**check) for check in header["checks"]]
            tagger = cls(vocabulary, model, features, unnest("learned", tensors), checks)
            tagger.set_cuts(header["cuts"])
            # A missing or misshapen tensor shows here, and not after the encoding.
            dim, levels = features.encoder.dim, features.encoder.levels
            tagger._judge(Features.of(torch.ones(1, dim), torch.ones(1, sum(levels), dim), levels))
        return tagger

    def _results(self, block: Block) -> list[Result]:
        results = {
            path: Result(name_of(path), source="error", error=reason)
            for path, reason in block.errors.items()
        }
        if block.digests:
            scores, tags = self._judge(block.features)
            for row, (path, digest) in enumerate(block.digests.items()):
                results[path] = self._result(
                    name_of(path), scores[row], tags[row], self._given.get(digest)
                )
        return [results[path] for path in block.paths]

    @torch.no_grad()
    def _judge(self, images: Features) -> tuple[Tensor, Tensor]:
        """Scores and tags, each (images, labels). A label count decides where no cut was set."""
        raw = self._model.method.score(unnest("method", self._learned), images)
        scores = probabilities(unnest("calibration", self._learned), raw)
        tags = scores >= torch.tensor(list(self.cuts.values()), dtype=scores.dtype)
        if not (voters := unnest("count", self._learned)):
            return scores, tags
        counted = top_labels(scores, self._model.count_labels(voters, images))
        overridden = torch.tensor([label in self._cuts for label in self.labels])
        return scores, torch.where(overridden, tags, counted)

    def _result(self, path: Path, scores: Tensor, tags: Tensor, given: Tensor | None) -> Result:
        """`scores`, `tags` and `given`, the person's answers for an example, are (labels,)."""
        if given is not None:
            tags = torch.where(given == Answer.UNKNOWN, tags, given == Answer.YES)
            scores = scores.masked_fill(given == Answer.YES, 1).masked_fill(given == Answer.NO, 0)
        return Result(
            path,
            list(compress(self.labels, tags.tolist())),
            dict(zip(self.labels, scores.tolist(), strict=True)),
            "predicted" if given is None else "given",
        )
