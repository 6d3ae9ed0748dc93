"""A policy's values within one component, block by block of the policy's own graph."""

import numpy as np

from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.wide import narrow, plus, times, widen
from fastpac_kernels.planning import sparse_elimination as elimination
from fastpac_kernels.planning.components import UNSEEN, sort_components
from fastpac_kernels.planning.estimates import (
    CORE,
    EVALUATE,
    GAIN,
    JUDGE,
    POLICY,
    Params,
    State,
    backup,
    margin,
    reward_of,
    store,
)
from fastpac_kernels.planning.quotient import Quotient


@inlined
def sort_policy(quotient: Quotient, state: State, low: int, high: int) -> None:
    search, rows, progress = state.search, quotient.model.rows, state.progress[0]
    for here in range(low, high):
        pair = state.choice[here]
        search.firsts[here], search.lasts[here], search.marks[here] = (
            rows[pair],
            rows[pair + 1],
            UNSEEN,
        )
    progress.n_blocks = sort_components(search, quotient.model.targets, low, high)


@inlined
def _note(
    state: State,
    here: int,
    share: float,
    value: float,
    lower: float,
    upper: float,
    magnitude: float,
) -> None:
    """Keep what an evaluation found. The search for a policy widens its bounds by `share`."""
    estimate = state.estimates[here]
    store(
        estimate,
        value if state.progress[0].aim == POLICY else estimate.value,
        lower - margin(share, lower, value, magnitude),
        upper + margin(share, upper, value, magnitude),
    )


@kernel
def _load_block(quotient: Quotient, params: Params, state: State, first: int, last: int) -> bool:
    """Set up the equations of a block of the policy. False if the policy never leaves it.

    For the GAIN of such a block, a return to its first state ends the sum. If its factors are at
    hand, only the right sides are set.
    """
    model, system, order = quotient.model, state.system, state.search.order
    cushion, left = state.progress[0].cushion * params.roundoff, False
    anchor, underflows = 0 if state.progress[0].aim == GAIN else len(order), False
    is_new = state.progress[0].factored != state.progress[0].block + 1
    if is_new:
        elimination.open_system(system, last - first)
    for place in range(first, last):
        state.rows[order[place]] = place - first
    for row in range(last - first):
        pair, equation = state.choice[order[first + row]], system.equations[row]
        value, lower, upper, magnitude = reward_of(quotient, int(np.int64(pair)))
        exits, inside = quotient.exits[pair], 0.0
        if is_new:
            room = int(np.int64(model.rows[pair + 1] - model.rows[pair]))
            elimination.open_row(system, row, room)
        for entry in range(model.rows[pair], model.rows[pair + 1]):
            target, chance = model.targets[entry], model.chances[entry]
            after = state.estimates[target]
            if state.rows[target] == anchor:
                exits += chance
            elif state.rows[target] != elimination.NONE:
                if is_new:
                    elimination.add_move(system, row, int(state.rows[target]), widen(chance))
                inside += chance * abs(after.value)
            else:
                exits, magnitude = exits + chance, magnitude + chance * abs(after.value)
                value += chance * after.value
                for side in (after.value, after.lower, after.upper):
                    underflows |= side != 0.0 and chance * abs(side) < 1e-305
                lower, upper = lower + chance * after.lower, upper + chance * after.upper
        if is_new:
            elimination.close_row(system, row)
        lower -= margin(cushion, lower, value, magnitude + inside)
        upper += margin(cushion, upper, value, magnitude + inside)
        equation.exit, equation.magnitude, left = widen(exits), widen(magnitude), left or exits > 0
        equation.value, equation.lower, equation.upper = widen(value), widen(lower), widen(upper)
    for place in range(first, last):
        state.rows[order[place]] = elimination.NONE
    system.account[0].error = np.inf if underflows else 2.0 * params.roundoff * (last - first)
    return left


@inlined
def gains(quotient: Quotient, state: State) -> bool:
    """Whether the block that the policy never leaves is proved to gain, once `evaluate` fails."""
    block, search, system = state.progress[0].block, state.search, state.system
    least, most = 0.0, 0.0
    for place in range(search.starts[block], search.starts[block + 1]):
        reward = quotient.model.rewards[state.choice[search.order[place]]]
        least, most = min(least, reward), max(most, reward)
    trip, doubt = system.equations[0], widen(-2.0 * system.account[0].error)
    return most > 0.0 and (least == 0.0 or plus(trip.lower, times(doubt, trip.magnitude)).real > 0)


@kernel
def evaluate(quotient: Quotient, params: Params, state: State) -> bool:
    """Go on through the policy's blocks, up to JUDGE or CORE. False if the policy never ends."""
    progress, search, system = state.progress[0], state.search, state.system
    alone = max(1.0, progress.cushion) * params.roundoff
    while progress.block < progress.n_blocks:
        first, last = (
            np.int64(search.starts[progress.block]),
            np.int64(search.starts[progress.block + 1]),
        )
        if last - first == 1:
            here = int(np.int64(search.order[first]))
            value, lower, upper, magnitude = backup(
                quotient, state.estimates, int(np.int64(state.choice[here]))
            )
            _note(state, here, alone, value, lower, upper, magnitude)
        else:
            account = system.account[0]
            if progress.stage == EVALUATE:
                if not _load_block(quotient, params, state, int(first), int(last)):
                    if progress.aim != POLICY:
                        return False
                    progress.aim = GAIN
                    continue
                if progress.factored == progress.block + 1:
                    elimination.reduce_again(system)
                else:
                    progress.evaluation_work += elimination.reduce(system, params.dearest, True)
                if account.eliminated < account.size:
                    progress.stage, progress.factored = CORE, 0
                    return True
                progress.factored = progress.block + 1
            elimination.substitute(system)
            if progress.aim == GAIN:
                return False
            progress.stage, progress.error = EVALUATE, progress.error + account.error
            share = 2.0 * account.error if progress.aim == POLICY else 0.0
            for row in range(last - first):
                found, here = system.equations[row], int(np.int64(search.order[first + row]))
                value, lower, upper = narrow(found.value), narrow(found.lower), narrow(found.upper)
                _note(state, here, share, value, lower, upper, narrow(found.magnitude))
        progress.block += 1
    progress.stage = JUDGE
    return True
