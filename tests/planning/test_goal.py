import numpy as np
import pytest

import fastpac as fp
from tests.twins.mdps import random_dense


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
