"""What each row of a factored model has shown, and whether that bears out its structure."""

import math

import numpy as np

from fastpac.core import workers
from fastpac.core.arrays import Flags, Floats
from fastpac.learners.certificates.evidence import stretches
from fastpac.mdps.factors import Factors
from fastpac_kernels.learners.dependence import weigh_dependence
from fastpac_kernels.learners.rows import Graph, RowTally, Views

_MOST_FINE_CONTEXTS = 4 * 10**7
_FALSE_ALARM = 1e-5
_FAULTS = (
    "the next value of {!r} depends on {!r}, which is not among its parents",
    "the next values of {!r} and {!r} depend on each other; make them one variable, or use a "
    "Simulator that is not factored",
)


def _views_of(sizes: tuple[int, ...], n_entries: int) -> Views:
    """Remainders show small changes, and ranges large ones. The two ends are often special."""
    n_bins = 4 if max(sizes) > 2 and 32 * len(sizes) * n_entries < _MOST_FINE_CONTEXTS else 2
    views = [(variable, np.arange(size) % n_bins) for variable, size in enumerate(sizes)]
    for variable, size in enumerate(sizes):
        if size > n_bins:
            edges = [1, size // 2, size - 1] if n_bins == 4 else [size // 2]
            views.append((variable, np.digitize(np.arange(size), edges)))
    variables, bins = zip(*views, strict=True)
    firsts = np.cumsum([0, *map(len, bins)], dtype=np.int64)
    return Views(np.array(variables), firsts, np.concatenate(bins), n_bins, 0 * firsts)


class RowCounts:
    """One run's."""

    def __init__(self, factors: Factors, *, is_checked: bool) -> None:
        self.factors, size, n_entries = factors, len(factors.sizes), int(factors.entries[-1])
        self.graph = Graph(
            np.array(factors.sizes, np.int64),
            factors.strides.ravel(),
            factors.first_rows,
            np.diff(factors.first_rows) // len(factors.actions),
            factors.entries,
            *np.zeros((2, size), np.int64),
        )
        views = _views_of(factors.sizes, n_entries)
        (visits, quotas), (counts, kept) = np.zeros((2, factors.n_rows)), np.zeros((2, n_entries))
        contexts = np.zeros(is_checked * n_entries * len(views.variables) * views.n_bins**2)
        self.tally, self.is_checked = (
            RowTally(visits, counts, quotas, kept, views, contexts),
            is_checked,
        )

    def shares(self, counts: Floats | None = None) -> Floats:
        """The observed chances. A row with no samples has equal ones."""
        counts, factors = self.tally.counts if counts is None else counts, self.factors
        totals = np.add.reduceat(counts, factors.entries[:-1]).repeat(factors.row_sizes)
        evenly = 1 / factors.row_sizes.repeat(factors.row_sizes)
        return np.divide(counts, totals, out=evenly, where=totals > 0)

    def known_states(self) -> Flags:
        """Those whose rows all have their quotas."""
        factors, has_quota = self.factors, self.tally.visits >= self.tally.quotas
        known = np.ones((1, *factors.sizes), bool)
        for variable, rows in enumerate(np.split(has_quota, factors.first_rows[1:-1])):
            if not rows.all():
                settings = rows.reshape(factors.shape(variable)[:-1]).all(axis=0, keepdims=True)
                known &= factors.spread(factors.parents[variable], np.asarray(settings))
        return known.ravel()

    def contradiction(self) -> str | None:
        """A dependence that the structure leaves out, if the samples show one beyond doubt."""
        names, contexts, size = self.factors.names, self.tally.contexts, len(self.factors.sizes)
        if not self.is_checked:
            return None
        totals, evidence = (
            np.empty(len(contexts) // len(self.tally.counts)),
            np.zeros((2, size, size)),
        )
        for first, last in stretches(self.factors.n_rows, len(contexts)):
            workers.checkpoint()
            weigh_dependence(self.graph, self.tally, totals, evidence.ravel(), first, last)
        # A missing parent that two variables share also makes them move together, so it goes first.
        for is_next, found in enumerate(evidence):
            if found.max() > math.log(2 * len(contexts) / _FALSE_ALARM):
                one, other = (names[each] for each in divmod(int(found.argmax()), size))
                return _FAULTS[is_next].format(one, other)
        return None
