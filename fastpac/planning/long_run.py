"""The long run of a Markov chain: its recurrent classes, gain, bias and limiting distribution."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.core.errors import FastpacError
from fastpac.mdps.dynamics import Dynamics, owners_of
from fastpac.planning.linear import LinearSolver, Passage, too_slow
from fastpac_kernels.core.wide import narrow_all
from fastpac_kernels.planning import lasting, sparse_elimination

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Wides = NDArray[np.complex128]
"""Wide numbers, whose range is far beyond that of doubles."""

_USUAL_STEPS, _MOST_STEPS = 1e6, 1e10
"""A general solver loses a digit for each factor of ten in the steps that a chain takes to mix."""


def long_run(
    chain: Dynamics, solvers: tuple[LinearSolver, LinearSolver] | None = None
) -> "LongRun":
    """For any chain, periodic or with several classes. Termination is a state that pays nothing."""
    usual, loss = _UsualRun(chain, solvers or (LinearSolver(), LinearSolver())), np.inf
    with suppress(FastpacError), np.errstate(all="ignore"):
        loss = usual.loss()
    if loss <= _USUAL_STEPS:
        return usual
    try:
        return _SlowRun(chain, usual.recurrent, usual.class_of)
    except FastpacError:
        if loss <= _MOST_STEPS:
            return usual
        raise


class _UsualRun:
    def __init__(self, chain: Dynamics, solvers: tuple[LinearSolver, LinearSolver]) -> None:
        from scipy.sparse import csgraph, csr_array, eye_array

        self._rewards, matrix = chain.model.rewards, chain.matrix()
        self._recurrent_solver, self._transient_solver = solvers
        n_components, component = csgraph.connected_components(matrix, connection="strong")
        origins = component[owners_of(chain.model.rows)]
        left = np.zeros(n_components, bool)
        left[origins[origins != component[chain.model.targets]]] = True
        if chain.leaks is not None:
            left[component[chain.leaks > 0]] = True
        self.recurrent = np.flatnonzero(~left[component])
        self.transient = np.flatnonzero(left[component])
        self._anchors, self.class_of = np.unique(
            component[self.recurrent], return_index=True, return_inverse=True
        )[1:]
        self._one_gain = len(self._anchors) == 1 and chain.leaks is None

        # In each class the bias is pinned to 0 at an anchor, whose column then carries the gain.
        # Unlike removing the anchor, that stays well conditioned however rarely it is visited.
        size = len(self.recurrent)
        free = np.ones(size)
        free[self._anchors] = 0
        inner = _block(matrix, self.recurrent, self.recurrent)
        entries = np.ones(size), (np.arange(size), self._anchors[self.class_of])
        pinned = (eye_array(size, format="csr") - inner) * free
        self._bordered = csr_array(pinned + csr_array(entries, (size, size)))
        if len(self.transient):
            self._entering = _block(matrix, self.transient, self.recurrent)
            self._exits = self._entering.sum(axis=1) + (
                0 if chain.leaks is None else chain.leaks[self.transient]
            )
            self._within = _block(matrix, self.transient, self.transient)

    def loss(self) -> float:
        """The factor by which rounding errors may grow in the results."""
        if len(self.transient) and not np.allclose(self._passage.solve(self._exits), 1, 1e-6, 0):
            return np.inf  # the chance to leave has underflowed
        if not np.isfinite(self.bias).all():
            return np.inf
        if not len(self.recurrent):
            return 1.0
        # Two parts that the chain rarely passes between show in the bias of almost any reward.
        probe = np.random.default_rng(0).standard_normal(len(self.recurrent))
        steps = abs(self._recurrent_solver.solve(self._bordered, probe)).max()
        sizes = abs(self._rewards[self.recurrent])
        usual = np.bincount(self.class_of, self._weights * sizes)[self.class_of]
        spread = np.divide(abs(self._recurrent_solution) + sizes, usual, where=sizes > 0, out=sizes)
        return float(np.maximum(steps, spread.max().clip(max=_MOST_STEPS)))

    @cached_property
    def _passage(self) -> Passage:
        return Passage(self._within, self._exits, self._transient_solver)

    @cached_property
    def _recurrent_solution(self) -> Floats:
        return self._recurrent_solver.solve(self._bordered, self._rewards[self.recurrent])

    @cached_property
    def _weights(self) -> Floats:
        """Each class's stationary distribution, side by side."""
        sums = np.zeros(len(self.recurrent))
        sums[self._anchors] = 1
        return np.maximum(self._recurrent_solver.solve(self._bordered, sums, transposed=True), 0)

    @cached_property
    def gain(self) -> Floats:
        gains = self._recurrent_solution[self._anchors]
        if self._one_gain:
            return np.full(len(self._rewards), gains[0])
        return self._extend(gains[self.class_of], np.zeros(len(self._rewards)))

    @cached_property
    def bias(self) -> Floats:
        """The total by which rewards exceed the gain; it averages 0 in the long run."""
        relative = self._recurrent_solution.copy()
        relative[self._anchors] = 0
        means = np.bincount(self.class_of, self._weights * relative)
        return self._extend(relative - means[self.class_of], self._rewards - self.gain)

    def distribution(self, start: Floats) -> Floats:
        """The long-run share of time in each state."""
        arriving = start[self.recurrent]
        if len(self.transient) and not self._one_gain:
            visits = self._passage.solve(start[self.transient], transposed=True)
            arriving = arriving + visits @ self._entering
        masses = np.ones(1) if self._one_gain else np.bincount(self.class_of, arriving)
        shares = np.zeros(len(start))
        shares[self.recurrent] = self._weights * np.maximum(masses, 0)[self.class_of]
        return shares

    def _extend(self, on_recurrent: Floats, income: Floats) -> Floats:
        """The solution of x = income + P x on the transient states."""
        whole = np.empty(len(income))
        whole[self.recurrent] = on_recurrent
        if len(self.transient):
            right = income[self.transient] + self._entering @ on_recurrent
            whole[self.transient] = self._passage.solve(right)
        return whole


