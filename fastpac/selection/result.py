"""What a selection returns, or raises."""

from dataclasses import dataclass

from fastpac.bandits.result import BanditResult
from fastpac.core import checks
from fastpac.core.errors import FastpacError
from fastpac.core.names import counted
from fastpac.core.records import explain


@dataclass(frozen=True, kw_only=True, eq=False)
class Selection(BanditResult):
    """A `BanditResult` whose `epsilon` is the one proved, also when the run was cut short.

    `evaluations` counts the scores that this call paid for, `failures` the attempts that failed.
    `rule` names the algorithm that ran.
    """

    evaluations: int
    failures: int
    rule: str = ""

    def _verdict(self) -> str:
        where = "on these items" if self.scope == "items" else "in the population"
        found = f"{self.best!r}, mean {self.value:.4g}, after {self.samples:,} scores"
        if self.failures:
            found += f" and {counted(self.failures, 'failed attempt')}"
        claim = (
            f"within {self.epsilon:.4g} of the best {where}"
            if self.epsilon
            else f"the best {where}"
        )
        claim += f", with error probability at most {self.delta:g}"
        if self.certified:
            return f"{found}; certified {claim}"
        found += f"; not certified: {explain(self.stop_reason)}"
        if self.stop_reason in ("all_failed", "unproved"):
            return found
        return f"{found}. So far it is {claim}; not ruled out: {checks.brief(self.rivals)}"


class EvaluationError(FastpacError):
    """An evaluation kept failing. `result` is the standing, and a journal has lost nothing."""

    result: Selection
