"""A user's online learner, compiled and plain."""

import logging
import pickle

import gymnasium
import numpy as np
import pytest

import fastpac as fp
from fastpac.core import workers
from tests.own_algorithms import QLearning, uncompiled
from tests.twins.mdps import random_dense

FOREST = fp.models.forest()


@pytest.fixture(params=[True, False], ids=["compiled", "plain"])
def mine(request):
    def build(**methods):
        marked = {"act": QLearning.act, "observe": QLearning.observe} | methods
        for name in ("act", "observe"):
            fp.compiled(marked[name])
        kind = type("Mine", (QLearning,), marked)
        return (kind if request.param else uncompiled(kind))(gamma=0.9)

    return build


@pytest.mark.parametrize(
    "problem", [FOREST, random_dense(3, 8).mdp, gymnasium.make("FrozenLake-v1")], ids=repr
)
def test_compiled_and_plain_make_the_same_run_wherever_they_pause(problem, monkeypatch):
    options = {"seed": 2, "max_samples": 3000}
    result = QLearning(gamma=0.9).run(problem, **options)
    assert result == uncompiled(QLearning)(gamma=0.9).run(problem, **options)
    assert result.samples == result.curve.steps[-1] == 3000
    monkeypatch.setattr(workers.Pacer, "call", lambda self, kernel, *given: kernel(*given, 7))
    assert result == QLearning(gamma=0.9).run(problem, **options)


def test_its_samples_certify_a_good_policy_and_not_a_bad_one(mine):
    result = QLearning(gamma=0.5, epsilon=0.3).run(FOREST, seed=0, max_samples=10**6)
    assert (result.certified, result.policy.tolist()) == (True, [0, 0, 0])
    assert result.values == pytest.approx(fp.solve(FOREST, 0.5).values, abs=0.05)
    bad = mine(policy=lambda self, memory: [1, 1, 1]).run(FOREST, seed=0, max_samples=5000)
    loss = fp.solve(FOREST, 0.9).values[0] - fp.evaluate(FOREST, bad.policy, 0.9)[0]
    assert (bad.stop_reason, 1 < loss <= bad.certificate.at_start) == ("loose", True)


def test_observe_sees_each_true_step(mine):
    def observe(self, memory, state, action, reward, next_state, terminated):
        memory[state, next_state] += reward + 100 * terminated

    seen = []
    chain = fp.MDP(np.eye(3)[[[1], [2], [2]]], [1, 2, 0], terminal=[2])
    learner = mine(
        begin=lambda self, n_states, n_actions, reward_bounds: np.full((3, 3), reward_bounds[1]),
        act=lambda self, memory, state, rng: 0,
        observe=observe,
        policy=lambda self, memory: seen.append(memory - 2) or [0, 0, 0],
    )
    result, agent = learner.run(chain, max_samples=4), learner.start(chain, max_samples=4)
    for state in (0, 1, 0, 1):
        agent.act(state)
        agent.observe(state + 1, state + 1)
    assert (result.episodes, agent.result.episodes, result.policy.tolist()) == (2, 2, [0, 0, -1])
    assert [memory.tolist() for memory in seen] == [[[0, 2, 0], [0, 0, 204], [0, 0, 0]]] * 2


def test_threads_sweeps_and_commands(cli_json, caplog):
    options = {"runs": 6, "seed": 0, "max_samples": 4000}
    study = fp.replicate(QLearning(gamma=0.9), FOREST, workers=3, **options)
    assert study == fp.replicate(QLearning(gamma=0.9), FOREST, workers=1, **options)
    assert (study.failure_rate, len(set(study.total_rewards))) == (0, 6)
    with caplog.at_level(logging.INFO, "fastpac.compile"):
        table = fp.sweep(QLearning, FOREST, {"gamma": 0.9, "rate": [1, 0.05]}, **options)
    assert not {"compiling act", "compiling run_steps"} & set(caplog.messages)
    assert table["reward"][1] == pytest.approx(study.total_rewards.mean() / 4000)
    flags = "--algorithm", "tests.own_algorithms:QLearning", "--gamma", 0.9, "--max-samples", 4000
    report = cli_json("learn", "forest", *flags, "--seed", 0)
    assert report["total_reward"] == study.total_rewards[0]


def test_an_agent_pickles_and_takes_any_state_after_the_end():
    agent = QLearning(gamma=0.9).start(2, 3, (0, 1), seed=0)
    agent.act(0)
    agent.observe(1, None, terminated=True)
    twin = pickle.loads(pickle.dumps(agent))
    for _ in range(20):
        assert twin.act(1) == agent.act(1)
        for each in (agent, twin):
            each.observe(0.5, 1)
    assert twin.result == agent.result


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"act": lambda self, memory, state, rng: 2}, "action 2 in state 0, but the actions are"),
        ({"act": lambda self, memory, state, rng: -1}, "action -1"),
        ({"act": lambda self, memory, state, rng: 1}, "not available"),
        ({"act": lambda self, memory, state, rng: 0.0}, "whole number"),
        ({"act": lambda self, memory, state, rng: int(memory[state, 10**9])}, "IndexError"),
        ({"policy": lambda self, memory: memory}, "Mine.policy: .*each of the 1 states"),
        ({"policy": lambda self, memory: [1]}, "Mine.policy: .*no such action"),
        ({"policy": fp.OnlineLearner.policy}, "does not define policy"),
    ],
)
def test_mistakes_are_named(mine, methods, cause):
    mdp = fp.MDP(np.ones((1, 2, 1)), [[1, 0]], available=[[True, False]])

    def by_hand(learner):
        agent = learner.start(mdp)
        agent.act(0)
        return agent.result

    for drive in (lambda learner: learner.run(mdp, max_samples=10), by_hand):
        with pytest.raises(fp.FastpacError, match=cause):
            drive(mine(**methods))
