"""Bounds on a policy's values, the optimal ones and the loss. Each tightens the others.

V* - V^policy is the optimal value under rewards that are the policy's advantages, and those are 0
for its own actions. So upper bounds on the other actions' advantages bound the loss.
"""

import numpy as np

from fastpac.core import workers
from fastpac.learners.proofs.arena import UNFOUND, Arena, Settled
from fastpac.learners.proofs.episodes import bound_best_total
from fastpac.learners.proofs.estimates import Guess, cautious_rewards
from fastpac.learners.proofs.evidence import stretches
from fastpac.learners.proofs.observed import Vector
from fastpac.learners.proofs.sensitivity import Sensitivity, is_affordable
from fastpac.planning.structure import Mask
from fastpac_kernels.learners.backup_errors import Errors, Frame, narrow_errors
from fastpac_kernels.learners.tally import SUCCESSOR_BITS

_MOST_PASSES = 12


class Bounds:
    """It starts from finite true bounds, and every step leaves them true."""

    hopeful: Settled
    """The last sweeps of `upper`."""
    rivals: Settled
    """Those of `loss`."""
    advantages: Vector

    def __init__(
        self, arena: Arena, guessed: Guess, lower: Vector, upper: Vector, loss: Vector
    ) -> None:
        self.arena, self.choice, self._centre = arena, guessed.choice, guessed.values
        self.own, self._all = arena.taken_by(self.choice), arena.taken_by(None)
        self._rounding = arena.rounding(lower, upper, self._centre)
        self._rewards = cautious_rewards(arena)
        self._evidence = arena.evidence._replace(rewards=self._rewards)
        backups = self._rewards + arena.means(self._centre)
        self._guessed_advantages = backups - self._centre[arena.owners]
        self._shared = self._shared_with_policy()
        self.errors = Errors(*np.full((3, arena.n_pairs), np.inf))
        self.sensitivity = Sensitivity(arena, self.choice) if is_affordable(arena) else None

        self.hopeful = self._settle(1, arena.evidence.reward_highs, self._all, upper)
        self.upper = self._own_upper = self.hopeful.values
        self.lower = self._settle(-1, arena.evidence.reward_lows, self.own, lower).values
        self._most_backups = self.hopeful.backups
        self.loss = np.minimum(loss, self.gaps)

    @property
    def gaps(self) -> Vector:
        return np.maximum(self.upper - self.lower, 0)

    def tighten(self) -> None:
        for _ in range(_MOST_PASSES):
            gaps, loss = self.gaps, self.loss
            self._narrow(self._centre - self.lower, self.upper - self._centre)
            self._bound_loss(self._bound_values())
            self.upper = np.minimum(self.upper, self._own_upper + self.loss + self._rounding)
            self.loss = np.minimum(self.loss, self.gaps)
            gained = max((gaps - self.gaps).max(), (loss - self.loss).max())
            narrowest = max(self.arena.scale, self.gaps[:-2][self.arena.acting].min() / 4)
            if gained <= 4 * self.arena.precision * narrowest:
                return

    def _settle(
        self, sign: int, rewards: Vector, usable: Mask, start: Vector, as_observed: bool = False
    ) -> Settled:
        return self.arena.settle(
            sign, rewards, usable, start, self._centre, self._rounding, as_observed=as_observed
        )

    def _narrow(self, below: Vector, above: Vector) -> None:
        arena, centre = self.arena, self._centre
        below, above = np.maximum(below, 0), np.maximum(above, 0)
        extremes = (centre - below).min(), (centre + above).max(), self.loss.max()
        frame = Frame(centre, below, above, self.loss, *map(float, extremes))
        job = self._evidence, frame, self.errors, arena.terms.gamma, arena.bet_goal
        rounding = 4 * arena.rounding(below, above) + 4 * self._rounding
        for first, last in stretches(arena.n_pairs, 10 * (len(arena.pair_of) + arena.n_pairs)):
            workers.checkpoint()
            narrow_errors(*job, rounding, first, last)

    def _own_errors(self) -> tuple[Vector, Vector]:
        """By state: how far the true backup of the policy's pair is over or under the guess."""
        residual, errors = self._guessed_advantages, self.errors
        over, under = (
            ends.take(self.choice, mode="clip") * self.arena.acting
            for ends in (errors.over + residual, errors.under - residual)
        )
        return over, under

    def _bound_values(self) -> Vector:
        """Returns what it learns of the advantages on the way."""
        centre, errors, sensitivity = self._centre, self.errors, self.sensitivity
        advantages = np.full(self.arena.n_pairs, np.inf)
        if sensitivity is not None:
            distances = np.maximum(abs(centre - self.lower), abs(self._own_upper - centre))
            slack = sensitivity.slack(distances[:-2], *self._own_errors()) + self._rounding
            apart, shift = sensitivity.of_differences(*self._own_errors())
            apart = np.append(apart, [shift, shift + distances[UNFOUND]]) + slack
            self._narrow(apart, apart + self.loss)
            own_errors = self._own_errors()
            least, most = sensitivity.of_values(*own_errors)
            self.lower = np.maximum(
                self.lower, np.append(centre[:-2] + least - slack, [-np.inf] * 2)
            )
            most = np.append(centre[:-2] + most + slack, [np.inf] * 2)
            self._own_upper = np.minimum(self._own_upper, most)
            self.upper = np.minimum(self.upper, self._own_upper + self.loss + self._rounding)
            advantages = self._guessed_advantages + errors.over + slack
            advantages += sensitivity.of_advantages(*own_errors)
        rewards = self._rewards
        if self.arena.terms.is_total:  # sweeps alone stall where a policy can roam
            total = bound_best_total(self.arena, rewards + errors.best_over, centre)
            self.upper = np.minimum(self.upper, total)
        self.hopeful = self._settle(1, rewards + errors.best_over, self._all, self.upper, True)
        self.upper = self.hopeful.values
        self._most_backups = np.minimum(self._most_backups, self.hopeful.backups)
        self.lower = self._settle(-1, rewards - errors.under, self.own, self.lower, True).values
        start = np.minimum(self._own_upper, self.upper)
        self._own_upper = self._settle(1, rewards + errors.over, self.own, start, True).values
        return advantages

    def _shared_with_policy(self) -> Vector:
        """The part of each entry's share that the policy's pair in that state has too."""
        arena, evidence = self.arena, self.arena.evidence
        keys = arena.pair_of.astype(np.int64) << SUCCESSOR_BITS | evidence.successors
        own_pairs = self.choice[arena.owners].take(arena.pair_of, mode="clip").astype(np.int64)
        wanted = own_pairs << SUCCESSOR_BITS | evidence.successors
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.minimum(evidence.shares, evidence.shares[places]) * (keys[places] == wanted)

    def _bound_loss(self, advantages: Vector) -> None:
        arena, errors, owners = self.arena, self.errors, self.arena.owners
        below, above = self._centre - self.lower, self._own_upper - self._centre
        common = arena.sums(self._shared * (below + above).take(arena.evidence.successors))
        most = self._guessed_advantages + errors.over + arena.means(above)
        least = self._guessed_advantages - errors.under - arena.means(below)
        between = most - least[self.choice[owners]] - arena.terms.gamma * common
        advantages = np.minimum(
            advantages, np.minimum(between, self._most_backups - self.lower[owners])
        )
        self.advantages = np.where(self.own, 0, advantages + 8 * self._rounding)
        if self.loss[UNFOUND] == 0 and (self.advantages[~self.own] < 0).all():
            self.loss = np.zeros(len(self.loss))
        elif arena.terms.gamma < 1:
            each_step = max(self.advantages.max(), 0) / (1 - arena.terms.gamma) * (1 + 1e-12)
            self.loss = np.minimum(self.loss, each_step + self.loss[UNFOUND])
        zero = np.zeros(len(self.loss))
        self.rivals = arena.settle(1, self.advantages, self._all, self.loss, zero, self._rounding)
        self.loss = np.maximum(self.rivals.values, 0)

    def exposure(self, weights: Vector) -> Vector:
        """By state: how much an error in its backup counts in the advantages, so weighted."""
        if self.sensitivity is not None:
            return weights @ self.sensitivity.leverage
        arena, evidence, size = self.arena, self.arena.evidence, self.arena.n_states + 1
        by_state = np.bincount(arena.owners, weights, arena.n_states)
        both = np.append(weights + self.own * by_state[arena.owners], 0)[arena.pair_of]
        apart = both * evidence.shares - 2 * np.append(weights, 0)[arena.pair_of] * self._shared
        mass = arena.terms.gamma * np.bincount(evidence.successors, apart, size).clip(0)
        return by_state + arena.visits(self.choice, mass)
