"""Certificates: what the samples of any adaptive run prove about a policy and the optimum."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.records import Record


@dataclass(frozen=True, kw_only=True, eq=False)
class Certificate(Record):
    """With probability at least 1 - `delta`, at every state: lower <= V^policy <= V* <= upper.

    It rests on the samples and the result's assumptions alone, however the samples were chosen and
    whenever the run stopped. With a horizon, each array has a row for each step.

    Attributes
    ----------
    loss
        The most that the policy can lose from each state: V* - V^policy <= loss.
    epsilon
        `upper - lower`, which is never less than `loss`, and often far more.
    at_start
        For a run with a start, the most that the policy loses from there, or on average over
        starts. With `guarantee="both"` it bounds `epsilon` there too.
    history
        From `CertifiedLearner`, a row for each round: the samples, and the bound proved.
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    epsilon: NDArray[np.float64]
    loss: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    delta: float
    at_start: float | None = None
    history: NDArray[np.float64] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not len(self.loss):
            checks.store(self, loss=self.epsilon)
        super().__post_init__()

    def __str__(self) -> str:
        if self.at_start is not None:
            return f"the samples prove a loss of at most {self.at_start:.4g} from the start"
        return f"the samples prove a loss of at most {self.loss.max():.4g} from every state"
