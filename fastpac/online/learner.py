"""The base of the learners that follow one trajectory."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastpac.core import checks, seeds
from fastpac.core.errors import InputError
from fastpac.core.progress import Progress
from fastpac.learning.learner import Job, Learner
from fastpac.learning.oracle import outcomes_of
from fastpac.learning.result import LearningResult
from fastpac.learning.setting import Setting, is_environment
from fastpac.learning.spaces import Space
from fastpac.mdps.mdp import MDP
from fastpac.online.agent import Agent
from fastpac.online.brain import Brain
from fastpac_kernels.core.categorical import build_categories
from fastpac_kernels.learning.worlds import Outcomes
from fastpac_kernels.online import driver


@dataclass(frozen=True, kw_only=True)
class OnlineLearner(Learner):
    def start(
        self,
        n_states: Any,
        n_actions: Any = None,
        reward_bounds: tuple[float, float] | None = None,
        *,
        available: ArrayLike | None = None,
        episodic: bool | None = None,
        seed: seeds.Seed = None,
        max_samples: int | None = None,
    ) -> Agent:
        """An `Agent` for you to step.

        Give the states and actions as counts or Gymnasium spaces, or an MDP or environment alone.
        By default the task counts as `episodic` from the moment that an episode ends.
        """
        episodic = None if episodic is None else checks.flag("episodic", episodic)
        if n_actions is None and (isinstance(n_states, MDP) or is_environment(n_states)):
            if available is not None:
                raise InputError("available goes with counts or spaces, not with a whole problem")
            setting = Setting.of(n_states, reward_bounds)
            time_limit = getattr(getattr(n_states, "spec", None), "max_episode_steps", None)
            if episodic is None and setting.episodic and (setting.compiled or time_limit):
                episodic = True
            setting = replace(setting, can_reset=False, compiled=False, episodic=episodic)
        else:
            spaces = Space.of("n_states", n_states), Space.of("n_actions", n_actions)
            setting = Setting.declared(
                *spaces, reward_bounds, available, episodic=episodic, can_reset=False
            )
        setting = self._adjust(setting)
        return Agent(
            self, setting, self._brain(setting, checks.budget(max_samples)), seeds.resolve(seed), 0
        )

    @abstractmethod
    def _brain(self, setting: Setting, budget: int | None) -> Brain: ...

    def _adjust(self, setting: Setting) -> Setting:
        return setting

    def _budget(self, setting: Setting, budget: int | None) -> int | None:
        """The budget of a `run`, which must be sure to end."""
        if budget is None:
            raise InputError(f"{type(self).__name__} runs until it is stopped; pass max_samples")
        return budget

    def _job(self, problem: Any, budget: int | None, reward_bounds: Any = None) -> Job:
        setting = self._adjust(Setting.of(problem, reward_bounds))
        budget = self._budget(setting, budget)
        decide = self._brain(setting, budget).decide  # building it checks the settings too
        worlds = (outcomes_of(problem), _starts_of(problem)) if setting.compiled else None
        (driver.mdp_runner if worlds else driver.stepper)(decide)  # compiles, open to Ctrl-C

        def make(seed: int, run: int, bar: Progress, with_certificate: bool) -> LearningResult:
            agent = Agent(self, setting, self._brain(setting, budget), seed, run)
            if worlds:
                agent._run_on_mdp(*worlds, bar)
            else:
                agent._run_on_environment(problem, bar)
            return agent._conclude(with_certificate=with_certificate)

        return Job(make, budget, holds_the_gil=not worlds, shares_state=not worlds)


def _starts_of(mdp: MDP) -> Outcomes:
    states = np.flatnonzero(mdp.start)
    table = build_categories(np.array([0, len(states)], np.int64), mdp.start[states])
    successors = np.where(mdp._dynamics.acting[states], states, mdp.n_states).astype(np.uint32)
    return Outcomes(table, successors, np.empty(0))
