"""The pages that `tag` and `evaluate` write."""

import re
import shutil
from html.parser import HTMLParser

from pictures import write_table

from fewtag.evaluation.report import ReportPage
from fewtag.labels.results import Question


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]
        self.text += " " * (tag in ("td", "th", "tr"))

    def handle_data(self, data):
        self.text += data


def test_reports_stand_alone_and_keep_text_as_text(run, shop, tiny, tmp_path):
    label, root = "<script>x</script>", shutil.copytree(shop.root, tmp_path / "shop")
    for name in ("examples.csv", "truth.csv"):
        (root / name).write_text((root / name).read_text().replace("red", label))
    (root / "photos/001.png").rename(root / 'photos/"><script>.png')
    out, report = tmp_path / "t.csv", tmp_path / "report.html"
    options = ("--encoder", tiny, "--cut", "blue=0", "--out", out, "--report", report)
    run("tag", root / "photos", "--examples", root / "examples.csv", *options)
    first = Page(report)
    run("evaluate", out, "--truth", root / "truth.csv", "--report", report)
    for page in (first, second := Page(report)):
        assert "script" not in page.tags
        assert label in page.text
        assert page.tags.count("img") > 20
        assert all(source.startswith(("data:", "#")) for source in page.sources)
    assert first.tags.count("rect") > 10
    assert (second.tags.count("polyline"), "tagged wrongly" in second.text) == (3, True)


def test_reports_say_what_the_terminal_says(run, shop, tiny, tmp_path):
    rows = [(path, ";".join(labels)) for path, labels in shop.truth.items()]
    examples, truth = (
        write_table(tmp_path / "e.csv", rows[:4]),
        write_table(tmp_path / "part.csv", rows[:16]),
    )
    out, report = tmp_path / "t.jsonl", tmp_path / "report.html"
    run(
        "tag",
        shop.photos,
        "--examples",
        examples,
        "--encoder",
        tiny,
        "--out",
        out,
        "--report",
        report,
    )
    assert "Not checked, with fewer than 3 examples each: red, green, blue" in Page(report).text

    said = run("evaluate", out, "--truth", truth, "--report", report).out
    text = " ".join(Page(report).text.split())
    lines = [
        " ".join(line.replace("|", " ").split()) for line in said.splitlines() if "--" not in line
    ]
    assert [line for line in lines if line not in text] == []
    assert "32 not in the truth" in said
    assert max(map(int, re.findall(r"(\d+)\.png", text))) < 16


def test_reports_name_their_files_and_explain_themselves(run, shop, tiny, tmp_path):
    tagger, out, report = tmp_path / "<shop>.fewtag", tmp_path / "t.jsonl", tmp_path / "r.html"
    run("fit", shop.examples, "--images", shop.photos, "--encoder", tiny, "--out", tagger)
    run("tag", shop.photos, "--tagger", tagger, "--out", out, "--report", report)
    of_tagging = Page(report).text
    run("evaluate", out, "--truth", shop.truth_file, "--tagger", tagger, "--report", report)
    of_evaluation = Page(report).text
    for wanted in (shop.photos, tagger, "Yellow box", "its best evidence"):
        assert str(wanted) in of_tagging
        assert str(wanted) in of_evaluation
    for wanted in (shop.truth_file, out, "Average precision: how well", "What guessing would get"):
        assert str(wanted) in of_evaluation


def test_a_report_of_questions_shows_each_with_its_row(shop, tmp_path):
    questions = [
        Question(shop.photos / "001.png", "<b>", 0.4, (0, 0, 0.5, 0.5)),
        Question(shop.photos / "gone.png", "red", 0.6),
    ]
    ReportPage(tmp_path / "q.html", []).write_questions(questions, [], {"Pictures": "<photos>"})
    page = Page(tmp_path / "q.html")
    for wanted in ("<photos>", "<b>? Row 2, 001.png", "cannot be readred? Row 3, gone.png"):
        assert wanted in page.text
    assert (page.tags.count("img"), page.tags.count("rect")) == (1, 1)
