"""One self-contained page about a result: best and borderline pictures, and mistakes."""

import base64
import heapq
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from fewtag._common.errors import FewtagError, ImageError
from fewtag._common.outputs import Output
from fewtag.images.thumbnail import thumbnail
from fewtag.labels.results import Box, Result

if TYPE_CHECKING:
    from fewtag.evaluation.metrics import Case, Evaluation, LabelFigures
    from fewtag.evaluation.tables import Table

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
.wide { overflow-x: auto; margin: 12px 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
td, th { padding: 4px 16px 4px 0; text-align: right; border-bottom: 1px solid #8883; }
td:first-child, th:first-child { text-align: left; }
.caution { padding: 6px 12px; border-left: 4px solid #e0662c; background: #e0662c18; }
.row { display: grid;
  grid-template-columns: repeat(auto-fill, minmax(min(150px, 28vw), 1fr)); gap: 10px; }
figure { margin: 0; min-width: 0; position: relative; }
img, .gone, figure svg { display: block; width: 100%; aspect-ratio: 1; border-radius: 6px; }
img, .gone { object-fit: contain; background: #8882; align-content: center; text-align: center; }
figure svg { position: absolute; top: 0; stroke: #ffd21f; stroke-width: 2;
  filter: drop-shadow(0 0 1px #000); }
figcaption { font-size: 12px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
svg { width: 260px; fill: none; stroke: #888; } text { fill: #888; stroke: none; font-size: 6px; }
</style>"""


class _Shown(NamedTuple):
    score: float
    image: Path
    box: Box | tuple[()]


class ReportPage:
    """Watches results go by, and keeps only the few that it will show."""

    def __init__(self, path: Path, inputs: Iterable[Path | None], force: bool = False) -> None:
        if path.suffix.lower() not in (".html", ".htm"):
            raise FewtagError(f"Cannot write a report to {path}. End its name in .html.")
        self._output, self._images, self._errors = Output(path, force, inputs, "--report"), 0, 0
        self._tagged, self._doubted = Counter[str](), Counter[str]()
        self._kept: dict[tuple[str, str], list[tuple[float, _Shown]]] = {}

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            self._images, self._errors = self._images + 1, self._errors + bool(result.error)
            self._doubted.update(result.doubts)
            tags, answered = set(result.labels), set(result.answered)
            for label, score in (result.scores or dict.fromkeys(result.labels, 1.0)).items():
                self._tagged[label] += label in tags
                if label not in answered and (answered or result.source == "predicted"):
                    shown = _Shown(score, result.image, result.boxes.get(label, ()))
                    for row in ("best", "just in") if label in tags else ("just out",):
                        heap = self._kept.setdefault((label, row), [])
                        push = heapq.heappush if len(heap) < _SHOWN else heapq.heappushpop
                        push(heap, (-score if row == "just in" else score, shown))
            yield result

    def write(self, cautions: Sequence[str]) -> None:
        """The report of a run of tagging."""
        rows = [
            [label, f"{count:,}", f"{self._doubted[label]:,}"]
            for label, count in self._tagged.items()
        ]
        note = f"{self._images:,} images, {self._errors:,} of them unreadable."
        table = _table(["label", "tagged", "in doubt"], rows, [note], len(rows))
        self._write(cautions, [table], dict.fromkeys(self._tagged))

    def write_evaluation(
        self, evaluation: "Evaluation", tables: Sequence["Table"], cautions: Sequence[str]
    ) -> None:
        """Its figures and pictures are all of the compared images. `tables` starts with labels."""
        html = [_table(*one, 0 if at else len(evaluation.labels)) for at, one in enumerate(tables)]
        self._write(cautions, html, {one.label: one for one in evaluation.labels})

    def _write(
        self, cautions: Sequence[str], tables: list[str], labels: dict[str, "LabelFigures | None"]
    ) -> None:
        with (
            self._output.writing() as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace") as file,
        ):
            file.write(f"{_START}{_HEAD}<h1>fewtag report</h1>")
            file.writelines(
                [*(f'<p class="caution">{escape(one)}</p>' for one in cautions), *tables]
            )
            for number, label in enumerate(list(labels)[:MOST_LABELS_PICTURED]):
                file.write(f'<h2 id="label-{number}">{escape(label)}</h2>')
                figures = labels[label]
                file.writelines(_judged(figures) if figures else self._ranked(label))
            if len(labels) > MOST_LABELS_PICTURED:
                file.write(f"<p>Only the first {MOST_LABELS_PICTURED} labels are pictured.</p>")

    def _ranked(self, label: str) -> Iterator[str]:
        kept = (self._kept.get((label, row), []) for row in ("best", "just in", "just out"))
        best, just_in, just_out = (sorted((one for _, one in heap), reverse=True) for heap in kept)
        return _ranking(best, just_in, just_out)


def _judged(figures: "LabelFigures") -> Iterator[str]:
    def ranked(cases: Iterable["Case"]) -> list[_Shown]:
        shown = (
            _Shown(one.score or 0, one.result.image, one.result.boxes.get(figures.label, ()))
            for one in cases
        )
        return sorted(shown, reverse=True)

    tagged, left = ([one for one in figures.cases if one.tagged == side] for side in (True, False))
    yield from _ranking(ranked(tagged)[:_SHOWN], ranked(tagged)[-_SHOWN:], ranked(left)[:_SHOWN])
    wrong, missed = (
        ranked(one for one in tagged if not one.present),
        ranked(one for one in left if one.present),
    )
    yield _row("Worst mistakes: tagged wrongly", wrong[:_SHOWN])
    yield _row("Worst mistakes: missed", missed[::-1][:_SHOWN])
    yield _curve(figures) if figures.average_precision is not None else ""


def _ranking(best: list[_Shown], just_in: list[_Shown], just_out: list[_Shown]) -> Iterator[str]:
    yield _row("Best", best)
    yield _row("Borderline: just tagged", [one for one in just_in if one not in best])
    yield _row("Borderline: just left out", just_out)


def _table(headings: list[str], rows: list[list[str]], notes: list[str], labels: int) -> str:
    """The first `labels` rows link to their pictures."""
    lines = ["".join(f"<th>{escape(one)}" for one in headings)]
    for number, row in enumerate(rows):
        cells = list(map(escape, row))
        if number < min(labels, MOST_LABELS_PICTURED):
            cells[0] = f'<a href="#label-{number}">{cells[0]}</a>'
        lines.append("".join(f"<td>{cell}" for cell in cells))
    below = "".join(f"<p>{escape(note)}</p>" for note in notes)
    return f'<div class="wide"><table><tr>{"<tr>".join(lines)}</table></div>{below}'


def _row(title: str, pictures: list[_Shown]) -> str:
    cells = []
    for one in pictures:
        name = escape(one.image.name)
        caption = f'<figcaption title="{name}"><b>{one.score:.0%}</b> {name}</figcaption>'
        cells.append(f"<figure>{_picture(one)}{caption}</figure>")
    return f'<h3>{title}</h3><div class="row">{"".join(cells)}</div>' if cells else ""


def _picture(shown: _Shown) -> str:
    try:
        data = thumbnail(shown.image, _SIDE)
    except ImageError:
        return '<div class="gone">cannot be read</div>'
    source = f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
    picture = f'<img alt="{escape(shown.image.name)}" src="{source}">'
    if not shown.box:
        return picture
    width, height = Image.open(io.BytesIO(data)).size
    x0, y0, x1, y1 = np.array(shown.box, float) * [width, height, width, height]
    return (
        f'{picture}<svg viewBox="0 0 {width} {height}" aria-hidden="true">'
        f'<rect x="{x0:.1f}" y="{y0:.1f}" width="{x1 - x0:.1f}" height="{y1 - y0:.1f}"/></svg>'
    )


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
