"""What the discounted and the undiscounted E3 share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.learners import e3_constants as constants
from fastpac.learners.layout import Layout
from fastpac.learners.online import OnlineLearner
from fastpac.learners.plans import new_estimates
from fastpac.learners.task import Task
from fastpac.learners.trajectory import NO_LIMIT
from fastpac_kernels.core.records import new_records
from fastpac_kernels.learners.known_states import Attempt, Knowledge, Rule
from fastpac_kernels.learners.plans import Plan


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

    def _checked(self, task: Task) -> Task:
        layout = super()._checked(task).layout
        if isinstance(self.optimal_return, tuple) and len(self.optimal_return) != layout.n_states:
            raise InputError(
                f"optimal_return has {len(self.optimal_return):,} values, not one for each state"
            )
        if self.reward_variance is None:
            return task
        return replace(task, layout=replace(layout, unbounded_payoffs=True))


def tries_to_know(
    learner: E3Options,
    layout: Layout,
    distance: float,
    delta: float,
    *,
    episodic: bool,
    least_delta: float,
) -> int:
    """The `m_known` that puts every estimate within `distance`, as a share of its range."""
    low, high = layout.reward_range
    variance = learner.reward_variance
    return constants.known_count(
        layout.n_states + episodic,
        layout.n_pairs + episodic,
        distance,
        delta,
        None if variance is None else variance / (high - low) ** 2,
        constants.group_count(layout.n_pairs + 1, least_delta),
    )


def new_rule(
    learner: E3Options,
    layout: Layout,
    *,
    m_known: int,
    horizon: int,
    threshold: float,
    slack: float,
    least_delta: float,
) -> Rule:
    """Exploiting is good enough within `slack` of the `optimal_return`, if one was given."""
    n_groups, targets = 0, np.empty(0)
    if learner.reward_variance is not None:
        groups = constants.group_count(layout.n_pairs + 1, least_delta)
        n_groups = min(groups, learner.m_known or NO_LIMIT)
    if learner.optimal_return is not None:
        targets = np.full(layout.n_states, learner.optimal_return) - slack
    exponent = learner.alpha_exponent or 0.0
    return Rule(float(min(m_known, NO_LIMIT)), n_groups, horizon, threshold, exponent, targets)


def new_knowledge(layout: Layout, rule: Rule, explore: Plan, exploit: Plan) -> Knowledge:
    groups = np.zeros((layout.n_pairs + 2) * rule.n_groups)
    return Knowledge(new_records(Attempt), new_estimates(layout), groups, explore, exploit)
