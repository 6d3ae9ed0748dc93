"""Races whose pulls fastpac makes itself."""

from typing import Any

from fastpac.bandits.algorithm_race import AlgorithmRace
from fastpac.bandits.race import Pull, Race


class ScoredRace(Race):
    """It also knows of batches, of failures and of Ctrl-C."""

    rule: str

    @property
    def interrupted(self) -> bool:
        return self._interrupted

    def interrupt(self) -> None:
        self._interrupted = True

    def ask_batch(self, size: int) -> list[Pull]:
        """So many pulls of one candidate, unless its items or the budget run out first."""
        return self._ask(size, of_one_arm=True)

    def arguments_for(self, pull: Pull) -> tuple[Any, ...]:
        return (pull.candidate,) if self._entry.items is None else (pull.candidate, pull.item)

    def describe(self, pull: Pull) -> str:
        return self._describe(pull)

    def tell_failure(self, pull: Pull, score: float) -> None:
        self._tell(pull, score, failed=True)

    def check_failure_score(self, score: float | None) -> None:
        if self._source is not None:
            self._source.check_failure_score(score)


class ScoredAlgorithmRace(ScoredRace, AlgorithmRace):
    pass
