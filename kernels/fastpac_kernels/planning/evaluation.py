"""A policy's values within one component, block by block of the policy's own graph."""

import numpy as np

from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.planning import sparse_elimination as elimination
from fastpac_kernels.planning.components import UNSEEN, sort_components
from fastpac_kernels.planning.estimates import (
    CORE,
    EVALUATE,
    JUDGE,
    POLICY,
    Params,
    State,
    backup,
    margin,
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
    if state.progress[0].aim == POLICY:
        estimate.value = value
    estimate.lower = lower - margin(share, lower, value, magnitude)
    estimate.upper = upper + margin(share, upper, value, magnitude)


@kernel
def _load_block(quotient: Quotient, params: Params, state: State, first: int, last: int) -> bool:
    """Set up the equations of a block of the policy. False if the policy never leaves it."""
    model, system, order = quotient.model, state.system, state.search.order
    cushion, left = state.progress[0].cushion * params.roundoff, False
    underflows = False
    elimination.open_system(system, last - first)
    for place in range(first, last):
        state.rows[order[place]] = place - first
    for row in range(last - first):
        pair, equation = state.choice[order[first + row]], system.equations[row]
        value = lower = upper = model.rewards[pair]
        exits, magnitude, inside = quotient.exits[pair], quotient.sizes[pair], 0.0
        elimination.open_row(system, row, int(np.int64(model.rows[pair + 1] - model.rows[pair])))
        for entry in range(model.rows[pair], model.rows[pair + 1]):
            target, chance = model.targets[entry], model.chances[entry]
            after = state.estimates[target]
            if state.rows[target] != elimination.NONE:
                elimination.add_move(system, row, int(state.rows[target]), chance)
                inside += chance * abs(after.value)
            else:
                exits, magnitude = exits + chance, magnitude + chance * abs(after.value)
                value += chance * after.value
                for side in (after.value, after.lower, after.upper):
                    underflows |= side != 0.0 and chance * abs(side) < 1e-305
                lower, upper = lower + chance * after.lower, upper + chance * after.upper
        elimination.close_row(system, row)
        if cushion > 0.0:
            lower -= margin(cushion, lower, value, magnitude + inside)
            upper += margin(cushion, upper, value, magnitude + inside)
        equation.exit, equation.magnitude, left = exits, magnitude, left or exits > 0.0
        equation.value, equation.lower, equation.upper = value, lower, upper
    for place in range(first, last):
        state.rows[order[place]] = elimination.NONE
    system.account[0].error = np.inf if underflows else 2.0 * params.roundoff * (last - first)
    return left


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
                    return False
                progress.evaluation_work += elimination.reduce(system)
                if account.eliminated < account.size:
                    progress.stage = CORE
                    return True
            elimination.substitute(system)
            progress.stage, progress.error = EVALUATE, progress.error + account.error
            share = 2.0 * account.error if progress.aim == POLICY else 0.0
            for row in range(last - first):
                found, here = system.equations[row], int(np.int64(search.order[first + row]))
                _note(state, here, share, found.value, found.lower, found.upper, found.magnitude)
        progress.block += 1
    progress.stage = JUDGE
    return True
