"""What `tag`, `fit` and `ask` share: the options of learning, and saying how it went."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewtag._common.errors import FewtagError, listing
from fewtag.cli import options
from fewtag.cli.console import printable, say
from fewtag.cli.fast_hint import ProgressWithFastHint

if TYPE_CHECKING:
    from fewtag.encoders.cached import CachedEncoder
    from fewtag.images.collection import Images
    from fewtag.tagging.contents import Contents
    from fewtag.tagging.model import Model
    from fewtag.tagging.request import Request
    from fewtag.tagging.tagger import Tagger

log = logging.getLogger(__name__)
_MOST_LABELS_NAMED = 50
_MOST_SUSPECTS_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Learning:
    """The options that say what to learn and with what, as they were typed."""

    examples: list[Path] | None
    labels: list[str] | None
    tagger: Path | None
    only: list[str] | None
    drop: list[str] | None
    groups: list[str] | None
    at_most_one: list[str] | None
    cuts: list[str] | None = None
    detail: int | None
    unusual: str | None
    false_rejects: float | None
    read: list[str] | None
    method: str | None
    encoder: str | None
    model: Path | None
    label_count: bool = True
    fast: bool
    device: str
    progress: ProgressWithFastHint = field(default_factory=ProgressWithFastHint)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Learning":
        """Return these options from among a command's arguments, which have the same names."""
        names = {option.name for option in fields(cls)}
        return cls(**{name: value for name, value in arguments.items() if name in names})

    def __post_init__(self) -> None:
        if self.tagger and (self.model or not self.label_count):
            raise FewtagError("A tagger keeps its model. Leave out --model and --no-count.")

    def teaches(self) -> bool:
        """Return whether any option would add to a tagger, or change what it learns."""
        lists = (self.examples, self.labels, self.only, self.drop, self.groups, self.at_most_one)
        values = (self.detail, self.unusual, self.false_rejects, self.read or None)
        return any(lists) or any(value is not None for value in values)

    def check_has_labels(self) -> None:
        """Refuse a command that names nothing to look for."""
        if not (self.tagger or self.examples or self.labels or self.unusual):
            raise FewtagError("Say what to look for: give --examples, --labels or --tagger.")

    def input_files(self) -> list[Path | None]:
        """Return the checkpoint and the files that hold the labels, which no output replaces."""
        files = [self.model]
        if self.examples:
            from fewtag.formats.detect import label_files
            from fewtag.formats.reading import Reading

            reading = Reading.of(options.pairs(self.read, "--read"))
            for path in self.examples:
                files += label_files(path, reading)
        return files

    def about(self, images: list[Path]) -> dict[str, str]:
        """Return the inputs, as a report names them."""
        inputs = {
            "Pictures": listing(images),
            "Tagger": str(self.tagger or ""),
            "Examples": listing(self.examples or []),
            "Labels": listing(options.names(self.labels), _MOST_LABELS_NAMED),
        }
        return {heading: text for heading, text in inputs.items() if text}

    def request(self, images: "Images | None") -> "Request":
        """Return the options as the library takes them."""
        from fewtag.tagging.request import Request

        return Request.of(
            self.examples or None,
            images,
            labels=options.names(self.labels),
            only=options.names(self.only),
            drop=options.names(self.drop),
            groups=options.groups(self.groups, "--group"),
            at_most_one=options.groups(self.at_most_one, "--at-most-one"),
            cuts=options.cuts(self.cuts),
            detail=self.detail,
            unusual=self.unusual,
            false_rejects=self.false_rejects,
            read=options.pairs(self.read, "--read"),
            progress=self.progress,
        )

    def load_tagger(self) -> "Tagger | None":
        """Return the saved tagger, if one is named."""
        from fewtag.tagging.tagger import Tagger

        if self.tagger is None:
            return None
        tagger = Tagger.load(
            self.tagger, encoder=self.encoder, device=self.device, method=self.method
        )
        if self.fast and not tagger.fast:
            raise FewtagError(
                f"{self.tagger} was fitted without --fast. Leave it out, or fit again with it."
            )
        self.progress.note_encoder(tagger.encoder.main.identity)
        return tagger

    def open_model(self, earlier: "Tagger | None") -> tuple["Model", "CachedEncoder"]:
        """Return the earlier tagger's model and encoder, or else those that the options name."""
        from fewtag.tagging.model import open_model

        if earlier:
            return earlier.contents.model, earlier.encoder
        model, encoder = open_model(
            self.model, self.method, self.encoder, self.device, self.label_count, self.fast
        )
        if self.model is None:
            self.progress.note_encoder(encoder.main.identity)
        return model, encoder

    def fit(self, images: "Images | None", earlier: "Tagger | None" = None) -> "Tagger":
        """Return the tagger that the options teach, on top of an `earlier` one."""
        from fewtag.tagging.learning import learn
        from fewtag.tagging.tagger import Tagger

        earlier_contents = earlier.contents if earlier else None
        request = self.request(images)
        contents, encoder = learn(request, lambda: self.open_model(earlier), earlier_contents)
        return Tagger(contents, encoder, self.device)


