from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve

import fastpac as fp
from fastpac.planning import linear
from fastpac_bench.planning_models import inventory, shuffled
from tests.twins.mdps import random_dense

SEEDS = st.integers(0, 10**6)
FOREST = fp.models.forest()


@settings(max_examples=200)
@given(SEEDS, st.sampled_from([0, 0.5, 0.95, 0.999]), st.sampled_from([1, 1e-2, 1e-6]))
def test_the_bound_holds_against_a_linear_program(seed, gamma, tolerance):
    dense = random_dense(seed, 30)
    solution, optimum = fp.solve(dense.mdp, gamma, tolerance=tolerance), dense.optimum(gamma)
    bound = solution.error_bound + 1e-8  # the program's own error
    assert solution.converged
    assert dense.available[np.arange(len(optimum)), solution.policy].all()
    assert abs(solution.values - optimum).max() <= bound
    assert (optimum - dense.values(solution.policy, gamma)).max() <= bound


@given(SEEDS, st.integers(1, 4))
@pytest.mark.filterwarnings("ignore::fastpac.ConvergenceWarning")
def test_the_bound_holds_wherever_the_solver_is_stopped(seed, cap):
    dense = random_dense(seed, 30)
    solution, optimum = fp.solve(dense.mdp, 0.97, max_iterations=cap), dense.optimum(0.97)
    assert solution.iterations <= cap
    assert abs(solution.values - optimum).max() <= solution.error_bound + 1e-8
    assert (optimum - dense.values(solution.policy, 0.97)).max() <= solution.error_bound + 1e-8


def ring(size):
    """Two ways round a long cycle: periodic, and as slow to mix as a chain can be."""
    targets = ((np.arange(size)[:, None] + [1, -1]) % size).ravel()
    moves = sparse.csr_array((np.ones(2 * size), (np.arange(2 * size), targets)))
    return fp.MDP(moves, np.random.default_rng(0).random(size))


@pytest.mark.parametrize("gamma", [0.99, 0.999])
@pytest.mark.parametrize(
    "build",
    [
        lambda: fp.models.grid_world(40, goal=39),
        lambda: shuffled(fp.models.grid_world(40, slip=0.66)),
        lambda: fp.models.random_sparse(600, 3, 2),
        lambda: fp.models.random_sparse(60, 3, 60),
        lambda: fp.models.forest(500),
        lambda: fp.models.river_swim(300),
        lambda: inventory(120),
        lambda: ring(3000),
    ],
)
def test_every_method_ends_at_a_policy_that_cannot_be_improved(build, gamma):
    mdp = build()
    solution, states = fp.solve(mdp, gamma, tolerance=1e-5), np.arange(mdp.n_states)
    matrix, rewards = mdp.transitions, mdp.rewards
    system = (
        sparse.eye_array(len(states)) - gamma * matrix[states * mdp.n_actions + solution.policy]
    )
    exact = spsolve(system.tocsc(), rewards[states, solution.policy])
    backups = rewards + gamma * (matrix @ exact).reshape(rewards.shape)
    assert abs(solution.values - exact).max() <= solution.error_bound
    assert (np.nanmax(backups, axis=1) - exact).max() <= solution.error_bound
    assert fp.evaluate(mdp, solution.policy, gamma) == pytest.approx(exact, rel=1e-9, abs=1e-8)


def test_threads_change_nothing():
    mdp = fp.models.random_sparse(40_000, 2, 12)
    for options in ({}, {"horizon": 3}):
        assert fp.solve(mdp, 0.9, workers=1, **options) == fp.solve(mdp, 0.9, workers=3, **options)


def test_a_cap_or_the_limit_of_precision_warns():
    with pytest.warns(fp.ConvergenceWarning, match="max_iterations=2"):
        assert not fp.solve(fp.models.grid_world(30), 0.99, max_iterations=2).converged
    with pytest.warns(fp.ConvergenceWarning, match="double precision"):
        solution = fp.solve(fp.MDP([[[0, 1]], [[1, 0]]], [0.1, 1e9]), 0.9999, tolerance=1e-30)
    gamma = Fraction(0.9999)
    exact = (Fraction(0.1) + gamma * 10**9) / (1 - gamma**2)
    assert abs(Fraction(solution.values[0]) - exact) <= solution.error_bound < 1


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_zero_rewards_and_ties(gamma):
    mdp = fp.MDP(np.full((4, 3, 4), 0.25), np.zeros(4))
    solution = fp.solve(mdp, gamma)
    assert (solution.values.tolist(), solution.error_bound) == ([0] * 4, 0)
    assert not fp.solve_average(mdp).gain.any()


