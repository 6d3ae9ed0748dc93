"""Anderson's method: guessing where value iteration is heading. No bound rests on the guess."""

import math

import numpy as np

from fastpac.core.arrays import Floats

_DEPTH = 12
_MOST_CELLS = 3 * 10**7


class Extrapolation:
    """It mixes the last sweeps so that their changes come as near as they can to a constant.

    If that does no better than a plain sweep is sure to, it goes back to its best values, and makes
    plain sweeps for twice as long as the last time.
    """

    def __init__(self, size: int, gamma: float) -> None:
        depth = max(3, min(_DEPTH, _MOST_CELLS // size))
        self._swept, self._changes = np.empty((2, depth, size))
        self._products = np.empty((depth, depth))
        self._gamma, self._count, self._fruitless = gamma, 0, 0
        self._best, self._best_span = np.empty(0), math.inf
        self._plain_left, self._pause, self._unit = 0, 1, 1.0

    @property
    def has_stalled(self) -> bool:
        return self._fruitless > 2

    def after(self, swept: Floats, changes: Floats, *, is_last: bool) -> Floats:
        """The values to sweep next."""
        span, depth = float(np.ptp(changes)), len(self._products)
        self._fruitless = 0 if span <= self._gamma * self._best_span else self._fruitless + 1
        if span < self._best_span:
            self._best, self._best_span = swept, span
        if self._fruitless > depth and not self._plain_left:
            self._plain_left = self._pause = 2 * self._pause
        if self._plain_left or is_last:
            self._plain_left, self._count = max(0, self._plain_left - 1), 0
            return self._best if span > 1.001 * self._best_span else swept
        if not self._count:
            self._unit, self._fruitless = span, 0
        place, self._count = self._count % depth, self._count + 1
        used = min(self._count, depth)
        self._swept[place], self._changes[place] = swept, (changes - changes.mean()) / self._unit
        products = np.einsum("ks,s->k", self._changes[:used], self._changes[place])
        self._products[place, :used] = self._products[:used, place] = products
        norms = np.sqrt(self._products.diagonal()[:used]) + 1e-150
        angles = self._products[:used, :used] / norms / norms[:, None] + 1e-10 * np.eye(used)
        weights = np.linalg.solve(angles, norms.min() / norms) * (norms.min() / norms)
        return np.einsum("k,ks->s", weights / weights.sum(), self._swept[:used])
