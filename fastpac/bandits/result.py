"""The result of one bandit run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastpac.core.arrays import Floats, Ints
from fastpac.core.records import Record, explain, plain


def on_these_items(noisy: bool | None) -> str:
    if noisy:
        return "in expected score on these items"
    return "on these items, taking each score as fixed"


@dataclass(frozen=True, kw_only=True, eq=False)
class BanditResult(Record):
    """The arm chosen and what is proved of it. It is true if it is certified.

    Attributes
    ----------
    arm, candidate (or best)
        The arm's number and its name.
    value
        Its estimated mean, in the scores' units; NaN if it was never pulled.
    samples, samples_per_arm
        The pulls used: an exact integer, and an array.
    certified
        Whether the arm is within `epsilon` of the best with probability at least 1 - `delta`.
    stop_reason
        "proved" if certified; else a cause such as "budget", "unproved", "running" or "items".
    proved_epsilon, rivals
        Without a certificate: the epsilon that does hold, and the candidates still open.
    scope
        What "best" refers to: the "population" of scores, or these very "items".
    noisy
        In a race, whether the means are expected scores; see `Answer`.
    means
        Of each arm's scores. Arms saw different numbers of them, so these prove nothing.
    seed
        Passing it again repeats the run.
    notices
        What the guarantee rests on in this run, beyond the usual; and what deserves a look.
    """

    arm: int
    candidate: Any
    value: float
    samples: int
    samples_per_arm: Ints = field(repr=False)
    certified: bool
    stop_reason: str
    epsilon: float
    delta: float
    seed: int
    proved_epsilon: float
    scope: str = "population"
    noisy: bool | None = field(default=None, repr=False, compare=False)
    means: Floats = field(repr=False)
    rival_arms: Ints = field(repr=False)
    candidates: Sequence[Any] = field(repr=False)
    notices: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.certified)

    @property
    def best(self) -> Any:
        return self.candidate

    @property
    def rivals(self) -> list[Any]:
        return [self.candidates[arm] for arm in self.rival_arms.tolist()]

    def to_dict(self) -> dict[str, object]:
        return super().to_dict() | {"best": plain(self.best), "rivals": plain(self.rivals)}

    def unproved(self, stop_reason: str, width: float) -> Self:
        """This result with its claims withdrawn. `width` is that of the scores' range."""
        return replace(
            self,
            certified=False,
            stop_reason=stop_reason,
            proved_epsilon=width,
            rival_arms=np.delete(np.arange(len(self.means)), self.arm),
        )

    def __str__(self) -> str:
        return ". Note: ".join([self._verdict(), *self.notices])

    def _verdict(self) -> str:
        name = "" if str(self.candidate) == str(self.arm) else f" ({self.candidate!r})"
        found = f"arm {self.arm}{name}, value {self.value:.4g}, after {self.samples:,} pulls"
        if not self.certified:
            return f"{found}; not certified: {explain(self.stop_reason)}"
        claim = f"within {self.epsilon:g} of the best" if self.epsilon else "the best"
        claim += f" {on_these_items(self.noisy)}" if self.scope == "items" else ""
        return f"{found}; certified {claim}, with error probability at most {self.delta:g}"