def test_one_state():
    mdp = fp.MDP([[[1], [1]]], [[-3, -1]])
    assert fp.solve(mdp, 0.9).values == pytest.approx([-10])
    assert fp.solve(mdp, 0).policy.tolist() == [1]


@given(SEEDS, st.sampled_from([0.8, 1]))
def test_finite_horizon_matches_the_papers_recursion(seed, gamma):
    dense = random_dense(seed)
    solution, later = fp.solve(dense.mdp, gamma, horizon=7), np.zeros(len(dense.available))
    for step in reversed(range(7)):
        backups = np.where(dense.available, dense.rewards + gamma * dense.live @ later, -np.inf)
        later = backups.max(axis=1)
        assert solution.values[step] == pytest.approx(later)
        assert backups[np.arange(len(later)), solution.policy[step]] == pytest.approx(later)
    assert np.array_equal(
        fp.evaluate(dense.mdp, solution.policy, gamma, horizon=7), solution.values
    )


@settings(max_examples=150)
@given(SEEDS, st.sampled_from([(0, 0, 0, 1), (0, 0, 0, -1), (-1, -2)]))
def test_totals_match_enumeration_or_are_unbounded(seed, payoffs):
    dense = random_dense(seed, 5, ending=0.25, payoffs=payoffs)
    runs = [dense.long_run(policy)[1:] for policy in dense.policies()]
    totals = [np.where(abs(gain) < 1e-9, bias, np.copysign(np.inf, gain)) for gain, bias in runs]
    best = np.max(totals, axis=0)
    if np.isinf(best).any():
        with pytest.raises(ValueError, match="unbounded"):
            fp.solve(dense.mdp, gamma=1)
    else:
        solution = fp.solve(dense.mdp, gamma=1)
        assert solution.values == pytest.approx(best, abs=1e-9)
        assert dense.long_run(solution.policy)[2] == pytest.approx(best, abs=1e-9)


def test_a_total_that_swings_is_not_called_converged():
    swing_or_quit = np.array([[[0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 0, 1]], np.zeros((2, 3))])
    mdp = fp.MDP(swing_or_quit, [[1, 0], [-1, 0], [0, 0]], terminal=[2])
    with pytest.warns(fp.ConvergenceWarning, match="cancel"):
        solution = fp.solve(mdp, gamma=1)
    assert (solution.values.tolist(), solution.policy.tolist()) == ([1, 0, 0], [0, 1, -1])


@settings(max_examples=150)
@given(SEEDS)
def test_average_reward_against_a_linear_program(seed):
    dense = random_dense(seed, 8)
    solution = fp.solve_average(dense.mdp)
    limit, gain, bias = dense.long_run(solution.policy)
    assert solution.gain == pytest.approx(dense.optimal_gain(), abs=1e-7)
    assert np.stack([solution.gain, solution.bias]) == pytest.approx(
        np.stack([gain, bias]), abs=1e-8
    )
    assert fp.stationary_distribution(dense.mdp, solution.policy) == pytest.approx(
        limit[0], abs=1e-9
    )


def test_average_reward_waits_for_a_remote_gain():
    transitions = [[[1, 0], [1 - 1e-14, 1e-14]], [[0, 1], [0, 1]]]
    mdp = fp.MDP(transitions, [[0.9, 0], [1, 1]])
    assert fp.solve_average(mdp).gain.tolist() == [1, 1]
    with pytest.warns(fp.ConvergenceWarning):
        assert not fp.solve_average(mdp, max_iterations=1).converged


def test_a_large_chain_that_mixes_fast_is_never_factorised(monkeypatch):
    factorise = linear._factorise

    def only_if_small(matrix, dense):
        assert matrix.shape[0] < 1000
        return factorise(matrix, dense=dense)

    monkeypatch.setattr(linear, "_factorise", only_if_small)
    mdp = fp.models.random_sparse(5000, 3, 5)
    solution = fp.solve_average(mdp)
    backups = mdp.rewards + (mdp.transitions @ solution.bias).reshape(5000, 3)
    assert backups.max(axis=1) == pytest.approx(solution.gain + solution.bias, abs=1e-10)


