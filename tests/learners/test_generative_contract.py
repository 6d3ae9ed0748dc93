"""What every learner that samples anywhere owes its users."""

import dataclasses
import functools
import json
import pickle

import numba
import numpy as np
import pytest

import fastpac as fp
from tests.twins.mdps import random_dense

LEARNERS = {
    "phased": fp.PhasedQ,
    "tight": functools.partial(fp.PhasedQ, tight=True),
    "median": fp.BanditPhasedQ,
    "tight median": functools.partial(fp.BanditPhasedQ, tight=True),
    "naive": functools.partial(fp.BanditPhasedQ, bandit=fp.Naive),
    "successive": functools.partial(fp.BanditPhasedQ, bandit=fp.SuccessiveElimination),
    "survivors": functools.partial(
        fp.BanditPhasedQ,
        bandit=functools.partial(fp.SuccessiveElimination, stop_rule="survivors", doubling=True),
    ),
    "certified": fp.CertifiedLearner,
}


def near_ties():
    """Each action is a little worse than the last, by amounts on both sides of epsilon."""
    transitions = np.broadcast_to(np.eye(3)[:, None], (3, 4, 3)) * 0.8 + 0.2 / 3
    chances = np.broadcast_to(0.5 - np.array([0.0105, 0.0101, 0.002, 0]), (3, 4))
    return fp.MDP(
        transitions, [0, 1], reward_probabilities=np.stack([1 - chances, chances], axis=2)
    )


PROBLEMS = {
    "river": (fp.models.river_swim, 0.9, 100),
    "lake": (lambda: fp.MDP.from_gymnasium("FrozenLake-v1"), 0.9, 0.02),
    "cliff": (lambda: fp.MDP.from_gymnasium("CliffWalking-v1"), 0.9, 0.2),
    "ties": (near_ties, 0.9, 0.1),
}
FOREST = fp.models.forest()


@pytest.fixture(params=LEARNERS)
def make(request):
    return LEARNERS[request.param]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_policy_is_within_epsilon_at_every_state(make, problem):
    build, gamma, epsilon = PROBLEMS[problem]
    learner, mdp = make(gamma=gamma, epsilon=epsilon), build()
    if make is LEARNERS["successive"] and problem != "river":
        # Tied actions cost it thousands of jumps a race; doubling takes the same path in dozens.
        doubling = functools.partial(fp.SuccessiveElimination, doubling=True)
        learner = dataclasses.replace(learner, bandit=doubling)
    study = fp.replicate(learner, mdp, 6 if problem == "cliff" else 20, seed=0)  # it is not random
    assert (study.certified_rate, study.failure_rate) == (1, 0)
    assert (
        fp.solve(mdp, gamma).values - fp.evaluate(mdp, 0 * np.arange(mdp.n_states), gamma)
    ).max() > learner.epsilon


@pytest.mark.parametrize("seed", range(8))
def test_negative_rewards_endings_and_unavailable_actions(make, seed):
    dense = random_dense(seed, ending=0.2, payoffs=(-3, -1) if seed % 2 else (1, 2))
    result, optimum = make(gamma=0.7, epsilon=0.05).run(dense.mdp, seed=seed), dense.optimum(0.7)
    achieved, certificate = dense.values(result.policy, 0.7), result.certificate
    assert (result.certified, result.stop_reason, result.state) == (True, "proved", None)
    assert dense.available[np.arange(len(optimum)), result.policy].all()
    assert max((optimum - achieved).max(), abs(result.values - optimum).max()) <= 0.05
    assert (certificate.lower <= achieved + 1e-12).all()
    assert (optimum <= certificate.upper + 1e-9).all()


def test_terminal_states_zero_rewards_and_gamma_zero(make):
    mdp = fp.MDP([[[0, 1], [1, 0]], [[0, 0], [0, 0]]], [[-1, -0.2], [0, 0]], terminal=[1])
    assert make(gamma=0.9, epsilon=0.5).run(mdp, seed=0).policy.tolist() == [0, -1]
    assert make(gamma=0, epsilon=0.1).run(mdp, seed=0).policy.tolist() == [1, -1]
    assert make(gamma=0.5).run(fp.MDP([[[1]]], [0]), seed=0).certified


def step(state, action, rng):
    return action, 1.0 * (rng.random() < 0.1 + 0.8 * state), rng.random() < 0.05


STEPS = {"plain": step, "compiled": numba.njit(step)}


def test_a_simulator_is_really_called_and_plain_or_compiled_alike(make):
    learner, calls = make(gamma=0.1, epsilon=1), []

    def counted(state, action, rng):
        calls.append(state)
        return step(state, action, rng)

    plain = learner.run(fp.Simulator(counted, 2, 2, (0, 1)), seed=0)
    compiled = learner.run(fp.Simulator(STEPS["compiled"], 2, 2, (0, 1)), seed=0)
    assert (plain.certified, plain.samples, compiled.samples) == (True, len(calls), len(calls))
    assert compiled.values == pytest.approx(plain.values)


@pytest.mark.parametrize("budget", [1, 7, 1000])
def test_a_spent_budget_is_not_certified(make, budget):
    result = make(gamma=0.9, epsilon=0.01).run(FOREST, seed=0, max_samples=budget)
    assert (result.certified, result.stop_reason) == (False, "budget")
    assert budget - 6 < result.samples <= budget
    assert "not certified" in str(result)


def test_runs_repeat_on_any_threads_and_results_are_values(make):
    learner = make(gamma=0.5, epsilon=0.5)
    result = learner.run(FOREST)
    assert pickle.loads(pickle.dumps(learner)).run(FOREST, seed=result.seed) == result
    assert json.loads(json.dumps(result.to_dict()))["certificate"]["delta"] == 0.05
    study = fp.replicate(learner, FOREST, 4, seed=result.seed, workers=1)
    assert study == fp.replicate(learner, FOREST, 4, seed=result.seed, workers=3)
    assert study.samples[0] == result.samples
    assert list(study.to_frame()) == ["error", "samples", "certified", "failed"]


@pytest.mark.parametrize("bad", [{"gamma": 1}, {"epsilon": 0}, {"delta": 1}, {"gamma": "0.9"}])
def test_bad_settings(make, bad):
    with pytest.raises(fp.FastpacError, match=next(iter(bad))):
        make(**{"gamma": 0.9} | bad)
