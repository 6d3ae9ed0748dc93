"""Models of the kinds that are verified: a randomised protocol with a counter, and back-off."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastpac as fp

Outcomes = Iterator[tuple[float, Any, float]]

FLIP, LOWER, RAISE, LOOK, TAILS, HEADS = range(6)
DRAWING = -1


def shared_coin(n_processes: int, barrier: int) -> tuple[fp.MDP, NDArray[np.bool_]]:
    """Aspnes and Herlihy's shared coin, and the states in which the processes end up at odds.

    Each flips a coin, moves a common counter by it, and decides once it sees that past a barrier.
    The action is the process that moves next.
    """

    def outcomes(state: tuple[int, ...], process: int) -> Outcomes:
        counter, phase = state[-1], state[process]
        if phase == FLIP:
            moves = [(LOWER, counter), (RAISE, counter)]
        elif phase == LOOK:
            decided = HEADS if counter > 0 else TAILS
            moves = [(decided if abs(counter) >= barrier else FLIP, counter)]
        else:
            moves = [(LOOK, counter + (1 if phase == RAISE else -1))]
        for after, count in moves:
            yield 1 / len(moves), (*state[:process], after, *state[process + 1 : -1], count), 1.0

    def undecided(state: tuple[int, ...]) -> list[int]:
        return [process for process, phase in enumerate(state[:-1]) if phase < TAILS]

    mdp = fp.MDP.from_function(outcomes, (FLIP,) * n_processes + (0,), undecided)
    return mdp, np.array([set(state[:-1]) == {TAILS, HEADS} for state in mdp.states])


def back_off(n_packets: int, most_doublings: int) -> tuple[fp.MDP, NDArray[np.bool_]]:
    """Two stations on one lossy channel, and the states in which they have sent everything.

    A station is its packets left, its failures in a row and its slots to wait. After a failure it
    draws a wait from a window that has doubled. One that is ready may hold back. A slot costs 1.
    """

    def actions(state: Any) -> list[str]:
        if any(wait == DRAWING for _, _, wait in state):
            return ["draw"]
        ready = any(left and not wait for left, _, wait in state)
        return ["send", "hold"] if ready else ["hold"] if any(left for left, _, _ in state) else []

    def outcomes(state: Any, action: str) -> Outcomes:
        if action == "draw":
            who = int(state[0][2] != DRAWING)
            left, failures, _ = state[who]
            for wait in range(2**failures):
                yield 0.5**failures, (*state[:who], (left, failures, wait), *state[who + 1 :]), 0.0
            return
        sending = [action == "send" and left > 0 and wait == 0 for left, _, wait in state]
        success = 0.9 if sum(sending) == 1 else 0.0
        for chance, sent in ((success, True), (1 - success, False)):
            yield chance, tuple(map(after_slot, state, sending, [sent] * 2)), 1.0

    def after_slot(station: Any, sends: bool, sent: bool) -> tuple[int, int, int]:
        left, failures, wait = station
        if not sends:
            return left, failures, max(0, wait - 1)
        return (left - 1, 0, 0) if sent else (left, min(most_doublings, failures + 1), DRAWING)

    mdp = fp.MDP.from_function(outcomes, ((n_packets, 0, 0),) * 2, actions)
    return mdp, np.array([not any(left for left, _, _ in state) for state in mdp.states])
