"""Phased Q-learning's samples of a known MDP, drawn for many pairs at once.

Every pair gets the same count in a phase, under the same values. So the pairs' multinomials can
advance side by side, one binomial each, before their states' races ask for them.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.arms import Drawn
from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.lanes import CHANCES, COUNTS, GROUP, TRIALS, Lanes, binomials
from fastpac_kernels.core.records import Record, Records, new_records
from fastpac_kernels.core.streams import fill_words
from fastpac_kernels.learners.worlds import Focus, Outcomes


class Window(Record):
    drawn: int  # pairs of this phase
    used: int


class Ahead(NamedTuple):
    window: Records[Window]
    lanes: Lanes
    sums: Floats
    """For each pair, of reward + gamma * value."""
    pairs: Ints
    outcomes: Ints
    """For each lane in use, its pair and the outcome whose count comes next."""


class BackupsAhead(NamedTuple):
    world: Outcomes
    hits: Floats
    focus: Records[Focus]
    values: Floats
    ahead: Ahead


def new_ahead(n_pairs: int, lanes: Lanes) -> Ahead:
    return Ahead(new_records(Window), lanes, np.zeros(n_pairs), *np.zeros((2, GROUP), np.int64))


@kernel
def _draw_group(source: BackupsAhead, first: int, size: int, count: int, stream: Words) -> None:
    world, ahead, gamma = source.world, source.ahead, source.focus[0].gamma
    numbers, offsets, conditional = (
        ahead.lanes.numbers,
        world.table.offsets,
        world.table.conditional,
    )
    for lane in range(size):
        ahead.pairs[lane], ahead.outcomes[lane] = first + lane, offsets[first + lane]
        numbers[TRIALS + lane], ahead.sums[first + lane] = count, 0.0
        numbers[CHANCES + lane] = abs(conditional[offsets[first + lane]])
    while size > 0:
        binomials(ahead.lanes, size, stream)
        kept = np.uint64(0)
        for lane in range(size):
            pair, outcome = np.uint64(ahead.pairs[lane]), np.uint64(ahead.outcomes[lane])
            left, drawn = numbers[TRIALS + lane], numbers[COUNTS + lane]
            hits = drawn if conditional[outcome] > 0.0 else left - drawn
            source.hits[outcome] += hits
            total = hits * (
                world.rewards[outcome] + gamma * source.values[world.successors[outcome]]
            )
            left, outcome = left - hits, outcome + np.uint64(1)
            if left > 0.0 and np.int64(outcome) + 1 == offsets[pair + np.uint64(1)]:
                source.hits[outcome] += left
                total += left * (
                    world.rewards[outcome] + gamma * source.values[world.successors[outcome]]
                )
            elif left > 0.0:
                ahead.pairs[kept], ahead.outcomes[kept] = pair, outcome
                numbers[np.uint64(TRIALS) + kept] = left
                numbers[np.uint64(CHANCES) + kept] = abs(conditional[outcome])
                kept += np.uint64(1)
            ahead.sums[pair] += total
        size = int(np.int64(kept))


@inlined
def draw_ahead(source: BackupsAhead, arm: int, count: int, stream: Words) -> Drawn:
    """Each pair must be asked for once a phase, state by state, with the same count."""
    ahead, focus, offsets = source.ahead, source.focus[0], source.world.table.offsets
    window, pair, n_pairs = ahead.window[0], focus.first_pair + arm, len(ahead.sums)
    while window.drawn <= pair:
        if window.drawn == 0:
            fill_words(ahead.lanes.states, stream)
        size = min(GROUP, n_pairs - window.drawn)
        _draw_group(source, window.drawn, size, count, stream)
        window.drawn += size
    window.used += 1
    if window.used == n_pairs:
        window.drawn = window.used = 0
    total = (ahead.sums[pair] - count * focus.value_low) * focus.value_scale
    return total, count, int(offsets[pair + 1] - offsets[pair])
