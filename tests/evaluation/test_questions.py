"""The contract of every question, in every scope: right answers, rarely wrong on hard tables."""

import asyncio
import collections
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import fastpac as fp

pytestmark = pytest.mark.usefixtures("brief_waits")

COSTS = np.array([1.0, 2, 3, 4, 5])
BAR = 0.5


def losses(means, arms):
    return means.max() - means[arms]


# Each asks, and says whether a result is right about these true means.
QUESTIONS = {
    "best": (
        lambda job, epsilon, **more: job.best(epsilon, **more),
        lambda result, means, e: losses(means, result.best) <= e,
    ),
    "top": (
        lambda job, epsilon, **more: job.top(2, epsilon, **more),
        lambda result, means, e: (
            len(result.chosen) == 2 and means[result.chosen].min() >= np.sort(means)[-2] - e
        ),
    ),
    "above": (
        lambda job, epsilon, **more: job.above(BAR, epsilon, **more),
        lambda result, means, e: (
            {*np.flatnonzero(means >= BAR + e - 2e-9)} - {*result.undecided}
            <= {*result.chosen}
            <= {*np.flatnonzero(means >= BAR - e)}
        ),
    ),
    "cheapest": (
        lambda job, epsilon, **more: job.cheapest(epsilon, **more),
        lambda result, means, e: (
            losses(means, result.best) <= e
            and (not result.certified or (losses(means, slice(result.best)) > e / 2).all())
        ),
    ),
    "compare": (
        lambda job, epsilon, **more: job.compare(3, 4, epsilon, **more),
        lambda result, means, e: (
            result.verdict != ("fail" if means[3] - means[4] >= -result.margin - 1e-9 else "pass")
        ),
    ),
    "leaderboard": (
        lambda job, epsilon, **more: job.leaderboard(epsilon, **more),
        lambda result, means, e: (
            ((result.lows <= means + 1e-9) & (means <= result.highs + 1e-9)).all()
            and (result.highs - result.lows <= 2 * e).all()
            and (result.best_ranks <= (ranks := 1 + (means > means[:, None] + 1e-9).sum(1))).all()
            and (ranks <= result.worst_ranks).all()
        ),
    ),
}
SCOPES = ["items", "population", "calls"]
each_question = pytest.mark.parametrize("question", QUESTIONS)
each_scope = pytest.mark.parametrize("scope", SCOPES)


def ask(question, job, epsilon=0.1, **more):
    return QUESTIONS[question][0](job, epsilon, **more)


def is_right(question, result, means):
    return QUESTIONS[question][1](result, np.array(means), result.epsilon + 1e-9)


class Problem:
    """Five candidates with exactly these means, and a count of what was paid for."""

    def __init__(self, means, scope, seed=0, n_items=None, copies=1):
        self.means, self.scope, self.rng = np.array(means), scope, np.random.default_rng(seed)
        n_items = n_items or (100 if scope == "items" else 4000)
        draws = self.rng.random((5, n_items))
        if scope == "items":
            draws = (draws.argsort(axis=1) + 0.5) / n_items
        self.table = np.repeat(1.0 * (draws < self.means[:, None]), copies, axis=1)
        self.paid = collections.Counter()

    def score(self, arm, item=None):
        self.paid[arm, item] += 1
        return self.rng.random() < self.means[arm] if item is None else self.table[arm, item]

    def job(self, evaluate=None, **options):
        items = None if self.scope == "calls" else self.table.shape[1]
        options = {"items": items, "population": self.scope == "population"} | options
        options |= {
            "noisy": self.scope == "calls",
            "reuse": True,
        }  # test_faults.py has the defaults
        return fp.Evaluation(5, evaluate or self.score, costs=COSTS, progress=False, **options)

    def paid_once(self):
        return self.scope == "calls" or max(self.paid.values(), default=1) == 1


CLEAR = [0.1, 0.3, 0.88, 0.9, 0.65]


