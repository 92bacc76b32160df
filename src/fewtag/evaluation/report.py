"""One self-contained page about a run of tagging, or about a sheet of questions."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import Output
from fewtag.evaluation import page_parts
from fewtag.evaluation.page_parts import MOST_LABELS_PICTURED, PICTURES_IN_A_ROW, ScoredPicture
from fewtag.labels.results import Question, Result

PICTURE_LEGEND = {
    "Score": "The percentage under a picture says how sure the tagger is that it shows the label.",
    "Cut": "The score from which a label is given. Borderline pictures lie just above or below it.",
    "Yellow box": "Where the tagger found its best evidence. It points at the thing, and does not "
    "outline it.",
}
"""What the pictures of a report show."""
_DOUBT_LEGEND = {"In doubt": "Close calls, tagged or not, that are worth a check."}
_MOST_QUESTIONS_PICTURED = 500
_QUESTION_SIDE = 400


class _Extremes:
    """Keeps the few pictures with the highest scores, or with the lowest."""

    def __init__(self, lowest: bool = False) -> None:
        self._sign = -1 if lowest else 1
        self._heap: list[tuple[float, int, ScoredPicture]] = []
        self._offers = 0

    def offer(self, picture: ScoredPicture) -> None:
        """Keep the picture if it is among the extremes so far."""
        # The count settles a tie, so that pictures themselves are never compared.
        self._offers += 1
        heapq.heappush(self._heap, (self._sign * picture.score, self._offers, picture))
        if len(self._heap) > PICTURES_IN_A_ROW:
            heapq.heappop(self._heap)

    def pictures(self) -> list[ScoredPicture]:
        """Return the pictures, the highest score first."""
        pictures = [picture for _, _, picture in self._heap]
        return sorted(pictures, key=lambda picture: picture.score, reverse=True)


class ReportPage:
    """The place for a report. It watches results go by, and keeps the few that it will show."""

    def __init__(self, path: Path, inputs: Iterable[Path | None], force: bool = False) -> None:
        if path.suffix.lower() not in (".html", ".htm"):
            raise FewtagError(f"Cannot write a report to {path}. End its name in .html.")
        self._output = Output(path, force, inputs, "--report")
        self._images = 0
        self._errors = 0
        self._tag_counts: dict[str, int] = {}
        self._doubt_counts: Counter[str] = Counter()
        self._best: dict[str, _Extremes] = defaultdict(_Extremes)
        self._just_tagged: dict[str, _Extremes] = defaultdict(lambda: _Extremes(lowest=True))
        self._just_left_out: dict[str, _Extremes] = defaultdict(_Extremes)

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        """Yield the results, and note them for `write`."""
        for result in results:
            self._note(result)
            yield result

    def write(self, cautions: Sequence[str], about: Mapping[str, str] | None = None) -> None:
        """Write the report of the watched results. `about` names the pictures and the tagger."""
        self.write_page("Tags", self._tagging_parts(), cautions, about)

    def write_questions(
        self,
        questions: Sequence[Question],
        cautions: Sequence[str],
        about: Mapping[str, str] | None = None,
    ) -> None:
        """Write the pictures of a sheet of questions, in the sheet's order."""
        self.write_page("Questions", _question_parts(questions), cautions, about)

    def write_page(
        self,
        title: str,
        parts: Iterable[str],
        cautions: Sequence[str],
        about: Mapping[str, str] | None,
    ) -> None:
        """Write a page whose body is `parts`, which are HTML."""
        with (
            self._output.writing() as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace") as file,
        ):
            file.write(page_parts.opening(f"fewtag report: {title}", about or {}, cautions))
            file.writelines(parts)

    def _note(self, result: Result) -> None:
        self._images += 1
        if result.error:
            self._errors += 1
        self._doubt_counts.update(result.doubts)
        tags = set(result.labels)
        scores = result.scores or dict.fromkeys(result.labels, 1.0)
        is_wholly_given = result.source == "given" and not result.answered
        answered = set(scores if is_wholly_given else result.answered)
        for label, score in scores.items():
            self._tag_counts.setdefault(label, 0)
            if label in tags:
                self._tag_counts[label] += 1
            if label in answered:
                continue
            picture = ScoredPicture(score, result.image, result.boxes.get(label))
            if label in tags:
                self._best[label].offer(picture)
                self._just_tagged[label].offer(picture)
            else:
                self._just_left_out[label].offer(picture)

    def _tagging_parts(self) -> Iterator[str]:
        rows = []
        for label, count in self._tag_counts.items():
            rows.append([label, f"{count:,}", f"{self._doubt_counts[label]:,}"])
        yield page_parts.table(["label", "tagged", "in doubt"], rows, label_rows=len(rows))
        yield page_parts.paragraph(f"{self._images:,} images, {self._errors:,} of them unreadable.")
        yield page_parts.definitions(_DOUBT_LEGEND | PICTURE_LEGEND)

        labels = list(self._tag_counts)
        for number, label in enumerate(labels[:MOST_LABELS_PICTURED]):
            yield page_parts.label_heading(number, label)
            yield page_parts.ranking(
                self._best[label].pictures(),
                self._just_tagged[label].pictures(),
                self._just_left_out[label].pictures(),
            )
        yield page_parts.closing(len(labels))


def _question_parts(questions: Sequence[Question]) -> Iterator[str]:
    yield page_parts.paragraph(
        "Does the picture show the label? Write yes or no under 'answer' in that row of the sheet, "
        "or leave it empty if you cannot tell. Judge the whole picture: a yellow box only shows "
        "where the tagger found its best evidence."
    )
    yield '<div class="row questions">'
    # The sheet's first row is its header.
    for row, question in enumerate(questions[:_MOST_QUESTIONS_PICTURED], 2):
        asked = f"{question.label}?"
        where = f"Row {row}, {question.image.name}"
        yield page_parts.figure(question.image, question.box, asked, where, _QUESTION_SIDE)
    yield "</div>"
    if len(questions) > _MOST_QUESTIONS_PICTURED:
        yield page_parts.paragraph(f"Only the first {_MOST_QUESTIONS_PICTURED} are pictured.")
