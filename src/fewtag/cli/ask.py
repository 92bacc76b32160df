"""`fewtag ask`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import Output
from fewtag.cli import options
from fewtag.cli.console import cautions, print_table, say
from fewtag.cli.force import Force
from fewtag.cli.learning import Learning
from fewtag.labels.results import Question

if TYPE_CHECKING:
    from fewtag.images.collection import ImageCollection


def ask(
    images: options.Images,
    out: Annotated[
        Path | None, Option(help="The .csv sheet to write. [default: print the questions]")
    ] = None,
    count: Annotated[int, Option(min=1, help="How many questions, for all labels together.")] = 40,
    check: Annotated[
        bool, Option("--check", help="Ask again about the answers that look wrong, worst first.")
    ] = False,
    examples: options.Examples = None,
    labels: options.Labels = None,
    tagger: Annotated[Path | None, Option(help="A tagger from `fewtag fit`.")] = None,
    only: options.Only = None,
    drop: options.Drop = None,
    groups: options.Groups = None,
    at_most_one: options.AtMostOne = None,
    detail: options.Detail = None,
    unusual: options.Unusual = None,
    false_rejects: options.FalseRejects = None,
    read: options.Read = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    report: Annotated[Path | None, Option(help="An .html page with the pictures.")] = None,
    force: Force = False,
) -> None:
    """Write the questions that teach most. Filled in with yes or no, they are examples."""
    from fewtag.evaluation.report import ReportPage
    from fewtag.formats.tables.question_sheet import write_questions
    from fewtag.images.collection import collect

    learning = Learning.among(locals())
    learning.check_has_labels()
    if check and not (examples or tagger):
        raise FewtagError("--check looks at your answers. Give them as --examples or --tagger.")
    if out and out.suffix.lower() != ".csv":
        raise FewtagError(f"Cannot write questions to {out}. End its name in .csv.")
    inputs = [*images, *learning.input_files(), tagger]
    output = Output(out, force, inputs) if out else None
    page = ReportPage(report, inputs, force) if report else None
    pictures = collect(options.existing(images))
    pictures.note_skipped()

    if check:
        questions = _suspect_answers(learning, pictures, count)
    else:
        questions = _new_questions(learning, pictures, count)
        if output is None:
            _print(questions)
    if output:
        with output.writing() as scratch:
            write_questions(questions, scratch)
        say(f"Wrote {out}: {len(questions):,} questions.")
    if output and questions:
        _say_next_step(output.path, check, tagger, images)
    if page:
        page.write_questions(questions, cautions, learning.about(images))
        say(f"Wrote {report}.")


def _new_questions(learning: Learning, pictures: "ImageCollection", count: int) -> list[Question]:
    from fewtag.tagging.asking import fit_and_ask

    saved = learning.load_tagger()
    if saved and not learning.teaches():
        questions = saved.ask(pictures, count, learning.progress)
    else:
        earlier = saved.contents if saved else None
        request = learning.request(pictures)
        questions = fit_and_ask(request, lambda: learning.open_model(saved), earlier, count)
    if len(questions) < count:
        say(f"Only {len(questions):,} questions are left to ask about these pictures.")
    return questions


def _suspect_answers(learning: Learning, pictures: "ImageCollection", count: int) -> list[Question]:
    """Print the answers that look wrong, and return them as questions."""
    tagger = learning.load_tagger()
    if tagger is None or learning.teaches():
        tagger = learning.fit(pictures, tagger)
    suspects = tagger.suspects(pictures, learning.progress)[:count]
    if not suspects:
        say("No answer looks wrong.")
        return []

    rows = []
    questions = []
    for suspect in suspects:
        chance = f"{suspect.chance:.0%}"
        rows.append([str(suspect.image), suspect.label, suspect.answer, chance, suspect.origin])
        if suspect.is_located:
            estimate = 1 - suspect.chance if suspect.answer == "yes" else suspect.chance
            questions.append(Question(suspect.image, suspect.label, estimate))
    print_table(["image", "label", "your answer", "likely wrong", "given in"], rows)
    if len(questions) < len(suspects):
        say("A tagger keeps no file names. To see all of these, add their folder to IMAGES.")
    return questions


def _print(questions: list[Question]) -> None:
    rows = []
    for question in questions:
        rows.append([str(question.image), question.label, f"{question.score:.0%}"])
    print_table(["image", "label", "estimate"], rows)


def _say_next_step(sheet: Path, check: bool, tagger: Path | None, images: list[Path]) -> None:
    if tagger:
        command = ["fewtag", "fit", str(sheet), "--tagger", str(tagger), "--out", str(tagger)]
        if len(images) == 1:
            command += ["--images", str(images[0])]
        say(f"Fill in `answer` with yes or no. Then: {shlex.join(command)}")
    elif check:
        say("Correct a wrong answer in the file that gave it.")
    else:
        say("Fill in `answer` with yes or no. Then add the sheet to the examples.")
