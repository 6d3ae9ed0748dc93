"""`top` and `cheapest` by duels: the wealth, its goal, and the choice of proof."""

import itertools

import numpy as np
import pytest

import fastpac as fp
from fastpac.bandits.paired_betting import mixture_of_bets
from fastpac.evaluation import start
from fastpac.evaluation.duels import DuelTest
from fastpac.evaluation.evidence import rows_for
from fastpac.evaluation.questions.cheapest import Cheapest
from fastpac.evaluation.questions.top import Top
from fastpac.evaluation.spec import EvaluationSpec
from tests.evaluation.test_questions import (
    CLEAR,
    COSTS,
    DELTA,
    JUST_PAST,
    Problem,
    ask,
    holds_delta,
    is_right,
)

each_question = pytest.mark.parametrize("question", ["top", "cheapest"])


def first_win(differences, slack, goal, test_set):
    """The pairs that a duel takes, in plain Python."""
    bets, wealths = mixture_of_bets(0, shared=True)
    for turn, difference in enumerate(differences):
        mean = -slack
        if test_set:
            mean = (-slack * test_set - sum(differences[:turn])) / (test_set - turn)
        wealths = wealths * (1 + bets * (difference - mean) / (1 + max(mean, -test_set)))
        if wealths.sum() >= goal:
            return turn + 1
    return None


@pytest.mark.parametrize("population", [False, True])
@pytest.mark.parametrize("came_first", [False, True])
@pytest.mark.parametrize(
    ("question", "duels", "n_risks"),
    [
        (Top(k=2, epsilon=0.1), [(a, b, 0.1) for a in (2, 3) for b in (0, 1)], 4),
        (
            Cheapest(costs=[1, 2, 3, 4], epsilon=0.5),
            [(2, 0, 0.5), (2, 1, 0.5), (2, 3, 0.5), (3, 0, -0.25), (3, 1, -0.25)],
            6,
        ),
    ],
)
def test_it_stops_when_its_twin_does(question, duels, n_risks, population, came_first):
    rows = np.random.default_rng(0).uniform(0, 0.3, (4, 500)) + np.c_[[0.1, 0.15, 0.6, 0.7]]
    goal = (n_risks if came_first else 12) / 0.05
    needed = max(first_win(rows[a] - rows[b], s, goal, 500 * (not population)) for a, b, s in duels)
    spec = EvaluationSpec.of(4, 500, population, (0, 1), False)
    for pairs in (needed - 1, needed):
        evidence = rows_for(spec.scale(), rows[:, :pairs])
        test = DuelTest(question, spec, evidence, came_first=came_first)
        assert test.answer("budget", np.zeros(4, int), seed=0, rule="").certified == (
            pairs == needed
        )


@each_question
def test_a_wrong_answer_needs_one_of_the_misleading_duels(question):
    """All duels are won but those few, which go by the truth. No estimate may then mislead."""
    rng, proved = np.random.default_rng(0), 0
    for _ in range(150):
        means = rng.random(5) * 0.3
        order, behind = np.argsort(-means), means - means[:, None]
        honest = np.zeros((5, 5), bool)
        if question == "top":
            asked = Top(k=2, epsilon=0.1)
            honest[np.ix_(order[2:], order[:2])] = True
        else:
            asked = Cheapest(costs=COSTS, epsilon=0.1)
            honest[:, order[0]] = honest[:, np.argmax(means >= means.max() - 0.05)] = True
            np.fill_diagonal(honest, False)
        assert honest.sum() <= asked.misleading_duels(5)

        def unsettled(leaders, rivals, slack, honest=honest, behind=behind):
            lost = np.outer(leaders, rivals) & honest & (behind > slack)
            return lost.any(axis=0) | lost.any(axis=1)

        verdict = asked.judge_duels(unsettled, rng.random(5) * 0.3, 0.0)
        if verdict.is_proved:
            proved, losses = proved + 1, means.max() - means
            if question == "top":
                assert means[verdict.chosen].min() >= means[order[1]] - 0.1
            else:
                assert losses[verdict.chosen[0]] <= 0.1
                assert (losses[: verdict.chosen[0]] > 0.05).all()
    assert proved > 20


def similar_prompts(seed, n_items=5000):
    rng = np.random.default_rng(seed)
    ease = np.where(rng.random((5, n_items)) < 0.05, rng.random((5, n_items)), rng.random(n_items))
    table = 1.0 * (ease < np.c_[[0.70, 0.72, 0.76, 0.765, 0.77]])
    return table, fp.Evaluation(5, table.item, items=n_items, noisy=False, costs=COSTS)


def test_the_top_one_costs_what_the_best_does():
    top = sum(similar_prompts(seed)[1].top(1, 0.02, seed=seed).samples for seed in range(4))
    best = sum(similar_prompts(seed)[1].best(0.02, seed=seed).samples for seed in range(4))
    assert top <= 1.15 * best


@pytest.mark.parametrize("question", ["best", "top"])
def test_a_mean_allows_for_how_easy_its_items_were(question):
    """The weak one is dropped after few items, whose plain mean is often far from the truth."""
    errors = []
    for seed in range(10):
        ease = np.random.default_rng(seed).uniform(0, 0.7, 2000)
        table = ease + np.c_[[0, 0.29, 0.3, 0.3 - 0.02 * (question == "best")]]
        result = ask(question, fp.Evaluation(4, table.item, items=2000), 0.01, seed=seed)
        errors.append(result.means[2] - result.means[0] - 0.3)
    assert np.abs(errors).max() < 1e-9


@each_question
def test_the_intervals_prove_it_where_pairing_does_not_suit(question, monkeypatch):
    monkeypatch.setattr(start, "pairing_is_better", lambda *shape: False)
    means = JUST_PAST[question]
    jobs = (Problem(means, "items", seed).job() for seed in range(12))
    results = [ask(question, job, delta=DELTA, seed=0) for job in jobs]
    assert {result.rule for result in results} == {"importance-betting"}
    assert holds_delta(question, results, means)


@each_question
@pytest.mark.parametrize("scope", ["items", "population", "calls"])
def test_a_journal_keeps_its_proof(question, scope, tmp_path, monkeypatch):
    for by_duels, resumed in itertools.permutations([False, True]):
        problem, path = Problem(CLEAR, scope), tmp_path / f"{by_duels}"
        with monkeypatch.context() as patched:
            patched.setattr(start, "can_duel", lambda *asked, can=by_duels: can)
            first = ask(question, problem.job(journal=path), seed=0, max_samples=20)
        assert (first.rule == "paired-betting") != resumed
        result = ask(question, problem.job(journal=path), seed=0)
        assert (result.certified, result.rule) == (True, first.rule)
        assert is_right(question, result, CLEAR)


@each_question
def test_the_estimate_of_more_items_is_roughly_right(question):
    def asked(n_items):
        table, _ = similar_prompts(0, 8000)
        job = fp.Evaluation(5, table.item, items=n_items, population=True, costs=COSTS)
        return ask(question, job, 0.04, seed=0)

    short = asked(150)
    assert (short.stop_reason, short.epsilon >= 0.04) == ("items", True)
    assert asked(min(8000, 150 + 4 * short.more_items)).certified
