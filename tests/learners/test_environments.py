import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

import fastpac as fp
from fastpac.learners.spaces import Space

FINITE = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3], [1, 2]], dtype=np.int8),
    spaces.MultiBinary([2, 1]),
    spaces.Box(-1, 1, (2,), np.int32),
    spaces.Box(0, 1, (2,), bool),
    spaces.Dict(row=spaces.Discrete(2), more=spaces.Tuple([spaces.Box(0, 2, (1,), np.uint8)])),
]


class Lever:
    """The last action pays 1."""

    def __init__(self, space):
        self.observation_space = self.action_space = space
        self.seen, self.positions = space.sample(), Space.of("space", space)

    def reset(self, seed=None):
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        assert getattr(action, "dtype", self.action_space.dtype) == self.action_space.dtype
        pays = self.positions.position(action) == self.positions.size - 1
        return self.seen, float(pays), False, False, {}


def run(env):
    return fp.RMax(gamma=0.9, m_known=2).run(env, seed=0, max_samples=500, reward_bounds=(0, 1))


@pytest.mark.parametrize("space", FINITE, ids=str)
def test_finite_spaces(space):
    numbered = Space.of("space", space)
    everything = range(numbered.size)
    assert [numbered.position(numbered.element(each)) for each in everything] == list(everything)
    assert run(Lever(space)).average_reward > 0.9


@pytest.mark.parametrize(
    ("method", "old"),
    [("step", lambda action: (0, 0.0, False, {})), ("reset", lambda seed: 0), ("reset", lambda: 0)],
)
def test_the_old_gym_interface_is_named(method, old):
    setattr(env := Lever(spaces.Discrete(2)), method, old)
    with pytest.raises(fp.FastpacError, match=f"{method}.*old Gym"):
        run(env)


def test_an_image_is_too_large_a_space():
    with pytest.raises(ValueError, match=r"over 2\^62 elements"):
        Space.of("observation_space", spaces.Box(0, 255, (84, 84, 3), np.uint8))


class Contrary(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 1 - reward, *rest


def lake(kind=FrozenLakeEnv):
    return kind(desc=["SFG"], is_slippery=False)


@pytest.mark.parametrize(
    "env",
    [gymnasium.wrappers.TransformReward(lake(), lambda reward: 1 - reward), lake(Contrary)],
    ids=["TransformReward", "Contrary"],
)
def test_a_table_that_is_overridden_judges_nothing(env):
    with pytest.warns(fp.InputWarning, match=type(env).__name__):
        fp.MDP.from_gymnasium(env)
    learner = fp.RMax(gamma=0.8, m_known=2)
    study = fp.replicate(learner, env, 2, max_samples=200, reward_bounds=(0, 1))
    assert study.failure_rate is None
    with pytest.warns(fp.InputWarning, match="pass reward_bounds"):
        learner.run(env, max_samples=10)
    with pytest.raises(ValueError, match="use an online learner"):
        fp.sweep(fp.PhasedQ(gamma=0.8), [env])


def test_options_count_too_but_mere_observers_do_not():
    learner, job = fp.RMax(gamma=0.8, m_known=1), {"max_samples": 50, "reward_bounds": (-10, 20)}
    fickle = gymnasium.make("Taxi-v4", fickle_passenger=True)
    watched = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Taxi-v4"))
    assert fp.replicate(learner, fickle, 1, **job).failure_rate is None
    assert fp.replicate(learner, watched, 1, **job).failure_rate is not None
