"""The page to forward: its ranges are true, its plot agrees with it, and names stay text."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import fastpac as fp
from tests.evaluation.test_questions import CLEAR, COSTS, Problem, ask, each_question


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.rows = [], [], []
        self.feed(text)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.texts.append(data)
        if self.tags and self.tags[-1][0] in ("td", "th") and data.strip():
            self.rows[-1][-1] += data

    def find(self, tag, kind):
        return [each for name, each in self.tags if name == tag and each.get("class") == kind]


def rendered(markdown):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))


@each_question
@pytest.mark.parametrize("scope", ["items", "population", "calls"])
@pytest.mark.parametrize(("minimize", "budget"), [(False, None), (True, None), (True, 60)])
def test_both_pages_give_each_gap_within_its_range(question, scope, minimize, budget):
    job = Problem(CLEAR, scope).job(minimize=minimize)
    result = ask(question, job, delta=0.001, seed=0, max_samples=budget)
    page, other = Page(result.to_html()), rendered(result.to_markdown())
    assert page.rows == other.rows
    table = pd.DataFrame(page.rows[1:], columns=page.rows[0])
    means = np.take(CLEAR, table["Candidate"].astype(int))
    (leader,) = np.flatnonzero(table["Gap's range"] == "")
    for mean, span in zip(means, table["Gap's range"], strict=True):
        if " to " in span:
            low, high = map(float, span.split(" to "))
            assert low - 1e-9 <= mean - means[leader] <= high + 1e-9
    for text in (page.text, other.text):
        assert ("Not proved: the budget ran out" in text) != result.certified
        assert f"paid for {result.evaluations:,} evaluations" in text
        assert f"{'lower' if minimize else 'higher'} is better" in text
        assert f"came to {result.spent:,g}" in text


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize(("new", "budget"), [(2, None), (0, None), (2, 6)])
def test_a_comparison_lies_in_the_zone_of_its_verdict(new, budget, minimize):
    job = Problem(CLEAR, "items").job(minimize=minimize)
    result = job.compare(new, 4, 0.02, seed=0, max_samples=budget)
    page, ax = Page(result.to_html()), fp.plot.intervals(result)
    (line,) = page.find("line", "other")
    (low, _), (high, _) = ax.collections[0].get_segments()[0]
    for verdict, name in (("pass", "passes"), ("fail", "fails")):
        (zone,) = page.find("rect", name)
        start, end = float(zone["x"]) - 0.1, float(zone["x"]) + float(zone["width"]) + 0.1
        assert (start <= float(line["x1"]) <= float(line["x2"]) <= end) == (
            result.verdict == verdict
        )
        (drawn,) = [p for p, t in zip(ax.patches, ax.texts, strict=True) if t.get_text() == name]
        is_inside = drawn.get_x() <= low <= high <= drawn.get_x() + drawn.get_width() + 1e-12
        assert is_inside == (result.verdict == verdict)


HOSTILE = [
    '<script>alert("x")</script>',
    "a | b \\| c \\",
    "![x](javascript:1) **b** `c` ~~d~~ &amp; $e$",
    "</text></svg><img src=x>",
    "line\n# two \ud800",
]


@each_question
def test_names_stay_text(question, tmp_path):
    frame = pd.DataFrame(Problem(CLEAR, "items").table.T, columns=pd.Index(HOSTILE, object))
    job = fp.Evaluation(HOSTILE, lambda name, item: frame[name][item], items=100, costs=COSTS)
    result = job.compare(*HOSTILE[2:4]) if question == "compare" else ask(question, job)
    assert result.to_html(tmp_path / "p.html") == (tmp_path / "p.html").read_text("utf-8")
    for page in (Page(result.to_html()), rendered(result.to_markdown())):
        assert not {"script", "img", "a", "code", "s", "em"} & {tag for tag, _ in page.tags}
        assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)
        shown = {
            name.encode("unicode_escape").decode() if "\n" in name else name
            for name in result.candidates
        }
        assert {row[0] for row in page.rows[1:]} == shown


def test_markdown_makes_no_link_or_mention():
    names = ["@team #12", "www.example.com http://example.com"]
    text = fp.select_best(names, lambda name, item: len(name) / 99, items=9).to_markdown()
    assert not any(each in text for each in ("@team", "#12", "www.", "http:"))


def test_it_says_how_groups_are_weighted():
    live = fp.Evaluation(2, min, items=2, groups=[0, 0]).top(1)
    rows = pd.DataFrame(
        {"variant": [*"aaabbb"], "user_id": range(6), "score": 1, "shop": [*"xxyzzw"]}
    )
    unpaired = fp.Evaluation.from_scores(rows, groups="shop").compare("a", "b")
    for result in (live, unpaired):
        assert "group counts once in a mean, whatever its size" in result.to_markdown()


def test_a_withdrawn_claim_shows_no_range_and_no_plot():
    result = fp.select_best([0.2, 0.8], lambda mean: mean, epsilon=0.1)
    assert result.stop_reason == "never_varied"
    assert not any(word in result.to_html() for word in ("<svg", "range", "Proved"))


@pytest.mark.parametrize(
    "options",
    [{"bounds": (1e12, 1e12 + 1)}, {"bounds": (0, 1e-30)}, {"bounds": (-1e90, 1e90)}, {"sigma": 1}],
)
@pytest.mark.parametrize("budget", [1, None])
def test_any_scale_can_be_drawn(options, budget):
    low, high = options.get("bounds", (0, 1))
    job = fp.Evaluation([low, high, low / 2 + high / 2], lambda c, i: c, items=50, **options)
    for result in (job.best(max_samples=budget), job.leaderboard(max_samples=budget)):
        assert not {"nan", "inf", "-inf"} & {*result.to_html().replace('"', " ").split()}


def test_a_long_table_says_what_it_leaves_out():
    result = fp.Evaluation.from_scores(pd.DataFrame(np.eye(2, 230))).leaderboard()
    assert "leaves out the last 30 candidates" in result.to_markdown()