@each_question
@each_scope
@pytest.mark.parametrize("way", ["plain", "workers", "async", "batches", "failures", "sigma"])
def test_every_way_of_scoring_gives_a_right_answer(question, scope, way):
    problem, calls = Problem(CLEAR, scope), collections.Counter()

    async def later(*cell):
        await asyncio.sleep(0)
        return problem.score(*cell)

    def flaky(*cell):
        calls["all"] += 1
        return None if calls["all"] % 40 == 0 else problem.score(*cell)

    def in_batches(arm, items):
        calls[len(items)] += 1
        return [problem.score(arm, item) for item in items]

    options = {
        "workers": {"workers": 3},
        "async": {"evaluate": later, "workers": 8},
        "batches": {"evaluate": in_batches, "batch_size": 10} if scope != "calls" else {},
        "failures": {"evaluate": flaky},
        "sigma": {"sigma": 0.5},
    }.get(way, {})
    result = ask(question, problem.job(**options), delta=0.01, seed=0)
    assert (result.certified, result.stop_reason) == (True, "proved")
    assert result.scope == ("items" if scope == "items" else "population")
    assert is_right(question, result, CLEAR)
    assert problem.paid_once()
    assert result.evaluations == problem.paid.total() >= result.samples > 0
    assert result.spent == sum(COSTS[arm] * n for (arm, _), n in problem.paid.items())
    assert way != "batches" or {*calls} <= {10}
    frame = result.to_frame()
    assert (frame["low"] <= np.take(CLEAR, frame["candidate"]) + 1e-9).all()
    assert (frame["high"] >= np.take(CLEAR, frame["candidate"]) - 1e-9).all()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["sentence"] in str(result)


@each_question
@each_scope
def test_minimizing_on_another_scale_is_the_mirror_image(question, scope):
    plain, mirrored = Problem(CLEAR, scope), Problem(CLEAR, scope)
    one = ask(question, plain.job(), 0.125, seed=0)
    job = mirrored.job(
        lambda *cell: 1.5 - 2 * mirrored.score(*cell), bounds=(-0.5, 1.5), minimize=True
    )
    other = ask(question, job, 0.25, seed=0)
    assert other.to_frame()["candidate"].tolist() == one.to_frame()["candidate"].tolist()
    assert other.lows == pytest.approx(1.5 - 2 * one.highs, abs=0.05)
    for name in ("best", "chosen", "verdict"):
        assert getattr(one, name, None) == getattr(other, name, None)


JUST_PAST = {
    "best": [0.39, 0.39, 0.5, 0.39, 0.39],
    "top": [0.39, 0.5, 0.39, 0.5, 0.39],
    "above": [0.39, 0.6, 0.39, 0.6, 0.39],
    "cheapest": [0.39, 0.39, 0.45, 0.5, 0.45],
    "compare": [0.5, 0.5, 0.5, 0.39, 0.5],
    "leaderboard": [0.5, 0.5, 0.5, 0.5, 0.5],
}
DELTA = 0.3


def holds_delta(question, results, means, runs=None):
    """Of so many `runs`, it takes no more once the rest could not change the verdict."""
    runs = runs or len(results)
    right = itertools.accumulate(int(is_right(question, result, means)) for result in results)
    return (runs - binom.ppf(0.95, runs, DELTA)) in right


@each_question
@each_scope
def test_rivals_just_past_epsilon(question, scope):
    """A comparison so near its margin takes long, and so tests the answer at a spent budget."""
    means = JUST_PAST[question]
    jobs = (Problem(means, scope, seed).job() for seed in range(30))
    results = (ask(question, job, delta=DELTA, seed=0, max_samples=1200) for job in jobs)
    assert holds_delta(question, results, means, runs=30)


@each_question
@pytest.mark.parametrize("epsilon", [0, 0.1])
@pytest.mark.parametrize("means", [[0.5] * 5, [0.4, 0.6, 0.6, 0.5, 0.6], [0] * 5])
def test_ties_end_on_a_test_set(question, epsilon, means):
    result = ask(question, Problem(means, "items", n_items=40).job(), epsilon, delta=1e-4, seed=0)
    assert result.certified
    assert is_right(question, result, means)


@each_question
@pytest.mark.parametrize("scope", SCOPES[1:])
def test_ties_in_a_population_end_with_the_items_or_the_budget(question, scope):
    job = Problem([0.5] * 5, scope, n_items=60).job()
    result = ask(question, job, 0, seed=0, max_samples=None if scope == "population" else 300)
    assert not result.certified
    assert result.stop_reason == ("items" if scope == "population" else "budget")
    assert is_right(question, result, [0.5] * 5)
    assert result.rivals if question == "best" else result.undecided


