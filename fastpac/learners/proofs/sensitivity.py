"""How errors in the backups of a policy's own pairs reach its values and the actions' advantages.

With h the guessed values and e those errors, the policy is worth h + G e, where G holds its
discounted visits in the observed model. So errors that two actions share cancel in an advantage,
however slowly the chain mixes.
"""

import numpy as np

from fastpac.core import workers
from fastpac.learners.proofs.arena import Arena
from fastpac.learners.proofs.observed import Vector
from fastpac.mdps.dynamics import UNIT_ROUNDOFF
from fastpac.planning.structure import Choice

MAX_STATES = 1000
_MOST_PRODUCTS = 5 * 10**9
_MOST_CELLS = 10**7


def is_affordable(arena: Arena) -> bool:
    cells = arena.n_pairs * arena.n_states
    within = cells <= _MOST_CELLS and cells * arena.n_states <= _MOST_PRODUCTS
    return within and arena.n_states <= MAX_STATES


class Sensitivity:
    """G need not be exact: what it misses is measured, and added to every bound."""

    def __init__(self, arena: Arena, choice: Choice) -> None:
        evidence, size, gamma = arena.evidence, arena.n_states, arena.terms.gamma
        lasting = (evidence.successors < size) & (arena.pair_of < arena.n_pairs)
        steps = np.zeros((arena.n_pairs, size))
        steps[arena.pair_of[lasting], evidence.successors[lasting]] = (
            gamma * evidence.shares[lasting]
        )
        own, identity = (
            steps.take(choice, axis=0, mode="clip") * arena.acting[:, None],
            np.eye(size),
        )
        self._visits = np.linalg.inv(identity - (1 - 1e-9 * (gamma == 1)) * own)
        workers.checkpoint()
        self._missed = abs(identity - self._visits + self._visits @ own)
        self._effects = steps @ self._visits - self._visits[arena.owners]
        workers.checkpoint()
        self.leverage = abs(self._effects)
        """For each pair and state: how far an error there can move the pair's advantage."""
        self._reach = abs(self._visits)
        self._usual = np.partition(self._visits, size // 2, axis=0)[size // 2]
        self._unusual = abs(self._visits - self._usual)
        self._roundoff = 8 * (size + 4) * UNIT_ROUNDOFF * float(self._reach.sum(axis=1).max())

    def slack(self, distances: Vector, over: Vector, under: Vector) -> float:
        """What any bound below needs on top, if the values are within `distances` of the guess."""
        size = distances.max() + abs(over).max() + abs(under).max()
        return float(2 * (self._missed @ distances).max() + self._roundoff * size)

    def of_values(self, over: Vector, under: Vector) -> tuple[Vector, Vector]:
        """The least and most of G e, for errors between -`under` and `over`."""
        middle, radius = self._visits @ ((over - under) / 2), self._reach @ ((over + under) / 2)
        return middle - radius, middle + radius

    def of_advantages(self, over: Vector, under: Vector) -> Vector:
        return self._effects @ ((over - under) / 2) + self.leverage @ ((over + under) / 2)

    def of_differences(self, over: Vector, under: Vector) -> tuple[Vector, float]:
        """How far G e can be from one common shift, in each state; and how large that can be."""
        sizes = np.maximum(abs(over), abs(under))
        return self._unusual @ sizes, float(abs(self._usual) @ sizes)
