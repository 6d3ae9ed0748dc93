"""The questions, asked of a finished table; and how results show themselves."""

import numpy as np
import pandas as pd
import pytest

import fastpac as fp
from tests.evaluation.test_questions import (
    CLEAR,
    COSTS,
    QUESTIONS,
    Problem,
    ask,
    each_question,
    is_right,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastpac.InputWarning")


def long_table(matrix, **columns):
    arms, items = np.indices(matrix.shape)
    more = {name: np.asarray(values)[items.ravel()] for name, values in columns.items()}
    cells = {"candidate": arms.ravel(), "item": items.ravel(), "score": matrix.ravel()}
    return pd.DataFrame(cells | more)


def job_of(frame, **options):
    options = {"candidate_column": "candidate", "costs": COSTS} | options
    return fp.Evaluation.from_scores(frame, **options)


@each_question
@pytest.mark.parametrize("options", [{}, {"batch_size": 8}, {"sigma": 0.5}])
def test_a_replay_reports_the_tables_own_means(question, options):
    job = job_of(long_table(Problem(CLEAR, "items", n_items=400).table), **options)
    result = ask(question, job, seed=0)
    assert (result.certified, result.scope) == (True, "items")
    assert is_right(question, result, CLEAR)
    assert result.means == pytest.approx(np.take(CLEAR, result.candidates))
    assert result.evaluations == result.samples < 400 * len(result.means)
    assert ask(question, job, seed=0).evaluations == 0


@each_question
def test_a_replay_is_never_wrong(question):
    means, refuted = [0.39, 0.6, 0.45, 0.39, 0.5], 0
    frame = long_table(Problem(means, "items").table)
    for seed in range(40):
        result = ask(question, job_of(frame), delta=0.99, seed=seed)
        assert result.certified
        assert is_right(question, result, means)
        refuted += result.rule == "whole-table"
    assert refuted or question != "compare"


@each_question
def test_with_missing_cells(question):
    table = Problem(CLEAR, "items", n_items=2000).table
    table[0, :50] = table[4, 40:70] = np.nan
    frame = long_table(table).dropna()
    own = ask(question, job_of(frame, missing="own"))
    assert is_right(question, own, np.nanmean(table, axis=1))
    filled = ask(question, job_of(frame, failure_score=0.5))
    assert is_right(question, filled, np.nan_to_num(table, nan=0.5).mean(axis=1))
    shared = ask(question, job_of(frame, missing="shared"))
    scores = table[list(shared.candidates)]
    assert shared.means == pytest.approx(scores[:, ~np.isnan(scores).any(axis=0)].mean(axis=1))
    sample = ask(question, job_of(frame, population=True), seed=0)
    assert f"only the {'1,970' if question == 'compare' else '1,930'} items" in sample.notices[0]


@each_question
def test_what_a_table_proves_of_its_population_and_what_is_missing(question):
    means = [0.2, 0.3, 0.7, 0.62, 0.56]
    table = np.repeat(Problem(means, "items", n_items=50).table, 1, axis=1)
    small = ask(question, job_of(long_table(table), population=True), 0.03, seed=0)
    assert (small.certified, small.stop_reason, small.scope) == (False, "items", "population")
    assert f"roughly {small.more_items:,} more items" in str(small)

    def with_items(count):
        larger = long_table(np.tile(table, max(1, count // 50)))
        return ask(question, job_of(larger, population=True), 0.03, seed=0)

    assert with_items(3 * (50 + small.more_items)).certified
    assert not with_items((50 + small.more_items) // 5).certified


def test_a_table_of_a_population_takes_every_question_and_guards_a_late_comparison():
    frame = long_table(Problem(CLEAR, "population").table)
    first = job_of(frame, population=True).compare(3, 4)
    job = job_of(frame, population=True)
    assert all(ask(question, job).certified for question in QUESTIONS)
    late = job.compare(3, 4)
    assert late.low < first.low < first.high < late.high
    assert first.samples == 8000
    assert "both verdicts on 10 pairs" in late.notices[0]


@pytest.mark.parametrize("way", ["column", "labels", "repeats", "wide", "files"])
def test_groups_in_a_table_are_single_draws(way):
    table = Problem(CLEAR, "population", n_items=30).table
    labels, copies = np.repeat([f"task {k}" for k in range(30)], 4), np.repeat(table, 4, axis=1)
    frame = long_table(copies, family=labels)
    source, options = {
        "column": (frame, {"groups": "family"}),
        "labels": (frame, {"groups": list(labels)}),
        "repeats": (frame.drop(columns="item"), {"item_column": "family"}),
        "wide": (
            pd.DataFrame(copies.T).assign(family=labels),
            {"groups": "family", "layout": "wide"},
        ),
        "files": (
            {arm: own.drop(columns="candidate") for arm, own in frame.groupby("candidate")},
            {"groups": "family"},
        ),
    }[way]
    options |= {"candidate_column": None} if way in ("wide", "files") else {}
    result = job_of(source, population=True, **options).leaderboard()
    plain = job_of(long_table(table), population=True).leaderboard()
    assert result.lows.tolist() == plain.lows.tolist()
    assert (result.certified, result.samples) == (True, 4 * plain.samples)


def test_an_item_in_two_groups_is_refused():
    frame = long_table(np.ones((5, 3))).assign(family=range(15))
    with pytest.raises(fp.InputError, match="and in another too"):
        job_of(frame, groups="family")


NAMES = ["<script>alert(1)</script>", "=1+1", "$x$ \x1b[2J", "_b", "a\nb"]


@each_question
def test_names_stay_text(question, tmp_path):
    problem = Problem(CLEAR, "items")
    job = fp.Evaluation(
        dict(zip(NAMES, range(5), strict=True)), problem.score, items=100, costs=COSTS
    )
    result = job.compare(*NAMES[:2]) if question == "compare" else ask(question, job)
    page = result._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "\x1b" not in str(result) + page
    assert len(str(result).splitlines()) == 2 + len(result.means)
    result.to_csv(tmp_path / "t.csv")
    assert "'=1+1" in pd.read_csv(tmp_path / "t.csv")["candidate"].tolist()
    assert sorted(result.to_frame()["candidate"]) == sorted(NAMES[: len(result.means)])
    ax = fp.plot.intervals(result)
    ax.figure.canvas.draw()
    spans = [line[:, 0].tolist() for lines in ax.collections for line in lines.get_segments()]
    expected = np.c_[result.lows, result.highs].tolist()
    if question == "compare":  # it fails, so the plot leaves out the side that would pass
        expected = [[result.low, min(0.0, result.high)]]
    assert sorted(spans) == sorted(expected)


def test_the_leaderboards_frame():
    frame = (
        job_of(long_table(Problem([0.2, 0.6, 0.6, 0.9, 0.1], "items").table))
        .leaderboard()
        .to_frame()
    )
    assert [*frame] == ["candidate", "mean", "low", "high", "best_rank", "worst_rank", "samples"]
    assert frame["candidate"].tolist() == [3, 1, 2, 0, 4]
    assert frame["best_rank"].tolist() == frame["worst_rank"].tolist() == [1, 2, 2, 4, 5]


def test_the_best_of_a_sample_is_repeatable_and_a_late_one_has_joint_bounds():
    frame = long_table(Problem([0.5, 0.5, 0.58, 0.5, 0.5], "population", n_items=400).table)
    first, again = (job_of(frame, population=True).best(0.02) for _ in range(2))
    assert (first, first.rule) == (again, "paired-betting")
    (job := job_of(frame, population=True)).leaderboard()
    assert job.best(0.02).epsilon > first.epsilon
    with pytest.raises(fp.InputError, match="leave out algorithm"):
        job.best(0.02, algorithm=fp.PairedBetting)


def test_a_second_margin_on_one_pair_shares_delta():
    job = job_of(long_table(Problem(CLEAR, "population").table[:2]), population=True, costs=None)
    first, second = job.compare(0, 1), job.compare(0, 1, 0.1)
    assert second.low < first.low == job.compare(0, 1).low


def test_a_series_of_groups_must_be_the_tables_own():
    frame, groups = pd.DataFrame({"a": [1, 1, 0, 0, 0, 0], "b": 0.4}), pd.Series([0, 1, 2, 2, 2, 2])
    result = fp.Evaluation.from_scores(frame, groups=groups).compare("a", "b")
    assert "'a' passes, being no worse than 'b', on these items, counting each of 3 groups" in str(
        result
    )
    with pytest.raises(fp.InputError, match="table's own index"):
        fp.Evaluation.from_scores(frame, groups=groups[::-1])


def test_large_offsets_neither_refute_nor_vanish():
    frame = pd.DataFrame({"a": 1e9 + np.array([0, 1, 1, 0, 1, 1, 1])})
    job = fp.Evaluation.from_scores(frame, bounds=(1e9, 1e9 + 3), groups=[0, 0, 0, 1, 1, 1, 2])
    assert job.leaderboard().notices == ()
    assert all(
        text in str(job.above(1e9 + 0.9)) for text in ("below 1000000000.9", "1000000000.778")
    )
