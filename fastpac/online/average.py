"""E3 for the undiscounted average return."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.counts import NO_BOUND, SampleBound, log_ratio
from fastpac.core.errors import InputError
from fastpac.learning.certificate import certify_gain
from fastpac.learning.layout import Layout
from fastpac.learning.setting import Setting
from fastpac.online import constants
from fastpac.online.brain import NO_LIMIT, Brain, new_plan, verdict
from fastpac.online.e3_options import E3Options
from fastpac.planning.policies import pairs_of
from fastpac.planning.solve import solve_average
from fastpac_kernels.learning.tally import NONE
from fastpac_kernels.online import e3 as kernels

MAX_PLAN_CELLS = 10**8

_MOST_STAGES = 32


@dataclass(frozen=True, kw_only=True)
class AverageE3(E3Options):
    """Kearns and Singh's E3 for the undiscounted return (Theorem 3 and sections 6 and 7).

    It runs for `max_samples` steps, in blocks of `mixing_time` that explore or exploit. If the run
    is certified, then with probability at least 1 - `delta` its `average_reward` is at least
    opt - xi - `epsilon`, for every xi: opt is the best gain, from its worst start, of any policy
    whose xi-return mixing time is at most `mixing_time`. That holds on multichain models too.

    Parameters
    ----------
    mixing_time
        By default it is unknown: stages try 1, 2, 4, ... on one shared model, and the result names
        the largest for which the guarantee holds.
    until
        "budget"; or "state" for section 7's other form, which halts in a state with a `step_policy`
        whose `mixing_time`-step average from there is within `epsilon` of the best.
    m_known, optimal_return, alpha_exponent, reward_variance
        As for `E3`; `optimal_return` is opt - xi. With a practical `m_known`, a run is certified
        only if its certificate proves that its policy's gain is within `epsilon` of the best.

    Examples
    --------
    >>> learner = fp.AverageE3(mixing_time=20, m_known=50)
    >>> result = learner.run(fp.models.forest(), seed=0, max_samples=100_000)
    >>> result.policy, round(result.average_reward, 1)
    (array([0, 0, 0]), 3.2)
    """

    gamma: float = field(default=1.0, init=False, repr=False)
    mixing_time: int | None = None
    until: str = "budget"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mixing_time is not None:
            checks.store(self, mixing_time=checks.whole("mixing_time", self.mixing_time))
        if (
            checks.one_of("until", self.until, ("budget", "state")) == "state"
            and not self.mixing_time
        ):
            raise InputError("until='state' needs a mixing_time")
        if isinstance(self.optimal_return, tuple):
            raise InputError("optimal_return must be one number, a reward per step")

    def _check_gamma(self) -> None:
        pass

    def _value_width(self, layout: Layout) -> float:
        return layout.reward_range[1] - layout.reward_range[0]

    def _adjust(self, setting: Setting) -> Setting:
        if (setting.episodic and setting.compiled) or not setting.layout.sizes.all():
            raise InputError(
                "the average reward is for tasks without an end; this one terminates, so use E3"
            )
        if (self.mixing_time or 1) * setting.layout.n_states > MAX_PLAN_CELLS:
            raise InputError(f"mixing_time times the states must be at most {MAX_PLAN_CELLS:,}")
        return replace(super()._adjust(setting), episodic=False)

    def _budget(self, setting: Setting, budget: int | None) -> int | None:
        may_run_on = (
            self.until == "budget" or self.alpha_exponent is not None or self.m_known is None
        )
        return super()._budget(setting, budget) if may_run_on else budget

    def _stage_delta(self, stage: int) -> float:
        return self.delta if self.mixing_time else 6 * self.delta / (math.pi * stage) ** 2

    def _proved_m(self, layout: Layout, horizon: int, stage: int = 1) -> int:
        # A T-step average is off by at most distance (T + 1) / 2, which must be within epsilon / 8.
        distance, least = self._share(layout) / (4 * (horizon + 1)), self._stage_delta(_MOST_STAGES)
        return self._known_count(
            layout, distance, self._stage_delta(stage), episodic=False, least_delta=least
        )

    def _waste(self, layout: Layout, stages: list[tuple[int, int]]) -> tuple[float, float]:
        """The guarantee holds at step n if n - credit + the first <= the second times n.

        A credited block is worth the best average less epsilon / 2. By Ville's inequality, at all
        times the blocks' rewards fall short of that by at most epsilon / 8 a step, plus a constant
        for each stage. Unbounded noise costs epsilon / 16 and a constant more (Hajek and Renyi).
        """
        share = self._share(layout)
        fixed = sum(
            horizon * log_ratio(3, self._stage_delta(stage)) / share for stage, horizon in stages
        )
        if self.reward_variance is None:
            return fixed, 3 / 8 * share
        variance = self.reward_variance / self._value_width(layout) ** 2
        return fixed + 48 * variance / (share * self.delta), 5 / 16 * share

    def _sample_bound(self, setting: Setting) -> SampleBound:
        if self.m_known is not None or self.alpha_exponent is not None or self.mixing_time is None:
            return NO_BOUND
        layout, horizon = setting.layout, self.mixing_time
        tries = layout.n_pairs * self._proved_m(layout, horizon)
        steps = constants.idle_steps(tries, horizon, self._share(layout), self.delta)
        if self.until == "budget":
            fixed, allowed = self._waste(layout, [(1, horizon)])
            steps = (steps + horizon + math.ceil(fixed)) * math.ceil(1 / allowed)
        return SampleBound(samples=steps, kind="probably at most")

    def _brain(self, setting: Setting, budget: int | None) -> Brain:
        return _AverageBrain(self, setting, budget)


class _AverageBrain(Brain):
    decide = staticmethod(kernels.decide_average)

    def __init__(self, learner: AverageE3, setting: Setting, budget: int | None) -> None:
        layout, self._learner = setting.layout, learner
        epsilon = learner._share(layout) * learner._value_width(layout)
        super().__init__(
            setting,
            budget,
            new_plan(layout, 0, paid=False),
            n_groups=learner._groups(layout, learner._stage_delta(_MOST_STAGES)),
            threshold=epsilon / 4,
            alpha_exponent=learner.alpha_exponent or 0,
            halts=learner.until == "state",
        )
        self.agent = self.agent._replace(targets=learner._targets(layout, 3 / 8 * epsilon))
        self._horizons: list[int] = []
        self._credits: list[int] = []
        """Of the stages that have ended."""
        self._m_known = 0
        self._open_stage(learner.mixing_time or 1)

    def _open_stage(self, horizon: int) -> None:
        learner, layout, status = self._learner, self.layout, self.status
        self._horizons.append(horizon)
        stage = len(self._horizons)
        proved_m = learner._proved_m(layout, horizon, stage)
        m_known = learner.m_known or proved_m
        self._proved = m_known >= proved_m and (
            learner.m_known is None or bool(learner.mixing_time)
        )
        if m_known > self._m_known:  # the samples stay, but every state needs more of them
            self.agent.modelled[:], self.agent.known_at[:] = False, NONE
        self._m_known, low = m_known, layout.reward_range[0]
        self.agent = self.agent._replace(
            explore=new_plan(layout, learner._value_width(layout), paid=False, steps=horizon),
            exploit=new_plan(layout, low, paid=True, steps=horizon),
        )
        status["m_known"], status["horizon"] = min(m_known, NO_LIMIT), horizon
        status["planned"] = status["left"] = status["credit"] = 0
        status["waste_fixed"], status["waste_allowed"] = learner._waste(layout, [(stage, horizon)])
        if learner.mixing_time or 2 * horizon * layout.n_states > MAX_PLAN_CELLS:
            status["waste_fixed"] = np.inf  # the last stage

    def next_round(self) -> bool:
        self._credits.append(int(self.status["credit"]))
        self._open_stage(2 * self._horizons[-1])
        return True

    def _horizon_earned(self) -> int | None:
        """The largest horizon for which the guarantee holds now. Later stages count for earlier."""
        steps, credits = int(self.status["steps"]), [*self._credits, int(self.status["credit"])]
        stages = list(enumerate(self._horizons, 1))
        for first in reversed(range(len(stages))):
            fixed, allowed = self._learner._waste(self.layout, stages[first:])
            if max(0, steps - sum(credits[first:])) + fixed <= allowed * steps:
                return self._horizons[first]
        return None

    def conclude(self, ending: str, with_certificate: bool) -> dict[str, Any]:
        learner, layout, model = self._learner, self.layout, self.learned_model()
        solution = solve_average(model, workers=1)
        certificate = certify_gain(
            layout, self.seen, learner.delta, pairs_of(model, solution.policy), solution.bias
        )
        fields = {
            "policy": solution.policy,
            "values": solution.gain,
            "certificate": certificate,
            "m_known": self._m_known,
            "mixing_time": self._horizons[-1],
            "state": None,
        }
        if ending == "halted":
            steps = layout.policy(self.agent.exploit.choice.reshape(-1, layout.n_states))
            fields |= {"step_policy": steps, "state": int(self.status["state"])}
        if not self._proved:
            return fields | {
                "guarantee": "gain",
                "stop_reason": verdict(ending, certificate, learner._epsilon(layout)),
            }
        fields["target"] = learner.optimal_return
        if learner.until == "state":
            return fields | {
                "guarantee": "steps",
                "stop_reason": "proved" if ending == "halted" else ending,
            }
        earned = self._horizon_earned()
        fields["mixing_time"] = earned or self._horizons[-1]
        return fields | {"guarantee": "return", "stop_reason": "proved" if earned else ending}
