import numpy as np
import pytest

import fastpac as fp

RIVER = fp.models.river_swim()


@pytest.mark.parametrize(
    ("learner", "published"),
    [(fp.RMax(gamma=0.95, m_known=16), 3.005e6), (fp.MBIE(gamma=0.95, bonus=0.4), 3.079e6)],
)
def test_river_swim_totals(learner, published):
    totals = [learner.run(RIVER, seed=seed, max_samples=5000).total_reward for seed in range(60)]
    assert np.mean(totals) == pytest.approx(published, rel=0.05)


def test_r_max_plans_on_exactly_its_first_tries():
    mdp = fp.models.forest(8, fire=0)
    result = fp.RMax(gamma=0.99, epsilon=1e-6, m_known=1).run(mdp, seed=0, max_samples=200)
    assert 8 <= result.wandering <= 16
    assert result.values[-1] == pytest.approx(fp.solve(mdp, 0.99).values[-1])


def test_mbie_values_solve_the_model_with_bonuses():
    result = fp.MBIE(gamma=0.5, epsilon=1e-6, bonus=0.3).run(
        fp.MDP([[[1]]], [1]), seed=0, max_samples=101
    )
    assert result.values == pytest.approx([2 * (1 + 0.3 / 100**0.5)])


@pytest.mark.parametrize(
    ("build", "epsilon"),
    [(lambda: RIVER, 2000), (lambda: fp.MDP.from_gymnasium("FrozenLake-v1"), 0.05)],
)
def test_the_certified_learner_proves_epsilon_at_the_start(build, epsilon):
    study = fp.replicate(
        fp.CertifiedLearner(gamma=0.9, epsilon=epsilon, online=True), build(), 4, seed=0
    )
    assert (study.certified_rate, study.failure_rate) == (1, 0)


def test_it_proves_the_mean_over_random_starts():
    mdp = fp.MDP(
        np.ones((3, 2, 3)) / 3,
        [[0, 1], [1, 0], [0.5, 0]],
        terminal=np.ones((3, 2, 3)),
        start=[0.6, 0.4, 0],
    )
    result = fp.CertifiedLearner(gamma=0.5, epsilon=0.05, online=True).run(mdp, seed=0)
    assert (result.certified, result.state, result.policy[:2].tolist()) == (True, None, [1, 0])
    assert result.certificate.at_start <= 0.05 < result.certificate.epsilon[2]
