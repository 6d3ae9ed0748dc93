"""Successive Elimination on many Bernoulli arms, 64 rounds to a word.

Among many arms one is dropped in nearly every round, so no jump is long. But 64 pulls of an arm
cost little more than one, as the bits of a word, and counting bits gives its total at any round.
So the round at which each arm is dropped can be found without going through the rounds.

Skipping them changes nothing: a run that goes through them reads the same bits.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.arms import Drawn, draw_bernoulli
from fastpac_kernels.bandits.driver import LEAST_FOR_LANES, fill_in_lanes
from fastpac_kernels.bandits.run import Run, count_samples, rounds_allowed
from fastpac_kernels.bandits.successive import Params, horizon_of, margin_at
from fastpac_kernels.core.arrays import Floats, Ints, Word, Words, private_zeros
from fastpac_kernels.core.binomial import count_ones, trials_as_bits
from fastpac_kernels.core.jit import inlined
from fastpac_kernels.core.prefetch import prefetch

_BITS, _LOOKAHEAD = 64, 16
_LEAST_JUMP = 40
"""A block of so many rounds is as cheap as its share of a word."""
_MOST_TO_SKIP = 2**25
"""Arms. Ctrl-C cannot interrupt a skip."""


class MaskedArms(NamedTuple):
    means: Floats
    params: Params
    may_skip: bool
    masks: Words
    """For each arm, the pulls of the present word. The first is the lowest bit."""
    tops: Ints
    cuts: Ints
    drops: Ints
    """For each of its rounds: the leader's total, the total that is dropped, and how many are."""


def masked(means: Floats, params: Params, *, may_skip: bool) -> MaskedArms:
    """For one thread."""
    by_round = (private_zeros(_BITS, np.int64) for _ in range(3))
    return MaskedArms(means, params, may_skip, private_zeros(len(means), np.uint64), *by_round)


@inlined
def draw_masked(source: MaskedArms, arm: int, count: int, stream: Words) -> Drawn:
    """It gives a driver the type of its source. `fill_from_masks` has no need to call it."""
    return draw_bernoulli(source.means, arm, count, stream)


@inlined
def _ones_through(mask: Word, last: int) -> int:
    return count_ones(mask << np.uint64(_BITS - 1 - last))


@inlined
def _draw_masks(run: Run, source: MaskedArms, stream: Words, work_left: int) -> int:
    status, tops = run.status[0], source.tops
    if status.position == 0:
        for round_ in range(_BITS):
            tops[round_] = 0
    last = min(status.n_asked, status.position + max(0, work_left))
    for position in range(np.uint64(status.position), np.uint64(last)):
        soon = min(position + np.uint64(_LOOKAHEAD), np.uint64(last - 1))
        prefetch(source.means, np.int64(run.names[np.uint32(run.arms[soon])]))
        arm = np.uint32(run.arms[position])
        mask = trials_as_bits(stream, _BITS, source.means[np.uint32(run.names[arm])])
        source.masks[arm], total = mask, np.int64(run.totals[arm])
        if total + count_ones(mask) > tops[0]:
            for first in range(0, _BITS, 8):
                if total + _ones_through(mask, first + 7) > tops[first]:
                    for round_ in range(first, first + 8):
                        tops[round_] = max(tops[round_], total + _ones_through(mask, round_))
    work_left, status.position = work_left - (last - status.position), last
    return work_left


@inlined
def _find_drops(run: Run, source: MaskedArms, rounds: float) -> int:
    """Put in `sums` the round that drops each arm. Returns up to which round those are right."""
    cuts, drops, highest, sure = source.cuts, source.drops, -1, _BITS - 1
    for round_ in range(_BITS):
        test = rounds + round_ + 1.0
        margin = int(np.ceil(margin_at(source.params, test, test)))
        cuts[round_], drops[round_] = source.tops[round_] - margin, 0
        highest = max(highest, cuts[round_])
        if cuts[round_] >= 0:  # `tops` counts dropped arms too, and later one could lead
            sure = min(sure, round_ + margin)
    for position in range(np.uint64(run.status[0].n_asked)):
        arm = np.uint32(run.arms[position])
        mask, total, round_ = source.masks[arm], np.int64(run.totals[arm]), 0
        while round_ < _BITS:
            reached = total + _ones_through(mask, round_)
            lead = reached - cuts[np.uint64(round_)]
            if lead <= 0:
                drops[np.uint64(round_)] += 1
                break
            round_ += lead if reached <= highest else _BITS  # a cut rises by 1 a round at most
        run.sums[position] = round_
    return int(sure)


@inlined
def _skip_rounds(run: Run, source: MaskedArms) -> None:
    """All of a new word's, up to the last or to one that may end the run. That one is left open."""
    status, params = run.status[0], source.params
    rounds = float(run.pulls[run.arms[0]])
    most, skipped = _find_drops(run, source, rounds), 0
    n_asked = status.n_asked
    while skipped < most:
        left, after = status.n_asked - source.drops[skipped], rounds + skipped + 1.0
        is_last = left == 1 or after >= min(horizon_of(params, left), params.max_rounds)
        if is_last or rounds_allowed(run, 2) < 2:
            break
        count_samples(run, 1)
        status.n_asked, skipped = left, skipped + 1
    if skipped == 0:
        return
    kept = np.uint64(0)
    for position in range(np.uint64(n_asked)):
        arm, dropped_at = np.uint32(run.arms[position]), int(np.int64(run.sums[position]))
        last = min(dropped_at, skipped - 1)
        run.pulls[arm] += last + 1
        run.totals[arm] += _ones_through(source.masks[arm], last)
        run.arms[kept] = arm
        kept += np.uint64(dropped_at >= skipped)
    status.count, status.bits_left = 1, _BITS - skipped


@inlined
def fill_from_masks(draw: object, run: Run, source: MaskedArms, stream: Words, work: int) -> int:
    """`fill`. A block must not be longer than `status.bits_left`, unless that is 0."""
    status = run.status[0]
    if status.bits_left == 0:
        if status.n_asked < LEAST_FOR_LANES or status.count >= _LEAST_JUMP:
            return fill_in_lanes(draw_bernoulli, run, source.means, stream, work)
        work = _draw_masks(run, source, stream, work)
        if status.position < status.n_asked:
            return work
        status.bits_left = _BITS
        if source.may_skip and not status.cut_short and status.n_asked <= _MOST_TO_SKIP:
            _skip_rounds(run, source)
    elif work <= 0:
        return work
    used, last = np.uint64(_BITS - status.bits_left), status.count - 1
    for position in range(np.uint64(status.n_asked)):
        run.sums[position] = _ones_through(
            source.masks[np.uint32(run.arms[position])] >> used, last
        )
    status.position, status.bits_left = status.n_asked, status.bits_left - status.count
    return work - status.n_asked
