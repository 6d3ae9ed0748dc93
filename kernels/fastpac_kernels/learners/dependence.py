"""A search of the samples for a dependence that a factored model's structure leaves out.

Within a row, a variable's next value should be independent of every other variable's present and
next value. Each is a likelihood-ratio test, which pays Jeffreys' price so that it may be repeated.
"""

from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.intervals import divergence, mixture_price
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.learners.rows import Graph, RowTally


@inlined
def _surprise(count: float, tries: float, all_count: float, all_tries: float) -> float:
    """The log evidence that some of the tries have another chance than the rest."""
    if not (0 < tries < all_tries and 0 < all_count < all_tries):
        return 0.0
    rest, share = all_tries - tries, all_count / all_tries
    gain = tries * divergence(count / tries, share) - mixture_price(tries)
    return gain + rest * divergence((all_count - count) / rest, share) - mixture_price(rest)


@inlined
def _total(contexts: Floats, first: int, count: int, stride: int) -> float:
    total = 0.0
    for index in range(count):
        total += contexts[first + index * stride]
    return total


@kernel
def weigh_dependence(
    graph: Graph, tally: RowTally, totals: Floats, evidence: Floats, first: int, last: int
) -> None:
    """Raise `evidence`, by present or next value, variable and other variable, for these rows."""
    n_variables, bins, contexts, variable = len(graph.sizes), tally.views.n_bins, tally.contexts, 0
    width = len(tally.views.variables) * bins * bins
    for row in range(first, last):
        while row >= graph.first_rows[variable + 1]:
            variable += 1
        start, stop, visits = graph.entries[row], graph.entries[row + 1], tally.visits[row]
        if visits < 20:
            continue
        for place in range(width):
            totals[place] = _total(contexts, start * width + place, stop - start, width)
        for entry in range(start + (stop - start == 2), stop):
            for place in range(0, width * (0 < tally.counts[entry] < visits), bins):
                other, own = tally.views.variables[place // (bins * bins)], entry * width + place
                count, tries = _total(contexts, own, bins, 1), _total(totals, place, bins, 1)
                cell = variable * n_variables + other
                surprise = _surprise(count, tries, tally.counts[entry], visits)
                evidence[cell] = max(evidence[cell], surprise)
                cell += n_variables * n_variables
                for each in range(bins * (other != variable)):
                    surprise = _surprise(contexts[own + each], totals[place + each], count, tries)
                    evidence[cell] = max(evidence[cell], surprise)
