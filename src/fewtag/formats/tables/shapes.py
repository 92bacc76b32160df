"""A table's three shapes: a cell of labels, a column per label, a row per image and label."""

import functools
from dataclasses import replace

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.reading import Reading
from fewtag.formats.tables import columns
from fewtag.formats.tables.corners import Corners, with_listed_boxes
from fewtag.formats.tables.corrections import (
    corrected,
    group_columns,
    scored_columns,
    without_errors,
)
from fewtag.formats.tables.grid import Grid, is_file_name
from fewtag.formats.tables.headings import is_bookkeeping, role_of, says_labels
from fewtag.formats.tables.marks import answers_under, are_answers, holds_marks, mark_of
from fewtag.formats.tables.questions import need_naming, with_question
from fewtag.formats.tables.separators import Spaces, label_lists
from fewtag.formats.tables.structure import by_names
from fewtag.labels.names import Vocabulary, label_key, split_label_list
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_OTHERS = {"": None, "no": Answer.NO, "unknown": Answer.UNKNOWN, "unlisted": Answer.UNLISTED}
Lists = list[list[str]]
"""The labels of each record."""


def table_from(grid: Grid, reading: Reading) -> LabelTable:
    if not (grid := without_errors(grid)).records:
        return LabelTable()
    if _is_question_sheet(grid, reading):
        return _from_question_sheet(grid, reading)
    image, corners = columns.image_column(grid, reading), Corners.find(grid)
    folders = columns.folder_columns(grid, image, reading)
    asked = (*reading.groups, *reading.known_groups)
    groups = {name: at for name in asked if (at := grid.find(name)) is not None}
    # A result's own group columns are read with its `labels`.
    own = {shown for shown, _ in group_columns(grid).values()}
    groups = {name: at for name, at in groups.items() if at not in own}
    taken = {image, *groups.values(), *own, *(corners.place + corners.size if corners else [])}
    taken |= {
        at for at in folders if reading.folder or role_of(grid.headings[at]) in ("folder", "image")
    }
    chosen, answer = _chosen(grid, reading, taken, bool(groups), bool(corners))
    used = [image, *chosen, *groups.values()]
    grid = replace(grid, records=[one for one in grid.records if any(one[1][at] for at in used)])

    marked = [at for at in chosen if columns.is_one_label(grid, at, reading)]
    valued = [at for at in chosen if at not in marked]
    rows = columns.rows_of(grid, image, folders)
    named, fields, how = _values(grid, rows, valued, groups, answer is None, reading)
    if corners:
        rows = corners.added(grid, rows, named)
    if not grid.has_scores and (boxes := grid.column("boxes")) not in marked:
        rows = list(map(with_listed_boxes, rows, grid.cells(boxes)))
    if answer is not None:
        answers = [one for (one,) in answers_under(grid, [answer], reading)]
        table, how = _from_answers(rows, named, answers), [*how, "one answer a row"]
    else:
        # In a sheet of groups, an empty row is one that is still to be filled in.
        table = _from_lists(grid, rows, named, bool(groups) and not grid.has_scores)
    if marked:
        table, how = _with_marks(table, grid, marked, reading), [*how, "one column per label"]
    unused = [
        heading
        for at, heading in enumerate(grid.headings)
        if at not in (*taken, *chosen, answer) and not (role_of(heading) or is_bookkeeping(heading))
    ]
    how += [f"without {listing(unused)}"] * bool(unused)
    has_scores = grid.has_scores and not reading.labels
    return replace(table, how=", ".join(how), has_scores=has_scores, fields=fields).tidied()


def _is_question_sheet(grid: Grid, reading: Reading) -> bool:
    if any(grid.find(heading) is None for heading in ("image", "label", "answer")):
        return False
    return grid.find("asked") is not None or len(grid.headings) == 3


def _from_question_sheet(grid: Grid, reading: Reading) -> LabelTable:
    rows = columns.rows_of(grid, grid.named("image")[0])
    named, _ = label_lists(grid.cells(grid.find("label")), grid.origin_at, ";")
    answers = answers_under(grid, grid.named("answer"), reading)
    entries = []
    labels = []
    for row, names, (answer,), asked in zip(
        rows, named, answers, grid.cells(grid.find("asked")), strict=True
    ):
        labels += names
        if mark_of(asked) == "yes":
            row = replace(row, asked=frozenset(names))
        if answer == Answer.YES:
            entries.append(ImageAnswers(row, names, others=Answer.UNKNOWN))
        elif answer == Answer.NO:
            entries.append(ImageAnswers(row, [], names, others=Answer.UNKNOWN))
    return replace(LabelTable.from_entries(entries, labels), how="one answer a row")


def _chosen(
    grid: Grid, reading: Reading, taken: set[int], has_groups: bool, has_corners: bool
) -> tuple[list[int], int | None]:
    """The columns of labels, and the column that answers yes or no to them, if there is one."""
    answer = grid.column("answer")
    if answer is None and (lesser := grid.column("answer", lesser=True)) is not None:
        answer = lesser if are_answers(grid.values[lesser], reading) else None
    if answer is not None and not holds_marks(grid, answer, reading):
        answer = None
    if reading.labels:
        chosen = [at for at in dict.fromkeys(grid.named(reading.labels)) if at not in taken]
    elif grid.has_scores and (labels := grid.column("labels")) is not None:
        chosen = [labels]
    else:
        chosen = columns.label_columns(grid, reading, taken)
        plain = [at for at in chosen if says_labels(grid.headings[at])]
        # Who names groups has said which columns matter, and a box's row describes the box.
        chosen = plain if has_groups or (has_corners and plain) else chosen
    rest = [at for at in chosen if at != answer]
    if not rest or any(columns.is_one_label(grid, at, reading) for at in rest):
        rest, answer = chosen, None
    if not reading.labels and (rest or not has_groups):
        columns.check_clear(grid, rest, reading, answer is not None or has_corners)
    return rest, answer


