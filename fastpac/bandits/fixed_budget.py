"""What the algorithms that are given their number of pulls share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.scale import Scale
from fastpac.core import checks
from fastpac.core.counts import SampleBound
from fastpac.core.errors import InputError
from fastpac_kernels.core.binomial import MAX_TRIALS


@dataclass(frozen=True, kw_only=True)
class FixedBudget(BanditAlgorithm):
    budget: int

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.store(self, budget=checks.whole("budget", self.budget, most=MAX_TRIALS))

    @abstractmethod
    def _pulls(self, n_arms: int) -> int:
        """In all."""

    def _require(self, least: int, n_arms: int) -> None:
        if self.budget < least:
            raise InputError(
                f"budget={self.budget:,} is too small: {type(self).__name__} needs {least:,} pulls "
                f"for {n_arms:,} arms"
            )

    def _sample_bound(self, scale: Scale, means: NDArray[np.float64] | None) -> SampleBound:
        return SampleBound(samples=self._pulls(scale.n_arms), kind="exact")