@each_question
def test_correlated_groups(question):
    """Each item comes in 25 copies. Taken as independent, those would prove far too much."""
    means, results, naive = JUST_PAST[question], [], []
    for seed in range(12):
        problem = Problem(means, "population", seed, n_items=8, copies=25)
        job = problem.job(groups=np.repeat(np.arange(8), 25))
        results.append(ask(question, job, delta=DELTA, seed=seed))
        sizes = collections.Counter((arm, item // 25) for arm, item in problem.paid)
        assert {*sizes.values()} == {25}
        assert results[-1].samples == problem.paid.total()
        naive.append(ask(question, problem.job(), delta=DELTA, seed=seed))
    assert holds_delta(question, results, means)
    assert not any(result.certified for result in results[:3])
    assert sum(not is_right(question, result, means) for result in naive) > 0


@each_question
@pytest.mark.parametrize("batch_size", [None, 7])
def test_each_group_counts_once_on_a_test_set(question, batch_size, tmp_path):
    problem, sizes = Problem(CLEAR, "items"), np.arange(100) % 4 + 1
    problem.table = np.repeat(problem.table, sizes, axis=1)

    def evaluate(arm, items):
        return [problem.score(arm, k) for k in items] if batch_size else problem.score(arm, items)

    options = {"groups": np.repeat(np.arange(100), sizes), "journal": tmp_path / "j"}
    job = problem.job(evaluate, batch_size=batch_size, **options)
    assert ask(question, job, 0.01, delta=0.01, seed=0, max_samples=30).evaluations <= 30
    result = ask(question, job, 0.01, delta=0.01, seed=0)
    assert result.certified
    assert is_right(question, result, CLEAR)
    assert problem.paid_once()


@each_question
@each_scope
def test_kills_that_fall_on_telling_scores(question, scope, tmp_path):
    """Three times, the run dies just as it is about to learn something against a wrong answer."""
    means, said = JUST_PAST[question], []

    def run(seed):
        problem = Problem(means, scope, seed)

        def dying(arm, item=None):
            score = problem.score(arm, item)
            if problem.paid.total() % 30 > 20 and score == (means[arm] > 0.4):
                problem.paid[arm, item] -= 1
                raise KeyboardInterrupt
            return score

        options = {"delta": DELTA, "seed": seed, "max_samples": 600}
        for evaluate in (dying, dying, dying, None):
            result = ask(question, problem.job(evaluate, journal=tmp_path / f"{seed}"), **options)
        again = ask(question, problem.job(pytest.fail, journal=tmp_path / f"{seed}"), **options)
        assert again.certified == result.certified
        assert problem.paid_once()
        said.append(str(result))
        return result

    assert holds_delta(question, map(run, range(8)), means, runs=8)
    assert any("worst case" in each for each in said) == (scope == "calls")


@each_question
@each_scope
def test_a_budget_gives_what_is_proved_and_a_larger_one_goes_on(question, scope):
    problem = Problem(CLEAR, scope)
    job = problem.job()
    first = ask(question, job, 0.08, seed=0, max_samples=12)
    assert (first.certified, first.stop_reason, first.evaluations) == (False, "budget", 12)
    assert "the budget ran out" in str(first)
    assert is_right(question, first, CLEAR)
    second = ask(question, job, 0.08, seed=0)
    assert (second.certified, second.evaluations) == (True, problem.paid.total() - 12)
    assert ask(question, job, 0.08).evaluations == 0


@each_question
@each_scope
def test_nothing_but_failures_proves_nothing(question, scope):
    job = Problem(CLEAR, scope, n_items=20).job(
        lambda *cell: None, failure_score=0, retries=0, workers=8
    )
    result = ask(question, job, 0.4, seed=0, max_samples=60)
    assert (result.certified, result.stop_reason) == (False, "all_failed")


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_no_cell_is_paid_for_twice_in_any_order(in_a_file, seed, tmp_path):
    problem = Problem(CLEAR, "items", seed, n_items=60)
    job = problem.job(journal=tmp_path / "j" if in_a_file else None)
    for question in np.random.default_rng(seed).permutation(2 * [*QUESTIONS]):
        result = ask(question, job, delta=0.001, seed=seed)
        assert result.certified
        assert is_right(question, result, problem.table.mean(axis=1))
    assert problem.paid_once()


@each_question
@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_sample_answers_one_question_but_calls_answer_any(question, in_a_file, tmp_path):
    sample = Problem(CLEAR, "population").job(journal=tmp_path / "s" if in_a_file else None)
    sample.top(1, 0.2)
    with pytest.raises(fp.InputError, match="cannot be proved on that sample"):
        ask(question, sample)
    calls = Problem(CLEAR, "calls").job(journal=tmp_path / "c" if in_a_file else None)
    calls.top(1, 0.2)
    result = ask(question, calls)
    assert result.evaluations == result.samples > 0


@each_question
def test_no_candidate_is_starved_without_items(question):
    rng = np.random.default_rng(0)
    job = fp.Evaluation(5, lambda arm: 0.22 * arm + 0.02 * rng.random(), costs=COSTS)
    two = fp.Evaluation(2, lambda arm: 0.8 * arm + 0.2 * rng.random())
    assert ask(question, job, 0.02 * (question == "leaderboard"), max_samples=9000).certified
    assert two.top(1, max_samples=200).chosen == [1]
    assert two.top(1, max_samples=200)


def test_a_series_goes_by_its_names():
    def cheapest(costs, names="ab"):
        return fp.Evaluation([*names], lambda *cell: 1, items=3, costs=costs).cheapest().best

    assert cheapest(pd.Series({"b": 1, "a": 2})) == cheapest(pd.Series([2, 1])) == "b"
    for costs, names in [(pd.Series({"x": 1, "y": 2}), "ab"), (pd.Series([1, 2]), [1, 0])]:
        with pytest.raises(fp.InputError, match="not clear how costs lines up"):
            cheapest(costs, names)


def test_groups_that_change_nothing_or_strain_sigma_get_a_notice():
    for options, notice in [
        ({"groups": [1, 2, 3]}, "change nothing"),
        ({"groups": [1, 1, 3], "sigma": 1}, "mean of a random group"),
    ]:
        assert notice in fp.Evaluation(2, min, items=3, **options).top(1).notices[0]


def test_large_scores_with_a_sigma_at_an_exact_boundary():
    for middle in np.random.default_rng(0).integers(10**5, 10**9, 20).tolist():
        items = [middle - 1, middle + 1]
        job = fp.Evaluation(2, lambda arm, x: x - arm, items=items, sigma=3)
        assert (job.above(middle).chosen, job.compare(1, 0, 1).verdict) == ([0], "pass")
        assert len(job.top(2).chosen) == 2


def test_a_comparison_after_another_question_stays_cheap():
    job = Problem([0.7, 0.4, 0, 0, 0], "items", n_items=3000).job()
    job.above(0.7, 0.003, seed=0)
    assert job.compare(0, 1, seed=0).evaluations < 200


def test_a_leaderboard_of_new_candidates_in_an_old_journal_is_as_narrow_as_it_says(tmp_path):
    table, options = (
        Problem(CLEAR, "items", n_items=1000).table,
        {"items": 1000, "journal": tmp_path / "j"},
    )
    fp.Evaluation([0, 1], table.item, **options).top(1, 0.1)
    board = fp.Evaluation([2, 3, 4], table.item, **options).leaderboard(0.05)
    assert (board.highs - board.lows).max() <= 0.1 + 1e-9


def test_candidates_and_items_need_not_be_json():
    functions, numbers = [abs, np.sign], [object.__new__(object) for _ in range(30)]
    job = fp.Evaluation(functions, lambda function, _: function(-1) / 2 + 0.5, items=numbers)
    assert job.compare(abs, np.sign).verdict == "pass"
    assert job.top(1).chosen == [abs]


@pytest.mark.parametrize(
    ("options", "question", "cause"),
    [
        ({"groups": [1, 2]}, None, "one value for each of the 9 items"),
        ({"groups": [1] * 8 + [np.nan]}, None, "no label"),
        ({"groups": [[1]] * 9}, None, "cannot be the label"),
        ({"groups": [1] * 9, "items": None}, None, "needs items"),
        ({"groups": [1] * 9}, lambda job: job.top(1, max_samples=3), "largest group"),
        ({"costs": {"a": 1}}, None, "nothing for 'b'"),
        ({"costs": [1, -1]}, None, "0 or more"),
        ({"costs": [1, np.nan]}, None, "costs"),
        ({"sigma": 1, "bounds": (0, 5)}, None, "not both"),
        ({"sigma": 0}, None, "sigma"),
        ({"sigma": 1}, lambda job: job.best(algorithm=fp.PairedBetting), "bounded"),
        ({}, lambda job: job.cheapest(), "costs="),
        ({}, lambda job: job.top(3), "k must"),
        ({}, lambda job: job.top(1, 5), "exceeds the whole range"),
        ({}, lambda job: job.above(90), "outside bounds"),
        ({}, lambda job: job.compare("a", "c"), "'c' is not one of the candidates"),
        ({}, lambda job: job.compare("a", "a"), "with itself"),
        ({}, lambda job: job.compare("a", "b", 2), "margin"),
        ({}, lambda job: job.leaderboard(delta=1), "delta"),
    ],
)
def test_bad_input_is_named(options, question, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        question(fp.Evaluation(["a", "b"], pytest.fail, **{"items": 9} | options))
