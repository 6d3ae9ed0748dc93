"""A shortcut from a pair and a random word to the next state, for models small enough to cache it.

Each step of a trajectory waits for the last, so its speed is that of a chain of look-ups. The top
bits of the word nearly always settle the outcome, and a guide holds those answers. The draw is
the very one that `draw_outcome` makes.
"""

import numpy as np

from fastpac_kernels.core.arrays import Unsigned, Words
from fastpac_kernels.core.categorical import Categories, outcome_at
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.streams import next_word
from fastpac_kernels.learners.worlds import Outcomes

_BITS = 6
_MOST_PAIRS, _MOST_MEAN_ROW = 4096, 8
_HALF = 16
_UNSETTLED = 2**32 - 1


def build_guide(table: Categories, successors: Unsigned) -> Unsigned:
    """Each entry is successor << 16 | outcome."""
    n_pairs = len(table.offsets) - 1
    is_small = n_pairs <= _MOST_PAIRS and len(successors) <= _MOST_MEAN_ROW * n_pairs
    if not is_small or successors.max() >= 2**_HALF - 1:
        return np.empty(0, np.uint32)
    _fill_guide(table, successors, guide := np.empty(n_pairs << _BITS, np.uint32))
    return guide


@kernel
def _fill_guide(table: Categories, successors: Unsigned, guide: Unsigned) -> None:
    for place in range(len(guide)):
        pair, low = place >> _BITS, (place & (2**_BITS - 1)) / 2**_BITS
        high, size = low + 2.0**-_BITS - 2.0**-53, table.offsets[pair + 1] - table.offsets[pair]
        outcome = outcome_at(table, pair, low)
        is_settled = int(low * size) == int(high * size) and outcome == outcome_at(
            table, pair, high
        )
        guide[place] = (
            np.int64(successors[outcome]) << _HALF | outcome if is_settled else _UNSETTLED
        )


@inlined
def draw_step(world: Outcomes, pair: np.uint64, stream: Words) -> tuple[np.uint64, np.uint64]:
    """An outcome and its successor."""
    word = next_word(stream)
    if len(world.guide):
        entry = np.uint64(world.guide[(pair << np.uint64(_BITS)) + (word >> np.uint64(64 - _BITS))])
        if entry != np.uint64(_UNSETTLED):
            return entry & np.uint64(2**_HALF - 1), entry >> np.uint64(_HALF)
    fraction = float(np.int64(word >> np.uint64(11))) * 2.0**-53
    outcome = np.uint64(outcome_at(world.table, int(np.int64(pair)), fraction))
    return outcome, np.uint64(world.successors[outcome])
