"""What the discounted and the undiscounted E3 share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.learning.layout import Layout
from fastpac.learning.setting import Setting
from fastpac.online import constants
from fastpac.online.brain import NO_LIMIT
from fastpac.online.learner import OnlineLearner


@dataclass(frozen=True, kw_only=True)
class E3Options(OnlineLearner):
    m_known: int | None = None
    optimal_return: Any = None
    alpha_exponent: float | None = None
    reward_variance: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.m_known is not None:
            checks.store(self, m_known=checks.whole("m_known", self.m_known, most=2**53))
        if self.optimal_return is not None:
            given = checks.floats("optimal_return", self.optimal_return)
            values = checks.vector("optimal_return", np.atleast_1d(given)).tolist()
            checks.store(self, optimal_return=tuple(values) if given.ndim else values[0])
        if self.alpha_exponent is not None:
            checks.store(
                self, alpha_exponent=checks.positive("alpha_exponent", self.alpha_exponent)
            )
        if self.reward_variance is not None:
            variance = checks.positive("reward_variance", self.reward_variance, or_zero=True)
            checks.store(self, reward_variance=variance)

    def _adjust(self, setting: Setting) -> Setting:
        layout = replace(setting.layout, unbounded_payoffs=self.reward_variance is not None)
        return replace(setting, layout=layout)

    def _share(self, layout: Layout) -> float:
        """Epsilon as a share of the range of the return."""
        return min(1.0, self._epsilon(layout) / self._value_width(layout))

    def _groups(self, layout: Layout, delta: float) -> int:
        if self.reward_variance is None:
            return 0
        return min(constants.group_count(layout.n_pairs + 1, delta), self.m_known or NO_LIMIT)

    def _known_count(
        self, layout: Layout, distance: float, delta: float, *, episodic: bool, least_delta: float
    ) -> int:
        low, high = layout.reward_range
        variance = (
            None if self.reward_variance is None else self.reward_variance / (high - low) ** 2
        )
        groups = constants.group_count(layout.n_pairs + 1, least_delta)
        return constants.known_count(
            layout.n_states + episodic, layout.n_pairs + episodic, distance, delta, variance, groups
        )

    def _targets(self, layout: Layout, slack: float) -> NDArray[np.float64]:
        """For each state, the value at which exploiting is good enough; empty if none is given."""
        if self.optimal_return is None:
            return np.empty(0)
        if isinstance(self.optimal_return, tuple) and len(self.optimal_return) != layout.n_states:
            raise InputError(
                f"optimal_return has {len(self.optimal_return):,} values, not one for each state"
            )
        return np.full(layout.n_states, self.optimal_return) - slack

    def _target_at(self, state: int | None) -> float | None:
        if isinstance(self.optimal_return, tuple):
            return None if state is None else self.optimal_return[state]
        return self.optimal_return
