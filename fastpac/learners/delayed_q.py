"""Delayed Q-learning."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks, registry
from fastpac.learners.greedy import GreedyRun
from fastpac.learners.learner import epsilon_of
from fastpac.learners.model_free import new_table
from fastpac.learners.online import OnlineLearner
from fastpac.learners.trajectory import OnlineRun
from fastpac_kernels.learners import delayed_q


@registry.register(registry.LEARNER, "delayed-q")
@dataclass(frozen=True, kw_only=True)
class DelayedQ(OnlineLearner):
    """Delayed Q-learning (Strehl et al. 2006), the first model-free learner with a PAC bound.

    Every value starts at the most possible. It is lowered to the mean of a `batch` of backups plus
    `margin`, if that takes `margin` or more off it. By default the margin is the paper's,
    epsilon (1 - gamma) / 9. The paper's batch is vast, so this runs for `max_samples` steps, and is
    certified only if its certificate then proves `epsilon` at the start.

    Examples
    --------
    >>> fp.DelayedQ(gamma=0.9).run(fp.models.forest(), seed=0, max_samples=50_000).policy
    array([0, 0, 0])
    """

    batch: int = 100
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.store(self, batch=checks.whole("batch", self.batch, most=2**53))
        if self.margin is not None:
            checks.store(self, margin=checks.positive("margin", self.margin))

    def _kind_of_run(self) -> type[OnlineRun]:
        return _Run


class _Run(GreedyRun):
    kernels = delayed_q
    learner: DelayedQ

    def set_up(self) -> None:
        learner, layout, gamma = self.learner, self.layout, self.learner.gamma
        margin = learner.margin or epsilon_of(learner, layout) * (1 - gamma) / 9
        self.params = delayed_q.Params(gamma, learner.batch, margin)
        self.state = delayed_q.State(
            table=new_table(layout, layout.value_range(gamma)[1]),
            sums=np.zeros(layout.n_pairs),
            counts=np.zeros(layout.n_pairs, np.int64),
            attempted_at=np.zeros(layout.n_pairs, np.int64),
            resting=np.zeros(layout.n_pairs, bool),
            changed_at=np.zeros(1, np.int64),
        )

    def held(self) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        return self.state.table.choice, self.state.table.values
