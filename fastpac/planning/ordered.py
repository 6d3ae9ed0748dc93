"""Gauss-Seidel policy iteration, for models in which values must travel far."""

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.planning.iterate import Iterate
from fastpac_kernels.planning import gauss_seidel, graph
from fastpac_kernels.planning.model import Model

_SWEEPS = 12
_TRANSITIONS_PER_CALL = 2 * 10**7


class OrderedSweeps:
    """Values start below the optimum, so good news is all that has to spread.

    It spreads backwards along transitions. So improvements sweep outward from where values last
    rose most, and evaluations take each state after its likeliest successor. Neither order
    depends on how the user numbered the states. The sweeps run on a copy of the model that is
    renumbered in the first outward order, so that they read memory nearly in sequence.
    """

    def __init__(self, iterate: Iterate) -> None:
        self._iterate, model, n_states = iterate, iterate.model, iterate.dynamics.n_states
        self._reverse = graph.reverse_graph(model, by_pair=False)
        size = iterate.chain_size
        self._chain = gauss_seidel.OrderedChain(
            states=np.empty(n_states, np.uint32),
            positions=np.empty(n_states, np.uint32),
            rows=np.zeros(n_states + 1, np.uint32),
            targets=np.empty(size, np.uint32),
            weights=np.empty(size),
            constants=np.empty(n_states),
        )
        self._depths, self._scratch = np.empty(n_states, np.int32), np.empty(n_states + 1, np.int32)
        self._rounds = self._sweeps = self._depth = 0

        gamma = iterate.gamma
        iterate.values += iterate.low * gamma / (1 - gamma)  # the lower edge of the proved band
        self._model, self._values, self._choice = model, iterate.values, iterate.choice
        self._evaluate(1, 0.0)
        gains = self._improve(self._chain.states)
        iterate.values = self._values

        self._states, self._positions = self._outward(gains), np.empty(n_states, np.uint32)
        self._positions[self._states] = np.arange(n_states, dtype=np.uint32)
        self._model, self._choice = Model(*map(np.empty_like, model)), np.empty_like(self._choice)
        gauss_seidel.renumber(model, self._states, self._positions, self._model)
        self._gains = gains.take(self._states)

    def converge(self, enough: float, max_iterations: int) -> bool:
        """Work until a Bellman sweep should find changes within `enough`. False if that stalls."""
        iterate, stalled = self._iterate, False
        self._values = iterate.values.take(self._states)
        while iterate.iterations < max_iterations:
            order = self._chain.states
            if self._rounds % 4 == 0:
                order = self._positions.take(self._outward(self._gains.take(self._positions)))
            self._rounds += 1
            self._gains = self._improve(order)
            iterate.iterations += 1
            noise = 4 * iterate.dynamics.rounding(self._values, iterate.shift)
            if max(self._gains.max(), 0) - min(self._gains.min(), 0) <= max(enough, noise):
                break
            # A front of good news needs sweeps in proportion to its way; more means slow mixing.
            # Where that way is very long, the model is thin, and elimination is cheap.
            is_thin = self._depth**2 > 25 * len(self._values)
            if stalled := is_thin or self._sweeps > 500 + 2 * self._depth:
                break
            self._evaluate(_SWEEPS, enough / 1000)
        if self._rounds:
            self._hand_back()
        return not stalled

    def _hand_back(self) -> None:
        iterate, actions = self._iterate, self._choice - self._model.pairs[:-1]
        iterate.values = self._values.take(self._positions)
        iterate.choice = iterate.model.pairs[:-1] + actions.take(self._positions)

    def _outward(self, gains: NDArray[np.float64]) -> NDArray[np.uint32]:
        """In the user's numbering."""
        order = np.empty(len(gains), np.uint32)
        graph.order_outward(self._reverse, gains >= gains.max() / 2, order)
        return order

    def _improve(self, order: NDArray[np.uint32]) -> NDArray[np.float64]:
        workers.checkpoint()
        before, gamma, shift = self._values.copy(), self._iterate.gamma, self._iterate.shift
        gauss_seidel.improve_in_order(self._model, gamma, shift, order, self._values, self._choice)
        return np.subtract(self._values, before, out=before)

    def _lay_out(self) -> None:
        iterate, chain = self._iterate, self._chain
        self._depth = gauss_seidel.order_by_depth(
            self._model, self._choice, chain.states, self._depths, self._scratch
        )
        gauss_seidel.lay_out(self._model, iterate.gamma, iterate.shift, self._choice, chain)

    def _relax(
        self, values: NDArray[np.float64], sweeps: int, negligible: float
    ) -> NDArray[np.float64]:
        values, batch = values.copy(), 1 + _TRANSITIONS_PER_CALL // (1 + len(self._chain.targets))
        for done in range(0, sweeps, batch):
            gauss_seidel.relax(self._chain, values, min(batch, sweeps - done), negligible)
        self._sweeps += sweeps
        return values

    def _evaluate(self, sweeps: int, negligible: float) -> None:
        self._lay_out()
        before = self._values.take(self._chain.states)
        halfway = self._relax(before, sweeps, negligible)
        after = self._relax(halfway, sweeps, negligible)
        # If both moves point the same way, one slow mode is left: jump to its limit (Aitken).
        first, second = halfway - before, after - halfway
        peak = abs(first).argmax()
        if abs(second[peak]) < abs(first[peak]):
            ratio = second[peak] / first[peak]
            if abs(second - ratio * first).max() < 0.1 * (1 - ratio) * abs(first[peak]):
                after += second * (ratio / (1 - ratio))
        self._values = after.take(self._chain.positions)
