"""E3 for discounted returns."""

import math
from dataclasses import dataclass, replace
from typing import Any

from fastpac.core import checks
from fastpac.core.counts import NO_BOUND, SampleBound
from fastpac.core.errors import InputError
from fastpac.learning.layout import Layout
from fastpac.learning.setting import Setting
from fastpac.mdps.mdp import MDP
from fastpac.online import constants
from fastpac.online.brain import NO_LIMIT, Brain, new_plan, verdict
from fastpac.online.e3_options import E3Options
from fastpac.planning.policies import pairs_of
from fastpac.planning.solution import Solution
from fastpac.planning.solve import evaluate, solve_quietly
from fastpac_kernels.online import e3 as kernels

MOST_COMPILED_STEPS, MOST_PYTHON_STEPS = 10**12, 10**8

# The share of epsilon left to the solver of the final policy.
_SOLVER_SHARE = 1e-4


@dataclass(frozen=True, kw_only=True)
class E3(E3Options):
    """Kearns and Singh's Explicit Explore or Exploit, for discounted returns (Theorem 3).

    It wanders in unknown states. In known ones it explores while escaping them is worth more than
    `epsilon` / 2, and otherwise halts. With probability at least 1 - `delta` its policy is then
    within `epsilon` of optimal from `result.state`; in episodes, on average over starts.

    Parameters
    ----------
    m_known
        The tries of each action that make a state known. By default the proved number, which is
        vast. Below that, a run is certified only if its certificate proves `epsilon` at the start.
    optimal_return
        The optimal value of each state or, in episodes, its mean over starts. E3 then halts as
        soon as it can come near that (section 5.5).
    alpha_exponent
        Explore only with chance t^-`alpha_exponent` at step t, and otherwise exploit for a while
        (section 6). 0.5 keeps the time polynomial; the paper's 1 does not. It needs `max_samples`.
    reward_variance
        For unbounded payoffs, a bound on their variance. For an environment or in `start`,
        `reward_bounds` then bounds their means.

    Examples
    --------
    >>> result = fp.E3(gamma=0.95, m_known=50).run(fp.models.river_swim(), seed=0)
    >>> result.policy, result.wandering
    (array([1, 1, 1, 1, 1, 1]), 600)
    """

    def _proved_m(self, layout: Layout, *, episodic: bool) -> int:
        # Every policy's value is off by at most distance / (1 - gamma) of the range, plus one more
        # distance for the starts; that must stay within a quarter of epsilon.
        distance = self._share(layout) / 4 / (1 / (1 - self.gamma) + episodic)
        return self._known_count(
            layout, distance, self.delta, episodic=episodic, least_delta=self.delta
        )

    def _sample_bound(self, setting: Setting) -> SampleBound:
        if self.m_known is not None or self.alpha_exponent is not None:
            return NO_BOUND
        layout, episodic = setting.layout, setting.may_end
        tries = (layout.n_pairs + episodic) * self._proved_m(layout, episodic=episodic)
        horizon = constants.DiscountedPlanning(self.gamma, self._share(layout)).horizon
        return SampleBound(
            samples=constants.idle_steps(tries, horizon, self._share(layout), self.delta),
            kind="probably at most",
        )

    def _budget(self, setting: Setting, budget: int | None) -> int | None:
        if self.alpha_exponent is not None:
            return super()._budget(setting, budget)
        tries = self.m_known or self._proved_m(setting.layout, episodic=bool(setting.episodic))
        most = MOST_COMPILED_STEPS if setting.compiled else MOST_PYTHON_STEPS
        if budget is None and tries * setting.layout.n_pairs > most:
            raise InputError(
                f"a state would be known only after {checks.big(tries)} tries of each action; "
                "pass a practical m_known such as 100, a larger epsilon, or max_samples"
            )
        return budget

    def _brain(self, setting: Setting, budget: int | None) -> Brain:
        return _E3Brain(self, setting, budget)


class _E3Brain(Brain):
    decide = staticmethod(kernels.decide_discounted)

    def __init__(self, learner: E3, setting: Setting, budget: int | None) -> None:
        layout, gamma = setting.layout, learner.gamma
        proved_m = learner._proved_m(layout, episodic=setting.may_end)
        self._learner, self._m_known = learner, learner.m_known or proved_m
        self._proved = self._m_known >= proved_m
        self._planned_for_episodes = setting.may_end
        share, (lowest, highest) = learner._share(layout), layout.value_range(gamma)
        width, planning = highest - lowest, constants.DiscountedPlanning(gamma, share)
        self._epsilon, tolerance = share * width, planning.absolute * width
        super().__init__(
            setting,
            budget,
            new_plan(layout, width, paid=False, absolute=tolerance, relative=planning.relative),
            new_plan(layout, lowest, paid=True, absolute=tolerance),
            gamma=gamma,
            m_known=min(self._m_known, NO_LIMIT),
            n_groups=learner._groups(layout, learner.delta),
            threshold=(0.5 - 2 * _SOLVER_SHARE) * self._epsilon,
            horizon=planning.horizon,
            alpha_exponent=learner.alpha_exponent or 0,
            # So many failures in a row have a chance of 10^-6 when no time limit is in the way.
            patience=min(math.ceil(8 * math.log(1e6) / share), 10**5),
        )
        slack = (0.75 - 2 * _SOLVER_SHARE) * self._epsilon
        self.agent = self.agent._replace(targets=learner._targets(layout, slack))
        if (target := learner._target_at(None)) is not None:
            self.status["root_target"] = target - slack
        elif learner.optimal_return is not None and setting.episodic:
            raise InputError("in episodes, optimal_return must be one number: the mean over starts")

    def _final_policy(self, induced: MDP) -> Solution:
        """The best policy on all the data, if the known states find it as good where it counts."""
        gamma, allowed = self._learner.gamma, _SOLVER_SHARE * self._epsilon / 2
        known = solve_quietly(induced, gamma, allowed)
        guessed = solve_quietly(self.learned_model(), gamma, allowed)
        losses = known.values - evaluate(induced, guessed.policy, gamma)
        loss = induced.start @ losses if self.status["episodic"] else losses[self.status["state"]]
        if loss > allowed or self.layout.unbounded_payoffs:
            return known
        return replace(guessed, converged=known.converged)

    def conclude(self, ending: str, with_certificate: bool) -> dict[str, Any]:
        learner, induced = self._learner, self.learned_model(induced=True)
        solution = self._final_policy(induced)
        fields: dict[str, Any] = {
            "policy": solution.policy,
            "values": solution.values,
            "m_known": self._m_known,
        }
        covered = self._planned_for_episodes or not self.status["episodic"]
        proved = self._proved and covered and ending == "halted" and solution.converged
        certificate = None
        if with_certificate or not proved:
            certificate = self.certify(
                learner.gamma, learner.delta, pairs_of(induced, solution.policy)
            )
        if proved:
            state = None if self.status["episodic"] else int(self.status["state"])
            fields |= {"stop_reason": "proved", "state": state, "target": learner._target_at(state)}
        elif self._proved and ending != "halted":
            # The proof has used up delta, so the certificate cannot be a second chance.
            fields["stop_reason"] = ending
        else:
            assert certificate is not None
            reason = verdict(ending, certificate, learner._epsilon(self.layout))
            fields["stop_reason"] = "unproved" if self._proved else reason
        return fields | {"certificate": certificate}
