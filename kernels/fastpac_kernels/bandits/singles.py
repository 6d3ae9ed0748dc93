"""What the algorithms that decide after every score have in common.

They can have many pulls in flight. So besides `advance`, such a module has four kernels, which
all take `(run, params, state)` first:

- `begin()` sets up the state.
- `choose()` names the arm to pull next, or NOTHING.
- `absorb(arm, score)` takes in a score that has just been booked. Scores come in the order asked.
- `standing(rivals)` marks the arms not yet ruled out, and returns the epsilon proved.

The leader is kept in `status.arm`, and `state.issued` counts the pulls asked of each arm. An
algorithm that can absorb an unknown score, NaN, also has `revise(arm, turn, score)`, for when that
score becomes known.
"""

from collections.abc import Callable
from typing import Any

from fastpac_kernels.bandits.run import OUT_OF_BUDGET, RUNNING, Run, ask, finish_with_leader
from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.jit import inlined

NOTHING = -1


@inlined
def start(run: Run, issued: Floats) -> None:
    issued[:] = 0.0
    run.status[0].arm, run.status[0].keeps_leader = 0, True


@inlined
def issue(run: Run, issued: Floats, arm: int) -> None:
    issued[arm] += 1.0
    run.status[0].in_flight += 1


@inlined
def one_at_a_time(
    begin: Callable[[Run, Any, Any], None],
    absorb: Callable[[Run, Any, Any, int, float], None],
    choose: Callable[[Run, Any, Any], int],
    run: Run,
    params: Any,
    state: Any,
) -> None:
    """The `advance` of such an algorithm, for drivers that answer each pull before the next."""
    if run.status[0].blocks == 0:
        begin(run, params, state)
    else:
        absorb(run, params, state, int(run.arms[0]), run.sums[0])
    if run.status[0].outcome == RUNNING:
        arm = choose(run, params, state)
        if arm == NOTHING:
            finish_with_leader(run, OUT_OF_BUDGET)
        else:
            issue(run, state.issued, arm)
            run.arms[0] = arm
            ask(run, 1, 1)
