"""The intervals, and that every bound holds on samples as unlucky as the intervals allow."""

import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats

import fastpac as fp
from fastpac.learners.certificates import sensitivity
from fastpac.learners.certificates.assumptions import Assumptions
from fastpac.learners.certificates.evidence import gather
from fastpac.learners.certificates.proof import prove
from fastpac.learners.problems.state_space import StateActionSpace
from fastpac_kernels.core.intervals import betting_margin, mixture_price
from fastpac_kernels.learners.backup_errors import Errors, Frame, narrow_errors
from tests.twins import certificates as twin
from tests.twins.mdps import Dense, random_dense

DELTA = 0.05


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("counts", [(5, 1, 0), (40, 25, 35), (9000, 990, 10), (1, 1, 300)])
def test_the_intervals_match_their_twins(counts, is_open):
    dense = Dense(None, np.tile([0.0, 2, 1], (3, 1, 1)), np.ones((3, 1), bool), np.zeros((3, 1, 3)))
    space = StateActionSpace(
        np.arange(4, dtype=np.uint32), np.zeros(3, int), 1, (-1.0, 2.0), is_open=is_open
    )
    seen = twin.observed(dense, np.tile(counts, (3, 1, 1)) * 1.0, space)
    evidence, goal = gather(space, seen, Assumptions(0.9, DELTA)), twin.goal_of(3, DELTA, is_open)
    n, shown = sum(counts), [count for count in counts if count]
    rewards = twin.mean_interval(np.repeat([0.0, 2, 1], counts), (-1, 2), goal)
    assert (evidence.reward_lows[0], evidence.reward_highs[0]) == pytest.approx(rewards, abs=2e-4)
    unseen = twin.unseen_mass(len(shown), n, goal)
    assert evidence.unseen[0] == pytest.approx(unseen)
    floors, ceilings = np.array([twin.chance_interval(count, n, goal) for count in shown]).T
    expected = (
        np.maximum(floors, 1 - unseen - (ceilings.sum() - ceilings)),
        np.minimum(ceilings, 1 - (floors.sum() - floors)),
    )
    found = np.array([evidence.floors, evidence.floors + evidence.spares])[:, : len(shown)]
    assert found == pytest.approx(np.array(expected), abs=2e-5)


@pytest.mark.parametrize("seed", range(6))
def test_at_the_end_of_a_betting_interval_the_real_mixture_of_bets_has_won(seed):
    rng, goal = np.random.default_rng(seed), 6.0
    draws = [rng.random(60), rng.beta(30, 9, 200), 1.0 * (rng.random(150) < 0.3)][seed % 3]
    radius = (goal + mixture_price(len(draws))) / len(draws)
    mean = draws.mean() - betting_margin(draws.mean(), draws.var(), radius)

    def wealth(angle):
        stake = np.sin(angle) ** 2  # so that a uniform angle is Jeffreys' prior
        return np.prod(stake * draws / mean + (1 - stake) * (1 - draws) / (1 - mean))

    assert (
        np.log(integrate.quad(wealth, 0, np.pi / 2, points=np.arange(1, 30) / 20)[0] * 2 / np.pi)
        > goal
    )


@pytest.mark.parametrize(("count", "n"), [(1, 50), (2, 9), (30, 100), (400, 400)])
def test_outside_a_chances_interval_the_mixture_has_beaten_its_part_of_the_risk(count, n):
    mixture = special.betaln(count + 0.5, n - count + 0.5) - np.log(np.pi)
    ends = [end for end in twin.chance_interval(count, n, 6.0) if 1e-200 < end < 1 - 1e-15]
    assert ends
    for end in ends:
        likelihood = count * np.log(end) + (n - count) * np.log1p(-end)
        assert 6 - 1e-9 <= mixture - likelihood + np.log(end) < 6.5


@pytest.mark.parametrize("least", [0.5, 0.33, 0.01])
def test_an_outcome_is_missed_no_more_often_than_its_part_of_the_risk(least):
    tries = Assumptions(0.9, DELTA, None, least).tries_to_see_all(
        StateActionSpace.declared(4, 5, (0, 1)), 20
    )
    risks = stats.binom.pmf(0, [tries, tries - 1], least) / least
    assert risks[0] <= DELTA / 5 / 20 < risks[1]


@pytest.mark.parametrize("horizon", [None, 1, 7])
def test_the_bets_of_a_pair_share_its_risk_among_the_steps_of_a_horizon(horizon):
    """Each step has optimal values of its own, and so a bet of its own on the same samples."""
    dense = twin.paid_by_successor()
    space = StateActionSpace.of(dense.mdp)
    seen = twin.observed(dense, np.round(100 * dense.transitions), space)
    goal = prove(space, seen, Assumptions(0.9, DELTA, horizon)).imdp.bet_threshold
    assert (horizon or 1) * np.exp(-goal) == pytest.approx(DELTA / 5 / space.n_pairs)


def exact(dense, assumptions, policy=None):
    if assumptions.horizon is None and assumptions.gamma < 1:
        return (
            dense.optimum(assumptions.gamma)
            if policy is None
            else dense.values(policy, assumptions.gamma)
        )
    if policy is None:
        return fp.solve(
            dense.mdp, assumptions.gamma, horizon=assumptions.horizon, tolerance=1e-9
        ).values
    return fp.evaluate(dense.mdp, policy, assumptions.gamma, horizon=assumptions.horizon)


