"""The result of one learning run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.records import Record, explain
from fastpac.learners.certificate import Certificate
from fastpac.planning.solution import preview


@dataclass(frozen=True, kw_only=True, eq=False)
class LearningResult(Record):
    """A learned policy and what is proved of it.

    Attributes
    ----------
    policy, values
        An action (-1 in terminal states) and an estimated value for each state.
    samples
        An exact integer.
    certified
        Whether the `guarantee` holds with probability at least 1 - `delta`.
    guarantee
        "policy": the policy loses at most `epsilon`. "values": the values are within `epsilon` of
        the optimal ones, and nothing is claimed of the policy.
    stop_reason
        "proved" if certified; else "budget", "unproved" or "precision". Along a trajectory, also
        "running", "loose", "time_limit" or "dead_end". `print(result)` explains it.
    certificate
        What the samples alone prove of this policy, with a `delta` of its own.
    """

    policy: NDArray[np.int64]
    values: NDArray[np.float64]
    samples: int
    certified: bool
    guarantee: str = "policy"
    stop_reason: str
    certificate: Certificate | None
    state: int | None = None
    gamma: float
    epsilon: float
    delta: float
    seed: int

    def _claim(self) -> str:
        subject = "the values are" if self.guarantee == "values" else "the policy is"
        return f"{subject} within {self.epsilon:g} of optimal at every state"

    def _verdict(self) -> str:
        if not self.certified:
            return f"not certified: {explain(self.stop_reason)}"
        return f"certified: {self._claim()}, with error probability at most {self.delta:g}"

    def __str__(self) -> str:
        return (
            f"{checks.big(self.samples)} samples; {self._verdict()}\n"
            f"policy {preview(self.policy)}\nvalues {preview(self.values)}"
        )


def verdict_of(result: LearningResult) -> str:
    """One sentence that says what is proved, or why nothing is."""
    return result._verdict()
