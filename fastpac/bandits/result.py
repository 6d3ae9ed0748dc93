"""The result of one bandit run."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core.records import Record, explain


@dataclass(frozen=True, kw_only=True, eq=False)
class BanditResult(Record):
    """The arm chosen and what is proved of it.

    Attributes
    ----------
    arm, candidate
        The arm's number and its name.
    value
        Its estimated mean, in the scores' units; NaN if it was never pulled.
    samples, samples_per_arm
        The pulls used: an exact integer, and an array.
    certified
        Whether the arm is within `epsilon` of the best with probability at least 1 - `delta`.
    stop_reason
        "proved" if certified; else "budget", "unproved" or "running".
    seed
        Passing it again repeats the run.
    """

    arm: int
    candidate: Any
    value: float
    samples: int
    samples_per_arm: NDArray[np.int64] = field(repr=False)
    certified: bool
    stop_reason: str
    epsilon: float
    delta: float
    seed: int

    def __str__(self) -> str:
        name = "" if str(self.candidate) == str(self.arm) else f" ({self.candidate!r})"
        found = f"arm {self.arm}{name}, value {self.value:.4g}, after {self.samples:,} pulls"
        if not self.certified:
            return f"{found}; not certified: {explain(self.stop_reason)}"
        claim = f"within {self.epsilon:g} of the best" if self.epsilon else "the best"
        return f"{found}; certified {claim}, with error probability at most {self.delta:g}"
