"""One self-contained page about a result: best and borderline pictures, and mistakes."""

import base64
import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewtag._common.errors import FewtagError, ImageError
from fewtag._common.files import check_output
from fewtag.formats.text import writing
from fewtag.images.thumbnail import thumbnail
from fewtag.labels.results import Result

if TYPE_CHECKING:
    from fewtag.evaluation.metrics import Evaluation, LabelFigures

MOST_LABELS_PICTURED = 100
_SHOWN, _SIDE, _CURVE_POINTS = 6, 200, 200
_START = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="fewtag">'
)
_HEAD = """<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>fewtag report</title>
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif; }
body { max-width: 1100px; margin: 0 auto; padding: 16px 20px 48px; overflow-wrap: anywhere; }
h2 { margin: 36px 0 4px; padding-top: 16px; border-top: 1px solid #8885; }
h3 { margin: 16px 0 6px; font-size: 14px; opacity: .75; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
td, th { padding: 4px 20px 4px 0; text-align: right; border-bottom: 1px solid #8883; }
td:first-child, th:first-child { text-align: left; }
.row { display: grid;
  grid-template-columns: repeat(auto-fill, minmax(min(150px, 28vw), 1fr)); gap: 10px; }
figure { margin: 0; min-width: 0; }
img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #8882; border-radius: 6px; }
figcaption { font-size: 12px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
svg { width: 260px; fill: none; stroke: #888; } text { fill: #888; stroke: none; font-size: 6px; }
</style>"""
_Scored = tuple[float, Path]


class Report:
    """Watches results go by, and keeps only the few that it will show."""

    def __init__(self, path: Path, inputs: Iterable[Path | None]) -> None:
        check_output(path, inputs, "--report")
        if path.suffix.lower() not in (".html", ".htm"):
            raise FewtagError(f"Cannot write a report to {path}. End its name in .html.")
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(_START)) not in (_START.encode(), b""):
                    raise FewtagError(
                        f"{path} exists and is no report. Give --report another name."
                    )
        self._path, self._images, self._errors = path, 0, 0
        self._counts: dict[str, int] = {}
        self._kept: dict[tuple[str, str], list[_Scored]] = {}

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            self._images, self._errors = self._images + 1, self._errors + bool(result.error)
            for label, score in (dict.fromkeys(result.labels, 1.0) | result.scores).items():
                tagged = label in result.labels
                self._counts[label] = self._counts.get(label, 0) + tagged
                if result.source == "predicted":
                    for row in ("best", "just in") if tagged else ("just out",):
                        heap = self._kept.setdefault((label, row), [])
                        push = heapq.heappush if len(heap) < _SHOWN else heapq.heappushpop
                        push(heap, (-score if row == "just in" else score, result.image))
            yield result

    def write(self, evaluation: "Evaluation | None" = None) -> None:
        figures = {one.label: one for one in evaluation.labels} if evaluation else {}
        labels = list(figures or self._counts)
        with writing(self._path) as file:
            file.write(f"{_START}{_HEAD}<h1>fewtag report</h1>")
            file.write(f"<p>{self._images:,} images, {self._errors:,} of them unreadable.</p>")
            file.write(self._table(labels, figures))
            for number, label in enumerate(labels[:MOST_LABELS_PICTURED]):
                file.write(f'<h2 id="label-{number}">{escape(label)}</h2>')
                file.writelines(self._section(label, figures.get(label)))
            if len(labels) > MOST_LABELS_PICTURED:
                file.write(f"<p>Only the first {MOST_LABELS_PICTURED} labels are pictured.</p>")

    def _table(self, labels: list[str], figures: dict[str, "LabelFigures"]) -> str:
        rows = [
            ["Label", "Tagged", *(["True", "Precision", "Recall", "F1", "AP"] if figures else [])]
        ]
        for number, label in enumerate(labels):
            rows.append(
                [
                    f'<a href="#label-{number}">{escape(label)}</a>',
                    f"{self._counts.get(label, 0):,}",
                ]
            )
            if one := figures.get(label):
                shares = (one.precision, one.recall, one.f1, one.average_precision)
                rows[-1] += [
                    f"{one.positives:,}",
                    *("-" if x is None else f"{x:.0%}" for x in shares),
                ]
        lines = (
            "".join(f"<td>{cell}" if at else f"<th>{cell}" for cell in row)
            for at, row in enumerate(rows)
        )
        return f"<table><tr>{'<tr>'.join(lines)}</table>"

    def _section(self, label: str, figures: "LabelFigures | None") -> Iterator[str]:
        def kept(row: str) -> list[_Scored]:
            return sorted(
                ((abs(score), image) for score, image in self._kept.get((label, row), [])),
                reverse=True,
            )

        yield _row("Best", kept("best"))
        yield _row(
            "Borderline: just tagged", [one for one in kept("just in") if one not in kept("best")]
        )
        yield _row("Borderline: just left out", kept("just out"))
        if figures:
            cases = figures.cases
            wrong = sorted(
                ((one.score or 0, one.image) for one in cases if one.tagged and not one.present),
                reverse=True,
            )
            missed = sorted(
                (one.score or 0, one.image) for one in cases if one.present and not one.tagged
            )
            yield _row("Worst mistakes: tagged wrongly", wrong[:_SHOWN])
            yield _row("Worst mistakes: missed", missed[:_SHOWN])
            yield _curve(figures) if figures.average_precision is not None else ""


def _row(title: str, pictures: list[_Scored]) -> str:
    cells = []
    for score, image in pictures:
        data, name = b"", escape(image.name)
        with suppress(ImageError):
            data = thumbnail(image, _SIDE)
        source = f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
        caption = f'<figcaption title="{name}"><b>{score:.0%}</b> {name}</figcaption>'
        cells.append(f'<figure><img alt="{name}" src="{source}">{caption}</figure>')
    return f'<h3>{title}</h3><div class="row">{"".join(cells)}</div>' if cells else ""


def _curve(figures: "LabelFigures") -> str:
    from sklearn.metrics import precision_recall_curve

    precision, recall, _ = precision_recall_curve(
        *zip(*((one.present, one.score) for one in figures.cases), strict=True)
    )
    corners = np.flatnonzero(np.diff(recall, prepend=2) + np.diff(recall, append=-1))
    corners = corners[:: len(corners) // _CURVE_POINTS + 1]
    points = " ".join(f"{100 * recall[at]:.1f},{100 - 100 * precision[at]:.1f}" for at in corners)
    return (
        "<h3>Precision against recall. The dot is the cut.</h3>"
        '<svg viewBox="-16 -4 122 118" role="img">'
        '<rect width="100" height="100" stroke-width=".4"/><text x="-7" y="106">0</text>'
        '<text x="-6" y="4">1</text><text x="97" y="108">1</text><text x="42" y="109">recall</text>'
        '<text transform="rotate(-90)" x="-63" y="-5">precision</text>'
        f'<polyline points="{points}" stroke="#4b7bf0"/><circle r="2" fill="#e0662c" stroke="none" '
        f'cx="{100 * figures.recall:.1f}" cy="{100 - 100 * figures.precision:.1f}"/></svg>'
    )
