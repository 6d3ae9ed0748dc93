"""Figures that other solvers produced."""

import numpy as np
import pytest

import fastpac as fp


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FrozenLake-v1", 0.5420259320),
        ("FrozenLake8x8-v1", 0.4146403618),
        ("CliffWalking-v1", -12.2478977001),
        ("Taxi-v4", 6.3274643149),
    ],
)
def test_gymnasium(name, value):
    mdp = fp.MDP.from_gymnasium(name)
    assert mdp.start @ fp.solve(mdp, 0.99, tolerance=1e-10).values == pytest.approx(
        value, abs=2e-10
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FrozenLake-v1", 14 / 17),
        ("FrozenLake8x8-v1", 1),
        ("CliffWalking-v1", -13),
        ("Taxi-v4", 7.93),
    ],
)
def test_gymnasium_totals(name, value):
    mdp = fp.MDP.from_gymnasium(name)
    solution = fp.solve(mdp, gamma=1)
    assert mdp.start @ solution.values == pytest.approx(value, abs=1e-9)
    assert fp.evaluate(mdp, solution.policy, gamma=1) == pytest.approx(solution.values, abs=1e-9)


@pytest.mark.parametrize(
    ("gamma", "values"), [(0.9, [26.244, 29.484, 33.484]), (0.96, [74.6496, 78.1056, 82.1056])]
)
def test_forest(gamma, values):
    assert fp.solve(fp.models.forest(), gamma).values == pytest.approx(values, abs=1e-6)


def test_river_swim():
    mdp = fp.models.river_swim()
    values = [6137.931464, 7214.761546, 8839.452546, 10931.797361, 13547.104819, 16795.559027]
    assert fp.solve(mdp, 0.95).values == pytest.approx(values, abs=2e-6)
    assert round(mdp.start @ fp.solve(mdp, 1, horizon=5000).values[0]) == 3_336_494


def test_six_arms():
    assert fp.solve(fp.models.six_arms(), 0.95).values[0] == pytest.approx(19159.663866, abs=2e-6)


def test_models_with_closed_forms():
    lock = fp.solve(fp.models.combination_lock(30, 3), 0.9).values
    assert lock == pytest.approx(10 * 0.9 ** np.arange(30, -1, -1), abs=1e-6)
    grid = fp.solve(fp.models.grid_world(2, 3, slip=0, goal=2), 1).values
    assert grid.tolist() == [-2, -1, 0, -3, -2, -1]
    chain = fp.solve_average(fp.models.two_state_chain(0.25, reward=2))
    assert (chain.gain.tolist(), chain.bias.tolist()) == ([2, 2], [-8, 0])