def _block(matrix: "csr_array", rows: Ints, columns: Ints) -> "csr_array":
    return matrix if len(rows) == len(columns) == matrix.shape[0] else matrix[rows][:, columns]


class _SlowRun:
    """In wide numbers, for a chain that mixes too slowly for a general solver.

    Gains and shares are accurate for any chain. A bias past a double's range is not finite.
    """

    def __init__(self, chain: Dynamics, recurrent: Ints, class_of: Ints):
        self._model, self.recurrent, self._class_of = chain.model, recurrent, class_of
        self._leaks = np.zeros(chain.n_states) if chain.leaks is None else chain.leaks
        self.gain = self._lasting(chain.model.rewards.astype(complex))

    @cached_property
    def bias(self) -> Floats:
        """From the total until the most visited state of a class, which is soonest reached."""
        size = len(self.gain)
        order = self.distribution(np.ones(size))[self.recurrent].argsort()[::-1]
        anchors = np.zeros(size, bool)
        anchors[self.recurrent[order[np.unique(self._class_of[order], return_index=True)[1]]]] = 1
        excess = np.where(anchors, 0j, self._model.rewards - self.gain)
        relative = _solution(self._eliminate(excess, anchors))
        with np.errstate(invalid="ignore", over="ignore"):
            return _narrow(relative, 1 + 0j) - self._lasting(relative)

    def distribution(self, start: Floats) -> Floats:
        visits = start.astype(complex)
        lasting.count_visits(self._eliminate(visits), visits)
        return _narrow(visits, lasting.STOPPING)

    def _lasting(self, income: Wides) -> Floats:
        return _narrow(_solution(self._eliminate(income)), lasting.STOPPING)

    def _eliminate(self, right: Wides, ends: Flags | None = None) -> sparse_elimination.System:
        model, exits = self._model, self._leaks
        if ends is not None:  # a move to itself is no move
            owners = owners_of(model.rows)
            model = model._replace(targets=np.where(ends[owners], owners, model.targets))
            exits = np.where(ends, 1.0, exits)
        system = sparse_elimination.new_system(len(exits), len(model.targets))
        lasting.load_chain(system, model, exits, right)
        workers.interruptibly(
            lambda: sparse_elimination.reduce(system, sparse_elimination.ANY_COST, False)
        )
        if system.account[0].eliminated < len(exits):
            raise too_slow()
        return system


LongRun = _UsualRun | _SlowRun


def _solution(system: sparse_elimination.System) -> Wides:
    sparse_elimination.substitute(system)
    return np.array(np.asarray(system.equations)["value"])


def _narrow(numbers: Wides, factor: complex) -> Floats:
    narrow_all(numbers, factor, products := np.empty(len(numbers)))
    return products