def test_policies_by_label_or_by_chance():
    coin = np.full((3, 2), 0.5)
    matrix = FOREST.transitions.toarray().reshape(3, 2, 3).mean(axis=1)
    exact = np.linalg.solve(np.eye(3) - 0.9 * matrix, FOREST.rewards.mean(axis=1))
    assert fp.evaluate(FOREST, coin, 0.9) == pytest.approx(exact, abs=1e-11)
    assert fp.evaluate(FOREST, coin, 0.9, horizon=400)[0] == pytest.approx(exact)
    assert fp.evaluate_average(FOREST, coin).gain == pytest.approx(
        np.linalg.matrix_power(matrix, 200) @ FOREST.rewards.mean(axis=1)
    )
    assert fp.evaluate_average(FOREST, ["cut", "wait", "cut"]).policy.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fp.solve(FOREST, 1.1), "gamma"),
        (lambda: fp.solve(FOREST, 1 - 1e-15), "too near 1"),
        (lambda: fp.solve(FOREST, 1), "from state 0 is unbounded"),
        (lambda: fp.solve(FOREST, 0.9, tolerance=0), "tolerance"),
        (lambda: fp.solve(FOREST, 1, horizon=0), "horizon"),
        (lambda: fp.solve(FOREST, 1, horizon=10**12), "table of more than"),
        (lambda: fp.solve("forest", 0.9), "fp.MDP"),
        (lambda: fp.evaluate(FOREST, [0, 2, 0], 0.9), "action 2 in state 1"),
        (lambda: fp.evaluate(FOREST, [0, np.nan, 0], 0.9), "action nan in state 1"),
        (lambda: fp.evaluate(FOREST, [0, 0], 0.9), "shape"),
        (lambda: fp.evaluate(FOREST, ["burn"] * 3, 0.9), "no label 'burn'"),
        (lambda: fp.evaluate(FOREST, np.ones((3, 2)), 0.9), "sum to 1"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        call()


@pytest.mark.parametrize("size", [30, 40, 120])
def test_states_that_are_left_only_against_the_drift(size):
    matrix = np.zeros((size + 1, size + 1))
    matrix[0, 0] = matrix[-1, -1] = 1
    for state in range(1, size):
        up = 0.5 + 0.4 * np.sign(size // 2 - state)
        matrix[state, [state - 1, state + 1]] = 1 - up, up
    mdp = fp.MDP(matrix[:, None], np.arange(size + 1) == size, start=size // 2)
    assert fp.solve_average(mdp).gain[size // 2] == pytest.approx(0.5, abs=1e-12)
    assert fp.stationary_distribution(mdp, [0] * (size + 1))[[0, -1]] == pytest.approx([0.5, 0.5])


def test_the_total_of_an_astronomically_long_episode():
    matrix = 0.1 * np.eye(21, k=1) + 0.9 * np.eye(21, k=-1)
    matrix[0, 0] = 0.9
    mdp = fp.MDP(matrix[:, None], [-1] * 20 + [0], terminal=[20])
    steps = sum(10 * (9 ** (state + 1) - 1) // 8 for state in range(20))
    assert fp.evaluate(mdp, [0] * 21, 1)[0] == pytest.approx(-steps, rel=1e-12)


@pytest.mark.parametrize("penalty", [-1e9, -1e20])
def test_a_huge_penalty_on_an_unused_action_changes_nothing(penalty):
    def penalised(mdp):
        table = mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, -1)
        rewards = np.column_stack([mdp.rewards, np.full(mdp.n_states, penalty)])
        return fp.MDP(np.concatenate([table, table[:, :1]], axis=1), rewards)

    for mdp, gamma in [(FOREST, 0.99), (fp.models.grid_world(5), 1)]:
        assert fp.solve(penalised(mdp), gamma).values == pytest.approx(fp.solve(mdp, gamma).values)
    assert fp.solve_average(penalised(fp.models.combination_lock(10))).gain == pytest.approx(
        [1] * 11
    )
