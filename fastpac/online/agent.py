"""A learner in mid-run, and the three ways to drive it."""

import copy
from typing import Any

import numpy as np

from fastpac.core import checks, seeds, workers
from fastpac.core.errors import InputError
from fastpac.core.progress import Progress
from fastpac.learning.learner import Learner
from fastpac.learning.setting import Setting
from fastpac.learning.simulator import bad_reward, is_reward
from fastpac.mdps import gym
from fastpac.online.brain import Brain
from fastpac.online.result import Curve, OnlineResult
from fastpac_kernels.core.arrays import private_zeros
from fastpac_kernels.core.handles import new_handle
from fastpac_kernels.learning.tally import with_room
from fastpac_kernels.learning.worlds import Outcomes, bank
from fastpac_kernels.online import agent as agents
from fastpac_kernels.online import driver

_ENDINGS = {
    agents.HALT: "halted",
    agents.SPENT: "budget",
    agents.BLOCKED: "time_limit",
    agents.STUCK: "dead_end",
}
_STEPS_PER_REPORT = 64


class Agent:
    """A learner that you step yourself: `act`, then `observe`, until it is `done`.

    After an episode ends, call `act` with the first state of the next. An agent pickles at any
    point, and its copy goes on identically.

    Examples
    --------
    >>> agent = fp.E3(gamma=0.9, m_known=5).start(2, 2, reward_bounds=(0, 1), seed=0)
    >>> state = 0
    >>> while not agent.done:
    ...     action = agent.act(state)
    ...     agent.observe(reward=state, next_state=action)
    ...     state = action
    >>> agent.result.policy
    array([1, 1])
    """

    def __init__(
        self, learner: Learner, setting: Setting, brain: Brain, seed: int, run: int
    ) -> None:
        self._learner, self._setting, self._brain = learner, setting, brain
        self._seed, self._run = seed, run
        brain.agent.stream[:] = seeds.stream(seed, 2 * run)
        self._ending = "running"
        self._final: OnlineResult | None = None
        self._acted = False
        self._expected: int | None = None
        """The state that `act` must be given, unless an episode is starting."""
        self._handle: Any = None
        self._act: Any = None
        self._absorb: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_handle": None, "_act": None, "_absorb": None}

    def __copy__(self) -> "Agent":
        return copy.deepcopy(self)

    @property
    def done(self) -> bool:
        return self._ending != "running"

    @property
    def result(self) -> OnlineResult:
        """Readable at any time."""
        result = self._final or self._conclude(with_certificate=True)
        self._final = result if self.done else None
        return result

    def act(self, state: Any) -> Any:
        """The action to take. Once the agent is done, that is its policy's."""
        position = self._setting.states.position(state)
        if position in self._setting.layout.terminal_states:
            raise InputError(f"state {checks.brief(state)} has no actions, so it ends the episode")
        if not self.done:
            if self._acted:
                raise InputError("act was called twice; observe the first action's outcome")
            if self._expected not in (None, position):
                raise InputError(
                    f"act got state {checks.brief(state)}, which is not the last next_state; if "
                    "you have reset the environment, observe that step with truncated=True"
                )
            action = self._decide(position)
            self._acted = not self.done
        return self._setting.actions.element(
            int(self.result.policy[position]) if self.done else action
        )

    def observe(
        self, reward: float, next_state: Any, terminated: bool = False, truncated: bool = False
    ) -> None:
        """The outcome of the last action. At a time limit, give the true next state."""
        if self.done:
            return
        if not self._acted:
            raise InputError("observe needs an action to report on; call act first")
        successor = self._take_in(reward, next_state, terminated, truncated)
        self._acted = False
        self._expected = (
            None if truncated or successor == self._setting.layout.n_states else successor
        )
        if self._brain.status["steps"] >= self._brain.status["budget"]:
            self._ending = "budget"

    def _decide(self, position: int) -> int:
        """An action; or a negative number if the episode should end or the run has."""
        while True:
            if self._handle is None:
                self._hold()
            action = self._act(self._handle, position)
            if action >= 0 or action == agents.RESET or not self._serve(action):
                return action

    def _take_in(self, reward: Any, next_state: Any, terminated: bool, truncated: bool) -> int:
        layout = self._setting.layout
        if not is_reward(reward, layout):
            raise bad_reward(reward, layout, self._brain.status["pair"])
        successor = layout.n_states if terminated else self._setting.states.position(next_state)
        if successor in layout.terminal_states:
            successor = layout.n_states
        if (truncated or successor == layout.n_states) and self._learner.gamma == 1:
            raise InputError(
                "the average reward is for tasks without an end, but an episode has ended; use E3, "
                "or make the environment with max_episode_steps=-1"
            )
        if self._handle is None:
            self._hold()
        self._absorb(self._handle, float(reward), successor, bool(truncated))
        return successor

    def _hold(self) -> None:
        self._handle = new_handle()
        self._act, self._absorb = driver.stepper(self._brain.decide)
        driver.hold(self._handle, self._brain.agent)

    def _serve(self, request: int) -> bool:
        """Do what a kernel has stopped for. False if the run has ended."""
        workers.checkpoint()
        brain, self._handle = self._brain, None
        agent = brain.agent
        brain.agent = agent._replace(model=with_room(agent.model), others=with_room(agent.others))
        if request == agents.NEXT_ROUND and not brain.next_round():
            request = agents.HALT
        self._ending = _ENDINGS.get(request, "running")
        return not self.done

    def _run_on_mdp(self, world: Outcomes, starts: Outcomes, bar: Progress) -> None:
        brain, pacer = self._brain, workers.Pacer(2**14)
        stream = seeds.stream(self._seed, 2 * self._run + 1)
        hits, run = private_zeros(len(world.rewards), np.float64), driver.mdp_runner(brain.decide)
        while not self.done:
            pacer.call(run, brain.agent, world, starts, hits, stream)
            self._serve(int(brain.status["pair"]))
            bar.reach(int(brain.status["steps"]))
        scale = brain.status["reward_low"], brain.status["reward_width"]
        brain.agent = brain.agent._replace(others=bank(brain.agent.others, world, hits, *scale))

    def _run_on_environment(self, env: Any, bar: Progress) -> None:
        position, element = self._setting.states.position, self._setting.actions.element
        ended = self._setting.layout.n_states
        seed = int(seeds.generator(self._seed, self._run, seeds.SIMULATOR).integers(2**31))
        state = position(gym.reset(env, seed=seed))
        while True:
            for _ in range(_STEPS_PER_REPORT):
                action, truncated = self._decide(state), True
                if action >= 0:
                    outcome = env.step(element(action))
                    try:
                        observation, reward, terminated, truncated, _ = outcome
                    except (TypeError, ValueError):
                        raise gym.bad_step(outcome) from None
                    state = self._take_in(reward, observation, terminated, truncated)
                elif self.done:
                    return
                if truncated or state == ended:
                    state = position(gym.reset(env))
            workers.checkpoint()
            bar.reach(int(self._brain.status["steps"]))

    def _conclude(self, *, with_certificate: bool) -> OnlineResult:
        brain, agent, status = self._brain, self._brain.agent, self._brain.status
        steps, total = int(status["steps"]), float(status["total_reward"])
        rows = agent.curve.reshape(-1, agents.CURVE_COLUMNS)[: status["marks"]]
        rows = np.vstack([rows[rows[:, 0] < steps], [steps, total, *agent.phase_steps]]).T
        phases = ("wandering", "exploring", "exploiting")
        counts = dict(zip(("steps", *phases), rows[[0, 2, 3, 4]].astype(np.int64), strict=True))
        fields: dict[str, Any] = {"state": brain.start} | brain.conclude(
            self._ending, with_certificate
        )
        return OnlineResult(
            **self._learner._result(brain.layout, self._seed, **fields),
            **dict(zip(phases, agent.phase_steps.tolist(), strict=True)),
            samples=steps,
            total_reward=total,
            episodes=int(status["episodes"]),
            known_at=agent.known_at.copy(),
            curve=Curve(total_reward=rows[1].copy(), **counts),
            model=brain.learned_model(),
        )

    def __repr__(self) -> str:
        return f"<Agent: {self._learner}, {self._brain.status['steps']:,} steps, {self._ending}>"
