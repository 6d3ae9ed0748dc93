import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import fastpac as fp


def test_pairs_in_any_order_with_named_actions():
    mdp = fp.MDP.from_pairs(
        [1, 0, 0], ["rest", "stay", "go"], [[0, 1], [0.5, 0.5], [0, 1]], [-1, 5, 10]
    )
    solution = fp.solve(mdp, 0.95)
    assert solution.values == pytest.approx([-60 / 7, -20])
    assert [mdp.actions[action] for action in solution.policy] == ["stay", "rest"]


def test_memory_follows_the_pairs_that_exist():
    size = 50_000
    each, moves = np.arange(size), sparse.eye_array(size, format="csr")
    fp.solve(fp.MDP.from_pairs(each[:99], each[:99], moves[:99, :99], each[:99]), 0.5)
    tracemalloc.start()
    solution = fp.solve(fp.MDP.from_pairs(each, each, moves, np.ones(size)), 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (solution.policy == each).all()
    assert peak < 1000 * size


@pytest.mark.parametrize(
    ("states", "actions", "cause"),
    [([0, 0], [1, 1], "two rows"), ([0, 2], [0, 0], r"states\[1\] is 2"), ([0], [0], "has 2 rows")],
)
def test_bad_pairs(states, actions, cause):
    with pytest.raises(fp.InputError, match=cause):
        fp.MDP.from_pairs(states, actions, np.eye(2), [0, 0])


def gamble(purse, stake):
    yield 0.4, purse + stake, float(purse + stake == 4), purse + stake == 4
    yield 0.6, purse - stake, 0


def test_a_function_is_explored_from_the_start():
    mdp = fp.MDP.from_function(gamble, 1, lambda purse: range(1, min(purse, 4 - purse) + 1))
    values = dict(zip(mdp.states, fp.solve(mdp, 1).values, strict=True))
    assert values == pytest.approx({0: 0, 1: 0.16, 2: 0.4, 3: 0.64, 4: 0})
    assert fp.solve_reach(mdp, [4]).values @ mdp.start == pytest.approx(0.16)


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (lambda state, _: [(1, state + 1, 0)], "max_states=50"),
        (lambda state, _: ((0.5, later, 0) for later in itertools.count()), "max_states=50"),
        (lambda state, _: [(1, [state], 0)], "hashable"),
        (lambda state, _: [(0.5, state, 0)], "0.5"),
        (lambda state, _: [], "no outcomes"),
        (lambda state, _: None, "must yield"),
    ],
)
def test_a_bad_function(outcomes, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        fp.MDP.from_function(outcomes, 0, ["go"], max_states=50)


def test_a_forgotten_list_of_actions():
    with pytest.raises(fp.FastpacError, match=r"actions of state 1 .* not None"):
        fp.MDP.from_function(gamble, 1, lambda purse: None)
