"""Q-learning and Delayed Q-learning against twins and exact values; ties; Average E3's stages."""

import numpy as np
import pytest

import fastpac as fp
from tests.twins.mdps import random_dense


def steps_of(learner, dense, steps):
    log, edges = [], dense.transitions.cumsum(axis=2)

    def sample(state, action, rng):
        outcome = state, action, int((rng.random() >= edges[state, action, :-1]).sum())
        log.append((*outcome, dense.payoffs[outcome], dense.ends[outcome]))
        return log[-1][2:]

    simulator = fp.Simulator(
        sample, *dense.available.shape, (-2, 3), available=dense.available, start=0
    )
    return learner.run(simulator, seed=0, max_samples=steps), log


@pytest.mark.parametrize("seed", range(4))
def test_q_learning_matches_its_twin(seed):
    dense = random_dense(seed, ending=0.2)
    learner = fp.QLearning(gamma=0.8, exploration=0.3, learning_rate=0.9, initial_value=1)
    result, log = steps_of(learner, dense, 3000)
    q, tries, odd = np.where(dense.available, 1.0, -np.inf), np.zeros(dense.available.shape), []
    for state, action, successor, reward, ended in log:
        odd.append(
            (
                q[state, action] < q[state].max() - 1e-9,
                (q[state] < q[state].max() - 1e-9)[dense.available[state]].mean(),
            )
        )
        tries[state, action] += 1
        target = reward + 0.8 * q[successor].max() * (not ended)
        q[state, action] += 0.9 * tries[state, action] ** -0.6 * (target - q[state, action])
    assert result.values == pytest.approx(q.max(axis=1))
    taken, offered = np.mean(odd, axis=0)
    assert taken == pytest.approx(0.3 * offered, abs=0.025)


@pytest.mark.parametrize("seed", range(4))
def test_delayed_q_matches_its_twin(seed):
    dense = random_dense(seed, ending=0.2)
    result, log = steps_of(fp.DelayedQ(gamma=0.8, batch=4, margin=0.05), dense, 3000)
    q, batches, attempted, resting, changed = (
        np.where(dense.available, 15.0, -np.inf),
        {},
        {},
        set(),
        0,
    )
    for step, (state, action, successor, reward, ended) in enumerate(log, 1):
        pair = state, action
        assert q[pair] == pytest.approx(q[state].max())
        if pair in resting:
            resting -= {pair} if attempted[pair] < changed else set()
            continue
        batches.setdefault(pair, []).append(reward + 0.8 * q[successor].max() * (not ended))
        if len(batches[pair]) == 4:
            if q[pair] - (mean := np.mean(batches.pop(pair))) >= 0.1:
                q[pair], changed = mean + 0.05, step
            elif attempted.get(pair, 0) >= changed:
                resting.add(pair)
            attempted[pair] = step
    assert result.values == pytest.approx(q.max(axis=1))


@pytest.mark.parametrize(
    "learner",
    [
        fp.QLearning(gamma=0.9, exploration=0.5, rate_exponent=0.7),
        fp.DelayedQ(gamma=0.9, batch=4000, margin=0.05),
    ],
)
def test_they_reach_the_forests_exact_values(learner):
    result = learner.run(fp.models.forest(), seed=0, max_samples=10**7)
    assert result.values == pytest.approx([26.244, 29.484, 33.484], abs=1)  # 2 margin / (1 - gamma)


@pytest.mark.parametrize(
    ("make", "bad"),
    [
        (fp.QLearning, {"exploration": 2}),
        (fp.QLearning, {"learning_rate": 0}),
        (fp.DelayedQ, {"batch": 0}),
    ],
)
def test_bad_settings(make, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make(gamma=0.9, **bad)


@pytest.mark.parametrize(
    "learner",
    [
        *(fp.RMax(gamma=0.5, m_known=1), fp.MBIE(gamma=0.5), fp.E3(gamma=0.5, m_known=1)),
        *(fp.QLearning(gamma=0.5), fp.DelayedQ(gamma=0.5), fp.CertifiedLearner(gamma=0.5)),
        fp.PhasedQ(gamma=0.5, phases=1, samples_per_pair=1),
    ],
    ids=lambda each: type(each).__name__,
)
def test_which_action_is_best_does_not_matter(learner):
    rates = []
    for chances in ([0.2, 0.1], [0.1, 0.2]):
        mdp = fp.MDP([[[1], [1]]], [0, 1], reward_probabilities=[[[1 - p, p] for p in chances]])
        rates.append(fp.replicate(learner, mdp, 200, seed=0, max_samples=4).failure_rate)
    assert rates[0] == pytest.approx(rates[1], abs=0.2)


def test_the_steps_to_reach_a_mixing_time_grow_polynomially():
    """With a fixed m_known a stage is linear in its T. Outweighing the past took 27 times more."""
    learner, chain = fp.AverageE3(epsilon=0.1, m_known=10), fp.models.two_state_chain()
    reached = [learner.run(chain, seed=0, max_samples=10**power).mixing_time for power in (6, 7, 8)]
    assert 32 <= reached[2] / reached[0] <= 128
