"""Every question and rule, through every fault. The files beside this try each fault in detail."""

import numpy as np
import pytest
from scipy.stats import binom

import fastpac as fp
from tests.evaluation import faults
from tests.evaluation.faults import CASES, FAULTS, RULES, Trial
from tests.evaluation.test_questions import CLEAR

each_case = pytest.mark.parametrize(("question", "rule"), CASES)


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr("fastpac.evaluation.loop.FIRST_WAIT", 0)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_misleads_no_more_often_than_delta(fault):
    """Every rule for the best, and a share of the other cases that differs from fault to fault."""
    share = CASES[FAULTS.index(fault) % 3 :: 3]
    cases = [(seed, case) for seed, case in enumerate(CASES) if case[0] == "best" or case in share]
    misled = [faults.outcomes(fault, *case, [seed], 0.05)[0][0] for seed, case in cases]
    assert sum(misled) <= binom.ppf(0.9, len(cases), 0.05)


@each_case
def test_a_clear_answer_comes_through_noise_and_an_outage(question, rule, tmp_path):
    trial = Trial(question, rule, 0, tmp_path, 0.01, CLEAR)

    def score(arm, item):
        if 50 <= trial.calls < 70:
            raise ConnectionError
        return trial.sampled(arm)

    result = trial.run(score, 10**5, failure_score=0, retries=0)
    assert (result.stop_reason in ("proved", "items"), trial.misled(result)) == (True, False)
    assert result.noisy is (None if RULES[rule].get("population") else True)
    assert ("in expected score" in result.sentence) == (result.scope == "items")
    assert not any("stands in" in notice for notice in result.notices)


@each_case
def test_a_candidate_that_never_works_is_not_judged(question, rule, tmp_path):
    trial, is_down = Trial(question, rule, 0, tmp_path, 0.01, CLEAR), True

    def score(arm, item):
        return None if is_down and arm == 3 else trial.fixed(arm, item)

    options = {"failure_score": 0, "retries": 0, "journal": trial.journal, "max_samples": None}
    result = trial.run(score, **options)
    assert (result.stop_reason in ("outage", "all_failed"), trial.misled(result)) == (True, False)
    assert "3 fails on every call" in result.notices[-1]
    assert trial.calls < 700
    is_down = False
    result = trial.run(score, **options)
    assert (result.stop_reason in ("proved", "items"), trial.misled(result)) == (True, False)


@each_case
def test_a_budget_covers_every_call(question, rule, tmp_path):
    for score, budget in [("fixed", 31), ("sampled", 61)]:
        trial = Trial(question, rule, 0, tmp_path, 1e-9)
        result = trial.run(getattr(trial, score), budget)
        assert (result.stop_reason, result.evaluations) == ("budget", trial.calls)
        assert budget - 2 < trial.calls <= budget


@pytest.mark.parametrize("kind", [fp.PairedBetting, fp.ImportanceBetting, fp.KLLUCB])
def test_a_race_does_not_run_far_ahead_of_a_missing_score(kind):
    race, told = kind().start(2, items=5000, seed=0, noisy=False), 0
    (stalled,) = race.ask()
    while pulls := race.ask(8):
        for pull in pulls:
            race.tell(pull, pull.item % (2 + pull.arm) == 0)
        told += len(pulls)
    assert (race.done, told <= 40) == (False, True)
    race.tell(stalled, stalled.item % (2 + stalled.arm) == 0)
    assert race.ask()


@pytest.mark.parametrize("options", [{}, {"sigma": 0.5}, {"items": 2000, "population": True}])
@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("question", ["best", "compare", "above"])
def test_stand_ins_prove_nothing(question, minimize, options):
    """The old one's real scores are the best there are, but it fails two calls in three."""
    rng = np.random.default_rng(0)

    def score(name, item=None):
        value = rng.normal(0.6, 0.02) if name == "new" else 1 if rng.random() < 1 / 3 else np.nan
        return 1 - value if minimize else value

    options = options | {"failure_score": int(minimize), "retries": 0, "minimize": minimize}
    job, terms = fp.Evaluation(["new", "old"], score, **options), {"max_samples": 600, "seed": 0}
    result = {
        "best": lambda: job.best(0.05, **terms),
        "compare": lambda: job.compare("new", "old", 0.05, **terms),
        "above": lambda: job.above(0.5, 0.02, **terms),
    }[question]()
    assert (result.certified, result.stop_reason) == (False, "budget")
    assert result.lows[1] <= 1 - minimize <= result.highs[1]


def test_stand_ins_cannot_keep_a_race_going_for_ever():
    calls = iter(range(10**5))
    job = fp.Evaluation(
        2, lambda arm: (None, 1)[next(calls) % 3 == 0] if arm else 0.6, failure_score=0, retries=0
    )
    assert job.compare(0, 1, 0.01).stop_reason in ("stand_ins", "never_varied")


@pytest.mark.parametrize("kind", [fp.SuccessiveElimination, fp.KLLUCB, fp.Naive])
def test_other_algorithms_are_not_certified_on_stand_ins(kind):
    result = fp.select_best(
        2,
        lambda arm, item: None if item == 3 else arm,
        **{"items": 5, "epsilon": 0.3, "algorithm": kind, "failure_score": 0, "seed": 0},
    )
    assert (result.best, result.stop_reason) == (1, "unproved")
    assert "cannot allow for a failure_score" in result.notices[-1]


@pytest.mark.parametrize("options", [{}, {"population": True}])
def test_a_contradiction_withdraws_every_claim(options):
    calls = iter(range(10**5))
    job = fp.Evaluation(2, lambda *cell: next(calls) < 40, items=900, noisy=False, **options)
    result = job.leaderboard(0.001, max_samples=1000, seed=0)
    assert (bool(result), result.stop_reason) == (False, "contradicted")
    assert (result.lows.tolist(), result.highs.tolist()) == ([0, 0], [1, 1])


def test_a_result_is_true_only_if_it_passed_or_is_certified():
    job = fp.Evaluation([0.2, 0.8], lambda share, item: item < 300 * share, items=300)
    assert not job.compare(0.2, 0.8, max_samples=4)
    assert not job.best(max_samples=4)
    assert not job.compare(0.2, 0.8)
    assert all([job.compare(0.8, 0.2), job.best(), job.top(1), job.above(0.95), job.leaderboard()])


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("epsilon", [0, 0.01])
def test_only_what_is_proved_worse_is_ruled_out(minimize, epsilon):
    rng, labels = np.random.default_rng(0), set()
    table = np.linspace(0.95, 0.98, 20)[:, None] + rng.normal(0, 0.008, (20, 10))
    table[0], table[18] = 0, table[19]
    table = table.clip(0, 1)
    best, scores = table.mean(axis=1) == table.mean(axis=1).max(), abs(minimize - table)
    for seed in range(10):
        job = {"items": 10, "epsilon": epsilon, "minimize": minimize, "seed": seed}
        standing = (
            fp.select_best(20, scores.item, **job).to_frame().set_index("candidate")["standing"]
        )
        assert "ruled out" not in standing[np.flatnonzero(best)].tolist()
        labels |= {*standing}
    assert labels >= {"leader", "at most 0.01 better" if epsilon else "no better"}
    clear = fp.select_best(2, lambda arm, item: arm, items=1, minimize=minimize)
    assert clear.to_frame()["standing"].tolist() == ["leader", "ruled out"]
