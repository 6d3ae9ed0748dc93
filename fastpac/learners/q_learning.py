"""Q-learning."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks, registry
from fastpac.core.errors import InputError
from fastpac.learners.greedy import GreedyRun
from fastpac.learners.model_free import new_table
from fastpac.learners.online import OnlineLearner
from fastpac.learners.trajectory import OnlineRun
from fastpac.mdps.transitions import MAX_REWARD
from fastpac_kernels.learners import q_learning


@registry.register(registry.LEARNER, "q-learning")
@dataclass(frozen=True, kw_only=True)
class QLearning(OnlineLearner):
    """Watkins's Q-learning, which takes a random action with chance `exploration`.

    It runs for `max_samples` steps, and is certified only if its certificate then proves `epsilon`
    at the start.

    Parameters
    ----------
    learning_rate, rate_exponent
        A pair's n-th update has the rate `learning_rate` / n^`rate_exponent`. With an exponent
        above 1/2 the values converge (Even-Dar and Mansour 2003); with 0 the rate is constant.
    initial_value
        Of every pair. By default the most possible, which makes it explore.

    Examples
    --------
    >>> fp.QLearning(gamma=0.9).run(fp.models.forest(), seed=0, max_samples=20_000).policy
    array([0, 0, 0])
    """

    exploration: float = 0.1
    learning_rate: float = 1.0
    rate_exponent: float = 0.6
    initial_value: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("exploration", "learning_rate", "rate_exponent"):
            value = checks.positive(name, getattr(self, name), or_zero=name != "learning_rate")
            if value > 1:
                raise InputError(f"{name} must be at most 1, not {value:g}")
            checks.store(self, **{name: value})
        if self.initial_value is not None:
            checks.store(self, initial_value=checks.number("initial_value", self.initial_value))
            if abs(self.initial_value) > MAX_REWARD:
                raise InputError(f"initial_value must be of size at most {MAX_REWARD:g}")

    def _kind_of_run(self) -> type[OnlineRun]:
        return _Run


class _Run(GreedyRun):
    kernels = q_learning
    learner: QLearning

    def set_up(self) -> None:
        learner, initial = self.learner, self.learner.initial_value
        self.params = q_learning.Params(
            learner.gamma, learner.exploration, learner.learning_rate, learner.rate_exponent
        )
        highest = self.layout.value_range(learner.gamma)[1]
        self.state = new_table(self.layout, highest if initial is None else initial)

    def held(self) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        return self.state.choice, self.state.values
