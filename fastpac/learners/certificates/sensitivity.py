"""How errors in a policy's backups carry over to its values, and to its rivals' advantages.

With G its matrix of discounted visits, errors e move the values by G e. A small model has G in
full. A large one works out, for some rivals, only the part that each of them feels.
"""

from collections.abc import Iterator

import numpy as np

from fastpac.core import workers
from fastpac.core.arrays import Floats, Ints, Unsigned
from fastpac.learners.certificates.interval_mdp import IntervalMDP
from fastpac.mdps.dynamics import UNIT_ROUNDOFF
from fastpac_kernels.learners import sensitivity as kernels
from fastpac_kernels.learners.sensitivity import LANES, OwnErrors

MAX_STATES = 1000
_MOST_PRODUCTS = 5 * 10**9
_MOST_CELLS = 10**7
_WORK_A_CALL = 10**6
_WORK_AN_ENTRY, _LEAST_WORK, _MOST_WORK = 1000, 10**7, 10**9
"""In transitions followed, by a whole block of rivals."""


def is_affordable(imdp: IntervalMDP) -> bool:
    cells = imdp.n_pairs * imdp.n_states
    within = cells <= _MOST_CELLS and cells * imdp.n_states <= _MOST_PRODUCTS
    return within and imdp.n_states <= MAX_STATES


class Sensitivity:
    """G need not be exact: what it misses is measured, and added to every bound."""

    def __init__(self, imdp: IntervalMDP, choice: Unsigned) -> None:
        evidence, size, gamma = imdp.evidence, imdp.n_states, imdp.assumptions.gamma
        lasting = (evidence.successors < size) & (imdp.pair_of < imdp.n_pairs)
        steps = np.zeros((imdp.n_pairs, size))
        steps[imdp.pair_of[lasting], evidence.successors[lasting]] = (
            gamma * evidence.shares[lasting]
        )
        own, identity = (
            steps.take(choice, axis=0, mode="clip") * imdp.acting[:, None],
            np.eye(size),
        )
        self._visits = np.linalg.inv(identity - (1 - 1e-9 * (gamma == 1)) * own)
        workers.checkpoint()
        self._missed = abs(identity - self._visits + self._visits @ own)
        self._effects = steps @ self._visits - self._visits[imdp.owners]
        workers.checkpoint()
        self.leverage = abs(self._effects)
        """For each pair and state: how far an error there can move the pair's advantage."""
        self._reach = abs(self._visits)
        self._usual = np.partition(self._visits, size // 2, axis=0)[size // 2]
        self._unusual = abs(self._visits - self._usual)
        self._roundoff = 8 * (size + 4) * UNIT_ROUNDOFF * float(self._reach.sum(axis=1).max())

    def slack(self, distances: Floats, over: Floats, under: Floats) -> float:
        """What any bound below needs on top, if the values are within `distances` of the guess."""
        size = distances.max() + abs(over).max() + abs(under).max()
        return float(2 * (self._missed @ distances).max() + self._roundoff * size)

    def of_values(self, over: Floats, under: Floats) -> tuple[Floats, Floats]:
        """The least and most of G e, for errors between -`under` and `over`."""
        middle, radius = self._visits @ ((over - under) / 2), self._reach @ ((over + under) / 2)
        return middle - radius, middle + radius

    def of_advantages(self, over: Floats, under: Floats) -> Floats:
        return self._effects @ ((over - under) / 2) + self.leverage @ ((over + under) / 2)

    def of_differences(self, over: Floats, under: Floats) -> tuple[Floats, float]:
        """How far G e can be from one common shift, in each state; and how large that can be."""
        sizes = np.maximum(abs(over), abs(under))
        return self._unusual @ sizes, float(abs(self._usual) @ sizes)


class SparseSensitivity:
    """Its memory follows the states, and its time is limited to some multiple of the model's size.

    `direct` is the error of each pair and of the policy's pair beside it.
    """

    def __init__(self, imdp: IntervalMDP, own: OwnErrors, direct: Floats, effort: float) -> None:
        self._imdp, self._own, self._direct = imdp, own, direct
        self._paths = kernels.new_paths(imdp.n_states)
        self._work = int(min(_LEAST_WORK + _WORK_AN_ENTRY * len(imdp.pair_of), _MOST_WORK, effort))

    def _blocks(self, rivals: Ints, enough: Floats, work: int) -> Iterator[tuple[Ints, int]]:
        """Each block once it has been followed, with the work so far."""
        imdp, paths, gamma, spent = self._imdp, self._paths, self._imdp.assumptions.gamma, 0
        for first in range(0, len(rivals), LANES):
            block, most = rivals[first : first + LANES], min(work, spent + work // 4)
            paths.direct[: len(block)], paths.enough[: len(block)] = (
                self._direct[block],
                enough[block],
            )
            kernels.set_out(imdp.evidence, paths, gamma, self._own.choice, block, imdp.owners)
            left = 0
            while left <= 0 and spent < most:
                workers.checkpoint()
                left = kernels.follow(imdp.evidence, paths, self._own, gamma, _WORK_A_CALL)
                spent += _WORK_A_CALL - left + 1000
            yield block, spent
            if spent >= work:
                return

    def of_advantages(self, rivals: Ints, enough: Floats, *, all_or_none: bool) -> Floats:
        """As `Sensitivity`'s, for as many rivals as there is time for; infinite for the rest.

        A bound below `enough` need be no tighter.
        """
        bounds, paths, done = np.full(self._imdp.n_pairs, np.inf), self._paths, 0
        size = sum(float(abs(each).max()) for each in self._own[1:])
        for block, spent in self._blocks(rivals, enough, self._work):
            steps, touched = int(paths.course[0].sweeps) + 2, int(paths.course[0].touched)
            rounding = 16 * UNIT_ROUNDOFF * steps * (touched + steps) * size
            bounds[block] = (paths.settled + paths.unsettled)[: len(block)] + rounding
            done += len(block)
            if all_or_none and done > 3 * LANES and spent / done > self._work / len(rivals):
                break
        return bounds

    def exposure(self, weights: Floats) -> Floats:
        """By state, for the rivals that carry most of the weight."""
        exposure, rivals = np.zeros(self._imdp.n_states), np.argsort(-weights, kind="stable")
        count = np.searchsorted(np.cumsum(weights[rivals]), 0.99 * weights.sum()) + 1
        rivals, never, done = np.sort(rivals[:count]), np.full(len(weights), -np.inf), 0.0
        for block, _ in self._blocks(rivals, never, self._work):
            kernels.add_exposure(self._paths, weights[block], exposure)
            done += weights[block].sum()
        return exposure * (weights.sum() / done if done else 0.0)
