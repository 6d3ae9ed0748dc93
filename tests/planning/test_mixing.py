import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastpac as fp
from tests.twins.mdps import random_dense

SEEDS = st.integers(0, 10**6)
CYCLE = fp.MDP([[[0, 1]], [[1, 0]]], [0, 1])


def by_definition(dense, policy, epsilon):
    (matrix, rewards), (_, gain, bias) = dense.chain(policy), dense.long_run(policy)
    total, last_violation = np.zeros(len(gain)), 0
    for steps in range(1, int(3 * abs(bias).max() / epsilon) + 3):
        total = rewards + matrix @ total
        if abs(total / steps - gain).max() > epsilon + 1e-10:
            last_violation = steps
    return last_violation + 1


@given(SEEDS, st.sampled_from([0.03, 0.37]))
def test_return_mixing_time_follows_its_definition(seed, epsilon):
    dense = random_dense(seed)
    policy = next(dense.policies())
    assert fp.mixing_time(dense.mdp, policy, epsilon) == by_definition(dense, policy, epsilon)


def test_it_is_the_last_violation_that_counts():
    # Every even number of steps averages exactly 1/2; an odd t is off by 1/(2t).
    assert fp.mixing_time(CYCLE, [0, 0], 0.01) == 50


def test_a_long_mixing_time_needs_no_long_scan():
    assert fp.mixing_time(fp.models.two_state_chain(0.5), [0, 0], 2.0**-35) == 2**36


@given(SEEDS)
def test_state_mixing_time_and_lemma_1(seed):
    rng = np.random.default_rng(seed)
    matrix = 0.7 * np.eye(4) + 0.3 * rng.dirichlet(np.ones(4), 4)
    mdp, limit = fp.MDP(matrix[:, None], rng.random(4)), np.linalg.matrix_power(matrix, 5000)
    steps = fp.state_mixing_time(mdp, [0] * 4, 0.01)
    distances = [abs(np.linalg.matrix_power(matrix, t) - limit).max() for t in (steps - 1, steps)]
    assert distances[0] > 0.01 >= distances[1]
    assert fp.mixing_time(mdp, [0] * 4, 0.01) <= fp.theory.mixing_time_bound(mdp, [0] * 4, 0.01)


def test_a_periodic_chain_has_no_ordinary_mixing_time():
    with pytest.raises(ValueError, match="periodic"):
        fp.state_mixing_time(CYCLE, [0, 0], 0.1)


@given(SEEDS)
def test_the_best_policy_that_mixes_in_time(seed):
    dense = random_dense(seed, 3)
    quick = [policy for policy in dense.policies() if by_definition(dense, policy, 0.37) <= 4]
    if quick:
        best = max(dense.long_run(policy)[1].min() for policy in quick)
        assert fp.best_mixing_policy(dense.mdp, 4, 0.37).gain.min() == pytest.approx(best)
    else:
        with pytest.raises(ValueError, match="no policy"):
            fp.best_mixing_policy(dense.mdp, 4, 0.37)


def test_enumeration_refuses_a_large_model():
    with pytest.raises(ValueError, match="policies"):
        fp.best_mixing_policy(fp.models.grid_world(5), 10, 0.1)