def choices_of(contents: "Contents") -> list[str]:
    """Return what fitting decided by itself, and the option that decides otherwise."""
    from fewtag.encoders.views import WHOLE

    lines = list(contents.scorers.choices)
    has_tiles = any(view.frame != WHOLE.frame for view in contents.scorers.views)
    if has_tiles and contents.rules.detail is None:
        lines.append("Tiles take longer. --detail 1 turns them off, and --detail N skips none.")
    return lines


def cautions_about(contents: "Contents") -> list[str]:
    """Return which labels are not to be trusted yet."""
    from fewtag.core.checks import FEWEST_TO_JUDGE

    cautions = []
    checks = contents.scorers.checks
    unreliable = [label for label, check in checks.items() if check.unreliable]
    if unreliable:
        labels = listing(unreliable, _MOST_LABELS_NAMED)
        cautions.append(f"Unreliable by leave-one-out, and in need of more examples: {labels}.")
    unchecked = []
    for label, check in checks.items():
        if check.separation is None and check.precision is None:
            unchecked.append(label)
    if unchecked:
        labels = listing(unchecked, _MOST_LABELS_NAMED)
        cautions.append(f"Not checked, with fewer than {FEWEST_TO_JUDGE} examples each: {labels}.")
    return cautions


def say_how_it_went(contents: "Contents") -> None:
    """Print what fitting chose, what it cannot promise, and the plainly suspect answers."""
    from fewtag.tagging.expectations import budget_caution

    for line in choices_of(contents):
        say(line)
    caution = budget_caution(contents)
    if caution:
        log.warning("%s", caution)
    glaring = [suspect for suspect in contents.suspects() if suspect.glaring]
    for suspect in glaring[:_MOST_SUSPECTS_NAMED]:
        answer = f"the {suspect.answer} for {suspect.label}"
        if suspect.is_located:
            answer += f" on {suspect.image.name}"
        log.warning("%s", printable(f"{suspect.origin}: {answer} looks wrong."))
    if glaring:
        say("`fewtag ask --check` lists all the answers that look wrong.")


def say_expectations(contents: "Contents") -> None:
    """Print what is expected of each label. Labels with the same outlook share a line."""
    from fewtag.tagging.expectations import describe_label

    labels_by_outlook: dict[str, list[str]] = {}
    for label in contents.scorers.labels:
        labels_by_outlook.setdefault(describe_label(contents, label), []).append(label)
    for outlook, labels in labels_by_outlook.items():
        say(f"{listing(labels, _MOST_LABELS_NAMED)}: {outlook}")
    if any(check.answers_help for check in contents.scorers.checks.values()):
        say("`fewtag ask` writes the questions that teach most.")
