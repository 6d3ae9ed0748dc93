"""The bounds behind the questions, against their definitions and at their stated risk."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fastpac as fp
from fastpac.evaluation import evidence
from fastpac.evaluation.evidence import Rows
from tests.evaluation.test_importance import graded


def bounds(row, threshold, test_set=0, sigma=None):
    lows, highs = Rows([row], test_set, sigma).bounds(np.zeros(1, int), [threshold], [threshold])
    return lows[0], highs[0]


def highest_wealth(row, level, test_set):
    bet_wealths, highest = evidence._WEIGHTS.copy(), 1.0
    for turn, score in enumerate(row):
        mean = (level * test_set - row[:turn].sum()) / (test_set - turn) if test_set else level
        bet_wealths *= 1 + evidence._BETS * (score / mean - 1)
        highest = max(highest, bet_wealths.sum())
    return highest


@pytest.mark.parametrize("test_set", [0, 200])
def test_a_bound_is_where_the_wealth_reaches_the_threshold(test_set):
    row = np.random.default_rng(0).random(80)
    low, high = bounds(row, 50, test_set)
    assert highest_wealth(row, low, test_set) == pytest.approx(50, rel=1e-3)
    assert highest_wealth(1 - row, 1 - high, test_set) == pytest.approx(50, rel=1e-3)
    assert evidence._WEIGHTS.sum() <= 1


@pytest.mark.parametrize("threshold", [1.5, 3])
def test_the_exact_risk_over_every_order_of_a_test_set(threshold):
    rows = [np.isin(range(14), ones) * 1.0 for ones in itertools.combinations(range(14), 4)]
    risk = np.mean([bounds(row, threshold, 14)[0] > 4 / 14 + 1e-9 for row in rows])
    assert 0.2 / threshold < risk <= 1 / threshold


@pytest.mark.parametrize("sigma", [None, 0.5])
def test_the_risk_on_independent_scores_at_any_time(sigma):
    rng = np.random.default_rng(0)
    rows = (
        1.0 * (rng.random((600, 800)) < 0.5) if sigma is None else rng.normal(0.5, 0.5, (600, 800))
    )
    found = np.array([bounds(row, 5, sigma=sigma) for row in rows])
    assert 0.03 < (found[:, 0] > 0.5).mean() <= 0.2
    assert 0.03 < (found[:, 1] < 0.5).mean() <= 0.2


def test_an_unknown_score_is_the_worst_for_each_bound():
    row = np.array([1, 0, np.nan, 1, 1, 0, 1] * 9)
    worst = bounds(np.nan_to_num(row, nan=0), 20)[0], bounds(np.nan_to_num(row, nan=1), 20)[1]
    assert bounds(row, 20) == worst


def test_the_spread_of_a_difference_allows_for_shared_items():
    rows = Rows([np.zeros(90), np.zeros(99)], 0, 0.5)
    shared, apart = (
        rows.differences(0, 1, are_independent=flag).bounds(np.zeros(1, int), [20], [20])[1][0]
        - 0.5
        for flag in (False, True)
    )
    assert shared == pytest.approx(bounds(np.zeros(90), 20, sigma=0.5)[1])
    assert apart == pytest.approx(shared / 2**0.5)


def test_the_normal_mixture_reaches_the_threshold_at_its_bound():
    low, count = bounds(np.zeros(200), 40, sigma=2)[0], 200
    bets = np.linspace(-1, 1, 20001)
    prior = np.exp(-0.5 * 10 * (2 * bets) ** 2)
    wealth = prior @ np.exp(-bets * count * low - count * (2 * bets) ** 2 / 2) / prior.sum()
    assert wealth == pytest.approx(40, rel=1e-4)


def test_reported_intervals_have_their_share_of_delta():
    frame = pd.DataFrame({"a": [0.75] * 90, "b": 0.5, "c": 0.25})
    board = fp.Evaluation.from_scores(frame, population=True).leaderboard(delta=0.1)
    assert (board.lows[0], board.highs[0]) == bounds(frame["a"], 2 * 3 / 0.1)
    pair = fp.Evaluation.from_scores(frame, population=True).compare("a", "b", delta=0.1)
    assert pair.low == pytest.approx(2 * bounds([0.625] * 90, 2 / 0.1)[0] - 1)


def test_a_later_question_that_inherits_bets_has_the_joint_thresholds():
    thresholds, table = [], graded(20, 100)

    def watch(race):
        thresholds.append([each[0] * 0.05 * 0.94 for each in race._rule._test._bounds.thresholds])

    job = fp.Evaluation(20, table.item, items=100, progress=watch)
    job.top(5, seed=0, max_samples=50)
    lower, upper = thresholds[-1]
    assert 15 / lower + 5 / upper == pytest.approx(1)
    job.top(4, seed=0, max_samples=50)
    assert thresholds[-1] == pytest.approx([40, 40])
    fp.Evaluation(20, table.item, items=100, progress=watch).above(0.5, max_samples=9)
    assert thresholds[-1] == pytest.approx([20, 20])
