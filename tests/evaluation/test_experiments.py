"""A/B tests: a sample of one population for each candidate."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastpac as fp
from fastpac.evaluation.finished.samples import Sample, Samples

pytestmark = pytest.mark.filterwarnings("ignore::fastpac.InputWarning")


def users(**samples):
    frame = pd.concat(pd.DataFrame({"variant": name, "y": own}) for name, own in samples.items())
    return frame.reset_index(drop=True).rename_axis("user_id").reset_index()


def wins(count, size):
    return 1.0 * (np.arange(size) < count)


def counted(rows, **options):
    frame = pd.DataFrame(rows, columns=["name", "visitors", "conversions"])
    columns = {
        "candidate_column": "name",
        "score_column": "conversions",
        "count_column": "visitors",
    }
    return fp.Evaluation.from_scores(frame, **columns, **options)


def least_difference(first, second, delta, **kind):
    samples = Samples([(first,), (second,)], **{"only_sums": False, "bounded": True} | kind)
    thresholds = np.array([1 / delta])
    return (
        2
        * samples.differences(0, 1, are_independent=True).bounds(
            np.arange(1), thresholds, thresholds
        )[0][0]
        - 1
    )


def test_a_small_difference_among_many_users_is_proved_from_rows_and_from_counts():
    frame = users(old=wins(8370, 45_000), new=wins(8730, 45_000))
    totals = [("old", 45_000, 8370), ("new", 45_000, 8730)]
    for job in (lambda: fp.Evaluation.from_scores(frame), lambda: counted(totals)):
        result = job().compare("new", "old")
        assert (result.verdict, result.scope, result.samples) == ("pass", "population", 90_000)
        assert 0.002 < result.low < 0.008 < result.high < 0.014
        assert job().compare("old", "new").verdict == "fail"
        assert (job().best().best, job().best().certified) == ("new", True)


@pytest.mark.parametrize("options", [{}, {"population": True}])
def test_users_who_saw_both_are_left_out(options):
    both = {
        "user_id": [-1, -2, -3, -4] * 2,
        "variant": ["new"] * 4 + ["old"] * 4,
        "y": 1 - wins(4, 8),
    }
    frame = pd.concat([users(old=wins(90, 300), new=wins(180, 300)), pd.DataFrame(both)])
    result = fp.Evaluation.from_scores(frame, **options).compare("new", "old")
    assert (result.verdict, result.means.tolist()) == ("pass", [0.6, 0.3])
    assert "left out 4 users" in result.notices[0]


def test_the_rows_of_one_user_are_one_draw():
    frame = users(old=wins(4, 10), new=wins(6, 10))
    once, often = (
        fp.Evaluation.from_scores(pd.concat([frame] * times)).compare("new", "old")
        for times in (1, 50)
    )
    assert (often.verdict, often.low, often.more_items) == ("undecided", once.low, once.more_items)


def test_an_outcome_that_is_missing_for_one_side_proves_nothing():
    frame = users(old=wins(150, 300), new=np.where(wins(100, 300), 1, np.nan))
    assert fp.Evaluation.from_scores(frame).compare("new", "old").stop_reason == "missing"
    assert fp.Evaluation.from_scores(frame, failure_score=0).compare("new", "old").verdict == "fail"


def test_the_users_themselves_can_be_asked_about():
    job = fp.Evaluation.from_scores(users(old=wins(4, 10), new=wins(5, 10)), population=False)
    result = job.compare("new", "old")
    assert (result.verdict, result.scope, result.for_new_items) == ("pass", "items", None)


def test_sums_of_other_scores_are_taken_to_vary_as_much_as_they_can():
    result = counted([("a", 400, 1400), ("b", 400, 1200)], bounds=(1, 5)).compare("a", "b")
    assert result.high - 0.5 == pytest.approx(4 * np.sqrt(np.log(40) / 400))


@pytest.mark.parametrize("sizes", [(12, 12), (4, 30)])
def test_the_exact_bound_fails_no_more_often_than_it_may_and_not_much_less(sizes):
    counts = [np.arange(size + 1) for size in sizes]
    samples = [[Sample(size, k / size, True, 0.0) for k in range(size + 1)] for size in sizes]
    lows = np.array([[least_difference(a, b, 0.2) for b in samples[1]] for a in samples[0]])
    risks = [
        stats.binom.pmf(counts[0], sizes[0], p)
        @ (lows > p - q)
        @ stats.binom.pmf(counts[1], sizes[1], q)
        for p, q in itertools.product(np.linspace(0, 1, 61), repeat=2)
    ]
    assert 0.1 < max(risks) <= 0.15


@pytest.mark.parametrize("shape", [(0.05, 1), (5, 5), (1, 0.2)])
def test_the_bound_for_any_scores_holds_and_gains_from_a_small_variance(shape):
    rng = np.random.default_rng(0)
    pairs = [Sample.of([rng.beta(*shape, 3000), rng.beta(*shape, 900)], rng) for _ in range(300)]
    lows = np.array([least_difference(*pair, 0.4) for pair in pairs])
    assert (lows > 0).mean() <= 0.1
    assert least_difference(*pairs[0], 0.05) > least_difference(*pairs[0], 0.05, only_sums=True)