def excesses(dense, assumptions, sizes, seed, n_leanings):
    """How far the truth is beyond a bound, on samples that stretch every pair's intervals.

    No bet gains more than n KL(counts / n, chances), so these samples refute no true claim.
    """
    rng, space = np.random.default_rng(seed), StateActionSpace.of(dense.mdp)
    goal, optimum = twin.goal_of(space.n_pairs, DELTA), exact(dense, assumptions)
    worth = dense.payoffs + assumptions.gamma * np.atleast_2d(optimum)[0] * ~dense.ends
    is_best = np.arange(dense.available.shape[1]) == np.where(
        dense.available, (dense.transitions * worth).sum(axis=2), -np.inf
    ).argmax(axis=1, keepdims=True)
    signs = [1 - 2 * is_best, np.ones(is_best.shape), -np.ones(is_best.shape)]
    signs += [rng.choice([-1, 1], is_best.shape) for _ in range(n_leanings - 3)]
    for sign, size in itertools.product(signs, sizes):
        counts = np.zeros(dense.transitions.shape)
        for pair in zip(*dense.available.nonzero(), strict=True):
            n = size if np.isscalar(size) else rng.choice(size)
            surprise = min(0.99 * (goal + twin.price_of(n)), 2 * goal)
            if assumptions.min_probability is not None:
                surprise = min(surprise, 0.99 * -n * np.log1p(-assumptions.min_probability))
            if n:
                direction = sign[pair] * worth[pair]
                counts[pair] = twin.unlucky_counts(dense.transitions[pair], direction, n, surprise)
        seen = twin.observed(dense, counts, space, assumptions.min_probability is not None)
        others = (space.pairs[:-1] + rng.integers(space.sizes)).astype(np.uint32)
        for choice in [None, others][: 1 + (assumptions.horizon is None and assumptions.gamma < 1)]:
            proof = prove(space, seen, assumptions, choice)
            bounds, achieved = proof.certificate(), exact(dense, assumptions, proof.policy)
            assert (bounds.loss <= bounds.epsilon).all()
            misses = (
                bounds.lower - achieved,
                optimum - bounds.upper,
                optimum - achieved - bounds.loss,
            )
            yield [miss.max() for miss in misses]


@pytest.fixture(params=["with sensitivities", "as for large models"])
def _either_way(request, monkeypatch):
    if request.param == "as for large models":
        monkeypatch.setattr(sensitivity, "MAX_STATES", 0)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize(
    "assumptions", [Assumptions(0.95, DELTA), Assumptions(0.3, DELTA), Assumptions(1.0, DELTA, 6)]
)
@pytest.mark.parametrize("model", twin.HARD)
def test_the_bounds_hold_on_the_unluckiest_samples_of_hard_models(model, assumptions):
    sizes = 300, 5000, 10**5, 10**8
    assert np.max(list(excesses(twin.HARD[model](), assumptions, sizes, 0, 4))) < 1e-9


@pytest.mark.parametrize("model", twin.HARD)
def test_they_fail_there_if_the_intervals_are_narrowed(model, monkeypatch):
    monkeypatch.setattr(Assumptions, "log_threshold", lambda *_: -0.5)
    assert np.max(list(excesses(twin.HARD[model](), Assumptions(0.3, DELTA), [10**8], 0, 3))) > 1e-9


def test_the_bound_on_the_loss_fails_too_if_they_are_narrowed(monkeypatch):
    monkeypatch.setattr(Assumptions, "log_threshold", lambda *_: -3.0)
    sizes = 10**5, 10**6, 10**7
    assert (
        np.max(list(excesses(twin.near_ties(), Assumptions(0.9, DELTA), sizes, 0, 3)), axis=0)[2]
        > 1e-4
    )


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("seed", range(24))
def test_the_bounds_hold_on_unlucky_samples_of_any_model_and_terms(seed):
    dense = random_dense(seed, 7, ending=0.2 * (seed % 2))
    assumptions = [
        Assumptions(0.9, DELTA),
        Assumptions(0.99, DELTA, None, 0.3),
        Assumptions(0.8, DELTA, 5),
        Assumptions(1.0, DELTA, 4, 0.3),
    ][seed // 2 % 4]
    sizes = (0, 60, 600, 10**6), 10**4, (10**3, 10**7)
    assert np.max(list(excesses(dense, assumptions, sizes, seed, 4))) < 1e-9


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_hold_on_totals_where_a_policy_can_roam_for_ever(seed):
    dense = random_dense(seed, 7, ending=0.15, payoffs=(0,))
    dense.payoffs[dense.ends] = np.random.default_rng(seed).choice([-1, 1, 2], dense.ends.sum())
    sizes = (0, 60, 600), 300, 10**6
    assert np.max(list(excesses(dense, Assumptions(1.0, DELTA, None, 0.3), sizes, seed, 4))) < 1e-8


def test_a_policy_pays_for_differing_from_the_optimum_on_which_the_bet_was_made():
    dense = twin.paid_by_successor()
    space, counts = StateActionSpace.of(dense.mdp), np.round(1e5 * dense.transitions)
    evidence = gather(space, twin.observed(dense, counts, space), Assumptions(0.9, DELTA))
    centre, zero, found = np.arange(8.0), np.zeros(8), []
    for loss in (0.0, 0.01):
        found.append(errors := Errors(*np.full((3, 12), np.inf)))
        frame = Frame(centre, zero, zero, zero + loss, 0.0, 7.0, loss)
        narrow_errors(evidence, frame, errors, 0.9, twin.goal_of(12, DELTA), 0.0, 0, 12)
    over, under, best_over = np.subtract(found[1], found[0])
    moved = np.add.reduceat(evidence.shares - evidence.floors, evidence.rows[:-1])
    assert (over, under) == (pytest.approx(0.009 * moved, rel=0.1),) * 2
    assert not best_over.any()
