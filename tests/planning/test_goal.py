from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastpac as fp
from fastpac_bench.protocols import shared_coin
from tests.twins.exact import random_exact
from tests.twins.mdps import random_dense
from tests.twins.queues import birth_death


def test_a_trap_is_infinite_and_stops_nothing():
    moves = np.eye(3)[[[1, 2], [1, 1], [2, 2]]]
    mdp = fp.MDP(moves, [[-1, -5], [-1, -1], [0, 0]], terminal=[2], states=["a", "trap", "home"])
    solution = fp.solve_to_goal(mdp, ["home"])
    assert (solution.values.tolist(), solution.policy[0]) == ([-5, -np.inf, 0], 1)
    assert fp.solve_to_goal(mdp, [2], minimize=True).values.tolist() == [-np.inf, -np.inf, 0]
    with pytest.raises(ValueError, match="solve_to_goal"):
        fp.solve(mdp, 1)


def value_of(dense, policy, goal, if_missed):
    states = np.arange(len(goal))
    live, rewards = dense.chain(policy)
    live = live * ~goal * ~goal[:, None]
    arrival = np.where(goal, 1, dense.transitions[states, policy] @ goal)
    for _ in range(30):
        arrival, live = arrival + live @ arrival, live @ live
    sure = (arrival > 1 - 1e-9) & ~goal
    values = np.where(goal, 0, if_missed)
    inner = dense.chain(policy)[0][np.ix_(sure, sure)]
    values[sure] = np.linalg.solve(np.eye(sure.sum()) - inner, rewards[sure])
    return values


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_against_every_policy(sign, minimize):
    for seed in range(120):
        dense = random_dense(seed, 5, payoffs=sign * np.array([0, 0, 1, 3]))
        goal = np.arange(len(dense.available)) == seed % len(dense.available)
        pays = dense.rewards[dense.available & ~goal[:, None]].any()
        if_missed = np.inf * (sign if pays else 1 if minimize else -1)
        values = [value_of(dense, policy, goal, if_missed) for policy in dense.policies()]
        optimum = np.min(values, 0) if minimize else np.max(values, 0)
        solution = fp.solve_to_goal(dense.mdp, goal, minimize)
        assert solution.values == pytest.approx(optimum)
        assert value_of(dense, solution.policy, goal, if_missed) == pytest.approx(optimum)
        assert ((solution.lower <= optimum + 1e-13) & (optimum - 1e-13 <= solution.upper)).all()


def assert_within(solution, *exact):
    for values in exact:
        for low, value, high in zip(
            solution.lower.tolist(), values, solution.upper.tolist(), strict=True
        ):
            assert low <= value <= high


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.booleans())
@pytest.mark.filterwarnings("ignore::fastpac.ConvergenceWarning")
def test_bounds_on_chances_hold_in_exact_fractions(seed, minimize):
    exact, goal, avoid = random_exact(seed), {0}, {1} if seed % 3 else set()
    by_state = zip(
        *(exact.chances(policy, goal, avoid) for policy in exact.policies()), strict=True
    )
    solution = fp.solve_reach(exact.mdp, [0], sorted(avoid), minimize)
    optimum = list(map(min if minimize else max, by_state))
    assert_within(solution, optimum, exact.chances(solution.policy, goal, avoid))
    assert solution.converged or has_a_rare_move(exact)


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1, -1]))
@pytest.mark.filterwarnings("ignore::fastpac.ConvergenceWarning")
def test_bounds_on_totals_hold_in_exact_fractions(seed, minimize, sign):
    exact = random_exact(seed, sign * np.array([0, 0, 0.1, 7]))
    exact.rewards[-1][0] = sign
    by_state = zip(*(exact.totals(policy, {0}, sign) for policy in exact.policies()), strict=True)
    solution = fp.solve_to_goal(exact.mdp, [0], minimize)
    optimum = list(map(min if minimize else max, by_state))
    assert_within(solution, optimum, exact.totals(solution.policy, {0}, sign))
    assert solution.converged or has_a_rare_move(exact)


def has_a_rare_move(exact):
    return min(min(row.values()) for actions in exact.rows for row in actions) < 1e-6


def test_a_chain_built_to_fool_value_iteration():
    """Haddad and Monmege's: each step outward has chance 1/2, and a miss returns to the middle."""

    def outcomes(place, _):
        if place == 0:
            return [(0.7, 1, 0), (0.3, -1, 0)]
        return [(0.5, place + (1 if place > 0 else -1), 0), (0.5, 0, 0)]

    mdp = fp.MDP.from_function(outcomes, 0, lambda place: ["go"] * (abs(place) < 100))
    solution = fp.solve_reach(mdp, [100])
    assert solution.lower[0] <= 0.7 <= solution.upper[0] < solution.lower[0] + 1e-10


def test_a_tiny_chance_gets_relative_accuracy():
    solution = fp.solve_reach(
        birth_death(60, [(0.1, 0.4), (0.2, 0.4)], lambda n, _: 0 * n), [59], [0]
    )
    assert solution.lower[1] <= Fraction(1, 2**59 - 1) <= solution.upper[1]
    assert solution.upper[1] / solution.lower[1] < 1 + 1e-6


def test_the_shared_coin_has_its_published_value():
    mdp, at_odds = shared_coin(2, 4)
    solution = fp.solve_reach(mdp, at_odds)
    assert solution.lower[0] <= Fraction(13, 120) <= solution.upper[0]


def test_minimize_is_the_maximum_of_the_negated_rewards():
    forest = fp.models.forest(5)
    negated = fp.MDP(forest.transitions, -forest.rewards - 1)
    costs = fp.MDP(forest.transitions, forest.rewards + 1)
    assert fp.solve(costs, 0.9, minimize=True).values == pytest.approx(
        -fp.solve(negated, 0.9).values
    )
    assert fp.solve_average(costs, minimize=True).gain == pytest.approx(
        -fp.solve_average(negated).gain
    )


@pytest.mark.parametrize(
    ("goal", "cause"), [(None, "not None"), ([7], "goal"), ("home", "goal"), ([True], "goal")]
)
def test_a_bad_goal_is_named(goal, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        fp.solve_reach(fp.models.forest(), goal)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_loop_that_gains_for_ever_is_infinite(order):
    moves, rewards = np.array([[[1, 0]] * 2, [[0, 1], [1, 0]]]), np.array([[0, 0], [1, -1]])
    solution = fp.solve_to_goal(fp.MDP(moves[:, order], rewards[:, order]), [0])
    assert solution.lower.tolist() == solution.upper.tolist() == [0, np.inf]


def test_chances_that_underflow_spoil_no_other_state():
    solution = fp.solve_reach(birth_death(1000, [(0.7, 0.3)], lambda n, _: 0 * n), [0], [999])
    assert solution.upper[1] == pytest.approx(3 / 7)


@pytest.mark.filterwarnings("ignore::fastpac.ConvergenceWarning")
def test_an_underflow_on_the_way_leaves_a_true_bound():
    moves = np.eye(5)[[0, 1, 1, 4, 3]]
    moves[2, 0], moves[3, 2] = 1e-200, 1e-130
    assert fp.solve_reach(fp.MDP(moves[:, None], np.zeros(5)), [0]).upper[3] >= 1e-200
