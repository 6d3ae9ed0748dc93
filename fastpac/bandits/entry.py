"""Who is in a race, on which items, and how their scores are read."""

from dataclasses import dataclass
from typing import Any

from fastpac.bandits.scale import CALLED_ROUNDS, MAX_ARMS, Scale
from fastpac.core import checks
from fastpac.core.roster import Roster


@dataclass(frozen=True)
class Entry:
    candidates: Roster
    items: Roster | None
    population: bool
    bounds: tuple[float, float]
    minimize: bool

    @classmethod
    def of(
        cls, candidates: Any, items: Any, population: Any, bounds: Any, minimize: Any
    ) -> "Entry":
        return cls(
            Roster.of("candidates", candidates, MAX_ARMS),
            None if items is None else Roster.of("items", items, MAX_ARMS),
            checks.flag("population", population),
            checks.interval("bounds", bounds),
            checks.flag("minimize", minimize),
        )

    @property
    def is_test_set(self) -> bool:
        return self.items is not None and not self.population

    def scale(self, *, shares_items: bool) -> Scale:
        low, high = self.bounds
        return Scale(
            len(self.candidates),
            low,
            high - low,
            default_rounds=CALLED_ROUNDS,
            flipped=self.minimize,
            n_items=len(self.items) if self.items is not None and shares_items else None,
            population=self.population,
        )

    def unit(self, score: float) -> float:
        """A checked score as kernels see it."""
        low, high = self.bounds
        unit = (score - low) / (high - low)
        return 1 - unit if self.minimize else unit
