"""The pieces of HTML that reports are made of. All text from users is escaped here."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from fewtag._common.errors import ImageError
from fewtag.images.thumbnail import thumbnail
from fewtag.labels.results import Box

MOST_LABELS_PICTURED = 100
PICTURES_IN_A_ROW = 6
_SIDE = 200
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
.questions { grid-template-columns: repeat(auto-fill, minmax(min(240px, 40vw), 1fr)); }
.questions figcaption { font-size: 14px; white-space: normal; margin-bottom: 8px; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; }
dt { font-weight: 600; } dd { margin: 0; }
svg { width: 260px; fill: none; stroke: #888; } text { fill: #888; stroke: none; font-size: 6px; }
</style>"""


class ScoredPicture(NamedTuple):
    """A picture under one label, with the box of its evidence if it has one."""

    score: float
    image: Path
    box: Box | None


def opening(title: str, about: Mapping[str, str], cautions: Sequence[str]) -> str:
    """Return a page's start: its title, the files that it is about, and the command's warnings."""
    paragraphs = [f'<p class="caution">{escape(caution)}</p>' for caution in cautions]
    return f"{_START}{_HEAD}<h1>{escape(title)}</h1>{definitions(about)}{''.join(paragraphs)}"


def definitions(text_of_term: Mapping[str, str]) -> str:
    """Return a list of terms, each with its text."""
    items = [f"<dt>{escape(term)}<dd>{escape(text)}" for term, text in text_of_term.items()]
    return f"<dl>{''.join(items)}</dl>"


def paragraph(text: str) -> str:
    """Return a paragraph of plain text."""
    return f"<p>{escape(text)}</p>"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], label_rows: int = 0) -> str:
    """Return a table, whose first `label_rows` rows link to their labels' pictures."""
    lines = ["".join(f"<th>{escape(heading)}" for heading in headings)]
    for number, row in enumerate(rows):
        cells = [escape(cell) for cell in row]
        if number < min(label_rows, MOST_LABELS_PICTURED):
            cells[0] = f'<a href="#label-{number}">{cells[0]}</a>'
        lines.append("".join(f"<td>{cell}" for cell in cells))
    return f'<div class="wide"><table><tr>{"<tr>".join(lines)}</table></div>'


def label_heading(number: int, label: str) -> str:
    """Return the heading over a label's pictures, to which `table` links."""
    return f'<h2 id="label-{number}">{escape(label)}</h2>'


def closing(label_count: int) -> str:
    """Return a word on the labels that have no pictures, if there are such."""
    if label_count <= MOST_LABELS_PICTURED:
        return ""
    return paragraph(f"Only the first {MOST_LABELS_PICTURED} labels are pictured.")


def ranking(
    best: Sequence[ScoredPicture],
    just_tagged: Sequence[ScoredPicture],
    just_left_out: Sequence[ScoredPicture],
) -> str:
    """Return the rows of a label's best pictures, and of those on either side of its cut."""
    not_yet_shown = [picture for picture in just_tagged if picture not in best]
    return (
        picture_row("Best", best)
        + picture_row("Borderline: just tagged", not_yet_shown)
        + picture_row("Borderline: just left out", just_left_out)
    )


def picture_row(title: str, pictures: Iterable[ScoredPicture]) -> str:
    """Return some pictures with their scores under a title, or nothing if there are none."""
    figures = []
    for score, image, box in pictures:
        figures.append(figure(image, box, f"{score:.0%}", image.name))
    if not figures:
        return ""
    return f'<h3>{escape(title)}</h3><div class="row">{"".join(figures)}</div>'


def figure(image: Path, box: Box | None, bold_text: str, text: str, side: int = _SIDE) -> str:
    """Return a picture of at most `side` pixels, with its box and a caption."""
    caption = f"<b>{escape(bold_text)}</b> {escape(text)}"
    picture = _picture(image, box, side)
    return f'<figure>{picture}<figcaption title="{escape(text)}">{caption}</figcaption></figure>'


def _picture(image: Path, box: Box | None, side: int) -> str:
    try:
        jpeg = thumbnail(image, side)
    except ImageError:
        return '<div class="gone">cannot be read</div>'
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    element = f'<img alt="{escape(image.name)}" src="{source}">'
    if box is None:
        return element
    width, height = Image.open(io.BytesIO(jpeg)).size
    x0, y0, x1, y1 = box
    place = f'x="{x0 * width:.1f}" y="{y0 * height:.1f}"'
    size = f'width="{(x1 - x0) * width:.1f}" height="{(y1 - y0) * height:.1f}"'
    outline = f'<svg viewBox="0 0 {width} {height}" aria-hidden="true"><rect {place} {size}/></svg>'
    return element + outline