def _values(
    grid: Grid,
    rows: list[Row],
    valued: list[int],
    groups: dict[str, int],
    is_list: bool,
    reading: Reading,
) -> tuple[Lists, dict[str, list[str]], list[str]]:
    """Each record's labels, the labels of each group's column, and how they were read."""
    from_kaggle = grid.find("is_valid") is not None
    from_kaggle |= not any(is_file_name(row.reference) for row in rows)
    # A result file never joins labels by spaces, whatever its names look like.
    spaces: Spaces = "likely" if from_kaggle and is_list else "possible"
    spaces = spaces if grid.column("source") is None and len(valued) == 1 else "never"
    names = split_label_list(reading.names or "")
    lists: dict[str, Lists] = {}
    choices: dict[str, Lists] = {}
    how = [f"labels from {listing(repr(grid.headings[at]) for at in valued)}"] * bool(valued)
    for at in valued:
        if grid.has_scores and at == grid.column("labels"):
            lists[grid.headings[at]], choices = corrected(grid, at, reading)
            continue
        found, separator = label_lists(grid.cells(at), grid.origin_at, reading.separator, spaces)
        found = by_names(found, grid.origin_at, names)
        # Two columns may have one heading.
        earlier = lists.get(grid.headings[at], [[]] * len(rows))
        lists[grid.headings[at]] = [[*one, *more] for one, more in zip(earlier, found, strict=True)]
        how += [f"joined by {separator!r}"] * (separator not in (";", "none"))
    for name, at in groups.items():
        lists[name] = choices[name] = label_lists(grid.cells(at), grid.origin_at, ";")[0]
        how.append(f"a group from {grid.headings[at]!r}")
    for question in need_naming({key: _all_of(found) for key, found in lists.items()}, groups):
        lists[question][:] = [[with_question(question, x) for x in one] for one in lists[question]]
    named = [[name for one in lists.values() for name in one[at]] for at in range(len(rows))]
    # What the tagger chose is of the group too, even where every such cell has been corrected.
    for group, (_, chosen) in group_columns(grid).items():
        choices[group] = [
            *choices.get(group, []),
            *label_lists(grid.cells(chosen), grid.origin_at, ";")[0],
        ]
    spelled = {label_key(name): name for name in (*reading.known_groups, *reading.groups)}
    fields = {spelled.get(label_key(key), key): _all_of(found) for key, found in choices.items()}
    return named, fields, how


def _all_of(lists: Lists) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _from_lists(grid: Grid, rows: list[Row], named: Lists, empty_is_open: bool) -> LabelTable:
    extras = (
        label_lists(grid.cells(grid.column(role)), grid.origin_at, ";")[0]
        for role in ("absent_labels", "unknown_labels", "other_labels", "asked_labels")
    )
    entries, scored, key_of = [], scored_columns(grid), functools.cache(label_key)
    for row, (_, cells), yes, no, unknown, rest, asked in zip(
        rows, grid.records, named, *extras, strict=True
    ):
        # A result has shown its reader every label with a score, so one that is not listed is a no.
        listed = set(map(label_key, [*yes, *unknown])) if scored else ()
        no += [name for name, at in scored.items() if cells[at] and key_of(name) not in listed]
        if (word := label_key(";".join(rest))) not in _OTHERS:
            raise FewtagError(f"{row.origin} has {word!r} as other labels. Write no or unknown.")
        others = Answer.UNKNOWN if empty_is_open and not (yes or word) else _OTHERS[word]
        entries.append(
            ImageAnswers(
                replace(row, asked=frozenset(asked)) if asked else row, yes, no, unknown, others
            )
        )
    return LabelTable.from_entries(entries)


def _with_marks(table: LabelTable, grid: Grid, marked: list[int], reading: Reading) -> LabelTable:
    vocabulary = Vocabulary([*table.vocabulary.written(), *(grid.headings[at] for at in marked)])
    if len(vocabulary.names) < len(table.labels) + len(marked):
        raise FewtagError(f"{grid.name} has two columns for one label. Keep one of them.")
    marks = np.array(answers_under(grid, marked, reading), np.uint8).reshape(-1, len(marked))
    marks[(marks == Answer.UNLISTED).all(1) & ~table.present.any(1)] = Answer.NO
    return LabelTable(table.rows, vocabulary, np.hstack([table.answers, marks]))


def _from_answers(rows: list[Row], named: Lists, answers: list[Answer]) -> LabelTable:
    """Where a file says no outright, what it does not mention is unknown."""
    others = Answer.UNKNOWN if Answer.NO in answers else Answer.UNLISTED
    by_image: dict[object, tuple[list[Row], dict[Answer, list[str]]]] = {}
    for row, names, answer in zip(rows, named, answers, strict=True):
        copies, said = by_image.setdefault(row.image, ([], {one: [] for one in Answer}))
        copies.append(row)
        said[answer] += names
    return LabelTable.from_entries(
        ImageAnswers(
            Row.joined(copies), said[Answer.YES], said[Answer.NO], said[Answer.UNKNOWN], others
        )
        for copies, said in by_image.values()
    )
