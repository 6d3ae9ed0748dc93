"""Track-and-Stop: Garivier and Kaufmann (2016), with D-tracking and a Jeffreys-mixture threshold.

    repeat:
        if an arm has fewer than sqrt(t) - n/2 pulls: pull it
        else:
            weights = the optimal proportions, were the means so far the true ones
            pull the arm that is furthest below t * weights
        leader = the arm with the highest mean
        if separation(leader, rival) > log_goal + R[leader] + R[rival] for every rival:
            return the leader

R is `mixture_regret`. By Ville's inequality on the product of two arms' mixtures, a wrong leader
passes with probability at most delta, for log_goal = ln((n - 1) / delta).

Paper: w* is `weights`, N_a(t) `issued`, Z_{a,b}(t) `separation`, and beta(t, delta) the right side.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.divergence import mixture_regret, optimal_weights, separation
from fastpac_kernels.bandits.run import FINISHED, Run, finish_with_leader
from fastpac_kernels.bandits.singles import NOTHING, one_at_a_time, start
from fastpac_kernels.core.arrays import Flags, Floats, private_zeros
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records


class Params(NamedTuple):
    epsilon: float
    log_goal: float
    max_pulls: int
    """Of one arm."""
    heuristic: bool
    """Whether ln(1 + ln t), which has no proof, stands in for the two arms' R."""


class Progress(Record):
    absorbed: float
    reweigh_at: float  # the scores after which the weights are next worked out
    hardest_rival: int  # the one that held up the stopping test last time


class State(NamedTuple):
    progress: Records[Progress]
    issued: Floats
    means: Floats
    regrets: Floats
    smoothed_means: Floats
    """Kept away from 0 and 1, as `optimal_weights` needs."""
    weights: Floats


def new_state(n_arms: int, params: Params) -> State:
    return State(new_records(Progress), *(private_zeros(n_arms, np.float64) for _ in range(5)))


@inlined
def begin(run: Run, params: Params, state: State) -> None:
    start(run, state.issued)
    progress = state.progress[0]
    progress.absorbed, progress.reweigh_at, progress.hardest_rival = 0.0, 0.0, 0
    for arm in range(len(run.arms)):
        state.means[arm] = state.regrets[arm] = state.weights[arm] = 0.0


@inlined
def _beats(run: Run, params: Params, state: State, rival: int, epsilon: float) -> bool:
    leader, means = run.status[0].arm, state.means
    if rival == leader:
        return True
    if run.pulls[leader] == 0 or run.pulls[rival] == 0:
        return False
    penalty = state.regrets[leader] + state.regrets[rival]
    if params.heuristic:
        penalty = math.log(1.0 + math.log(state.progress[0].absorbed))
    evidence = separation(
        float(run.pulls[leader]), means[leader], float(run.pulls[rival]), means[rival], epsilon
    )
    return evidence > params.log_goal + penalty


@inlined
def absorb(run: Run, params: Params, state: State, arm: int, score: float) -> None:
    progress, means, pulls = state.progress[0], state.means, float(run.pulls[arm])
    run.status[0].in_flight -= 1
    progress.absorbed += 1.0
    means[arm] = min(1.0, max(0.0, run.totals[arm] / pulls))
    state.regrets[arm] = mixture_regret(pulls, means[arm])
    leader = 0
    for other in range(len(means)):
        leader = other if means[other] > means[leader] else leader
    run.status[0].arm = leader
    for step in range(len(means)):
        rival = (progress.hardest_rival + step) % len(means)
        if not _beats(run, params, state, rival, params.epsilon):
            progress.hardest_rival = rival
            return
    finish_with_leader(run, FINISHED)


@inlined
def choose(run: Run, params: Params, state: State) -> int:
    """The weights are worked out again each time that the pulls have grown by a few percent."""
    progress, issued, weights = state.progress[0], state.issued, state.weights
    size, total, neglected = len(issued), progress.absorbed + run.status[0].in_flight, 0
    for arm in range(size):
        neglected = arm if issued[arm] < issued[neglected] else neglected
    chosen = neglected
    if issued[neglected] > max(0.0, math.sqrt(total) - size / 2):
        if progress.absorbed >= progress.reweigh_at:
            smoothed, best = state.smoothed_means, 0
            for arm in range(size):
                smoothed[arm] = (run.totals[arm] + 0.5) / (run.pulls[arm] + 1.0)
                best = arm if smoothed[arm] > smoothed[best] else best
            optimal_weights(smoothed, best, params.epsilon, 12, weights)
            progress.reweigh_at = 1.03 * progress.absorbed + size / 2
        for arm in range(size):
            if total * weights[arm] - issued[arm] > total * weights[chosen] - issued[chosen]:
                chosen = arm
    return chosen if issued[chosen] < params.max_pulls else NOTHING


@kernel
def standing(run: Run, params: Params, state: State, rivals: Flags) -> float:
    proved = params.epsilon
    for arm in range(len(rivals)):
        rivals[arm] = not _beats(run, params, state, arm, params.epsilon)
        low, high = proved, (proved if _beats(run, params, state, arm, proved) else 1.0)
        while high - low > 1e-4 * high:
            middle = 0.5 * (low + high)
            beaten = _beats(run, params, state, arm, middle)
            low, high = (low, middle) if beaten else (middle, high)
        proved = high
    return proved


@inlined
def advance(run: Run, params: Params, state: State) -> None:
    one_at_a_time(begin, absorb, choose, run, params, state)
