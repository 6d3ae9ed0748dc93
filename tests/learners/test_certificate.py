import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastpac as fp
from tests.twins import learners
from tests.twins.mdps import random_dense


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_matches_its_twin(seed):
    dense = random_dense(seed, 3, ending=0.2)
    tapes = learners.Tapes(dense, seed)
    simulator = fp.Simulator(tapes, *dense.available.shape, (-2, 3), available=dense.available)
    result = fp.PhasedQ(gamma=0.4, phases=2, samples_per_pair=150).run(simulator)
    lower, upper = learners.certificate(
        tapes.log, dense.available, (-2, 3), 0.4, 0.05, result.policy
    )
    assert result.certificate.lower == pytest.approx(lower, abs=5e-3)
    assert result.certificate.upper == pytest.approx(upper, abs=5e-3)


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 10**7), st.sampled_from([0, 0.5, 0.95]))
def test_contains_the_truth_wherever_an_adaptive_run_stops(seed, budget, gamma):
    dense = random_dense(seed, 8)
    result = fp.CertifiedLearner(gamma=gamma, epsilon=0.01).run(
        dense.mdp, seed=seed, max_samples=budget
    )
    assert result.samples <= budget
    assert (result.certificate.lower <= dense.values(result.policy, gamma) + 1e-12).all()
    assert (dense.optimum(gamma) <= result.certificate.upper + 1e-9).all()
    assert result.certified == (result.certificate.epsilon.max() <= 0.01)


def test_allows_for_a_successor_that_has_not_been_seen():
    mdp = fp.MDP([[[1 - 1e-4, 1e-4]], [[0, 1]]], [0, 1])
    for seed in range(20):
        result = fp.PhasedQ(gamma=0.999, phases=1, samples_per_pair=1000).run(mdp, seed=seed)
        assert result.certificate.upper[0] >= fp.solve(mdp, 0.999).values[0] > 90


def test_memory_follows_the_transitions_seen():
    size = 200_000  # a table of all successors would take 320 GB
    mdp = fp.models.random_sparse(size, 1, 2)
    result = fp.PhasedQ(gamma=0.1, phases=1, samples_per_pair=100).run(mdp, seed=0)
    assert result.certificate.epsilon.max() < 1


def test_the_certified_learner_saves_a_thousandfold():
    mdp = fp.models.random_sparse(10, 2, 10)
    study = fp.replicate(fp.CertifiedLearner(gamma=0.9, epsilon=0.1), mdp, 5, seed=0)
    assert (
        1000 * study.samples.max()
        < fp.theory.sample_bound(fp.PhasedQ(gamma=0.9, epsilon=0.1), mdp).samples
    )


def test_it_spends_little_on_clearly_bad_actions():
    calls = np.zeros(5)

    def sample(state, action, rng):
        calls[action] += 1
        return 0, float(rng.random() < (0.8 if action == 2 else 0.2))

    result = fp.CertifiedLearner(gamma=0.5, epsilon=0.1).run(
        fp.Simulator(sample, 1, 5, (0, 1)), seed=0
    )
    assert 0.09 < result.certificate.epsilon[0] <= 0.1
    assert calls[2] > 0.9 * calls.sum()


def test_an_epsilon_beyond_reach_ends_uncertified():
    result = fp.CertifiedLearner(gamma=0.9, epsilon=1e-30).run(fp.models.forest(), seed=0)
    assert (result.certified, result.policy.tolist()) == (False, [0, 0, 0])
