"""Bounds on a policy's values, the optimal ones and the loss. Each tightens the others.

V* - V^policy is the optimal value under rewards that are the policy's advantages, and those are 0
for its own actions. So upper bounds on the other actions' advantages bound the loss.
"""

import numpy as np

from fastpac.core import workers
from fastpac.core.arrays import Flags, Floats
from fastpac.learners.certificates.estimates import Guess, cautious_rewards
from fastpac.learners.certificates.evidence import stretches
from fastpac.learners.certificates.interval_mdp import UNFOUND, IntervalMDP, Settled
from fastpac.learners.certificates.sensitivity import Sensitivity, SparseSensitivity, is_affordable
from fastpac.learners.certificates.totals import bound_best_total
from fastpac.learners.problems.problem import Starts
from fastpac_kernels.learners.backup_errors import Errors, Frame, narrow_errors
from fastpac_kernels.learners.sensitivity import OwnErrors
from fastpac_kernels.learners.tally import SUCCESSOR_BITS

_MOST_PASSES = 12


class Bounds:
    """It starts from finite true bounds, and every step leaves them true."""

    hopeful: Settled
    """The last sweeps of `upper`."""
    rivals: Settled
    """Those of `loss`."""
    advantages: Floats

    def __init__(
        self, imdp: IntervalMDP, guessed: Guess, lower: Floats, upper: Floats, loss: Floats
    ) -> None:
        self.imdp, self.choice, self._centre = imdp, guessed.choice, guessed.values
        self.own, self._all = imdp.taken_by(self.choice), imdp.taken_by(None)
        self._rounding = imdp.rounding(lower, upper, self._centre)
        self._rewards = cautious_rewards(imdp)
        self._evidence = imdp.evidence._replace(rewards=self._rewards)
        backups = self._rewards + imdp.means(self._centre)
        self._guessed_advantages = backups - self._centre[imdp.owners]
        self._shared = self._shared_with_policy()
        self.errors = Errors(*np.full((3, imdp.n_pairs), np.inf))
        self.sensitivity = Sensitivity(imdp, self.choice) if is_affordable(imdp) else None
        self._sparse: SparseSensitivity | None = None
        self._followed = np.full(imdp.n_pairs, np.inf)
        """What that proves of the advantages."""

        self.hopeful = self._settle(1, imdp.evidence.reward_highs, self._all, upper)
        self.upper = self._own_upper = self.hopeful.values
        self.lower = self._settle(-1, imdp.evidence.reward_lows, self.own, lower).values
        self._most_backups = self.hopeful.backups
        self.loss = np.minimum(loss, self.gaps)

    @property
    def gaps(self) -> Floats:
        return np.maximum(self.upper - self.lower, 0)

    def tighten(self) -> None:
        for _ in range(_MOST_PASSES):
            gaps, loss = self.gaps, self.loss
            self._narrow(self._centre - self.lower, self.upper - self._centre)
            self._bound_loss(self._bound_values())
            self.upper = np.minimum(self.upper, self._own_upper + self.loss + self._rounding)
            self.loss = np.minimum(self.loss, self.gaps)
            gained = max((gaps - self.gaps).max(), (loss - self.loss).max())
            narrowest = max(self.imdp.scale, self.gaps[:-2][self.imdp.acting].min() / 4)
            if gained <= 4 * self.imdp.precision * narrowest:
                return

    def follow_rivals(self, starts: Starts | None, effort: float) -> None:
        """Tighten the loss of a model that is too large for `Sensitivity`, nearest the starts."""
        imdp, centre, (over, under) = self.imdp, self._centre, self._own_errors()
        itself = self._guessed_advantages + self.errors.over + 8 * self._rounding
        could_gain = self.advantages > 2 * (itself + under[imdp.owners]).clip(0)
        rivals = np.flatnonzero(could_gain & (imdp.evidence.visits[: imdp.n_pairs] > 0))
        if starts is not None:
            mass = starts.by_state(imdp.n_states)
            reach = imdp.visits(self.choice, mass) + imdp.visits(self.rivals.choice, mass)
            levels = np.frexp(reach[imdp.owners[rivals]] + 1e-300)[1] // 4
            rivals = rivals[np.argsort(-levels, kind="stable")]  # neighbours stay side by side
        own = OwnErrors(self.choice, over, under, self._own_upper - centre, centre - self.lower)
        direct = abs(self.errors.over) + abs(over + under)[imdp.owners]
        self._sparse = SparseSensitivity(imdp, own, direct, effort)
        effects = self._sparse.of_advantages(rivals, -itself, all_or_none=starts is None)
        self._followed = itself + effects
        self.tighten()

    def _settle(
        self, sign: int, rewards: Floats, usable: Flags, start: Floats, as_observed: bool = False
    ) -> Settled:
        return self.imdp.settle(
            sign, rewards, usable, start, self._centre, self._rounding, as_observed=as_observed
        )

    def _narrow(self, below: Floats, above: Floats) -> None:
        imdp, centre = self.imdp, self._centre
        below, above = np.maximum(below, 0), np.maximum(above, 0)
        extremes = (centre - below).min(), (centre + above).max(), self.loss.max()
        frame = Frame(centre, below, above, self.loss, *map(float, extremes))
        job = self._evidence, frame, self.errors, imdp.assumptions.gamma, imdp.bet_threshold
        rounding = 4 * imdp.rounding(below, above) + 4 * self._rounding
        for first, last in stretches(imdp.n_pairs, 10 * (len(imdp.pair_of) + imdp.n_pairs)):
            workers.checkpoint()
            narrow_errors(*job, rounding, first, last)

    def _own_errors(self) -> tuple[Floats, Floats]:
        """By state: how far the true backup of the policy's pair is over or under the guess."""
        residual, errors = self._guessed_advantages, self.errors
        over, under = (
            ends.take(self.choice, mode="clip") * self.imdp.acting
            for ends in (errors.over + residual, errors.under - residual)
        )
        return over, under

    def _bound_values(self) -> Floats:
        """Returns what it learns of the advantages on the way."""
        centre, errors, sensitivity = self._centre, self.errors, self.sensitivity
        advantages = self._followed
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
        if self.imdp.assumptions.is_total:  # sweeps alone stall where a policy can roam
            total = bound_best_total(self.imdp, rewards + errors.best_over, centre)
            self.upper = np.minimum(self.upper, total)
        self.hopeful = self._settle(1, rewards + errors.best_over, self._all, self.upper, True)
        self.upper = self.hopeful.values
        self._most_backups = np.minimum(self._most_backups, self.hopeful.backups)
        self.lower = self._settle(-1, rewards - errors.under, self.own, self.lower, True).values
        start = np.minimum(self._own_upper, self.upper)
        self._own_upper = self._settle(1, rewards + errors.over, self.own, start, True).values
        return advantages

    def _shared_with_policy(self) -> Floats:
        """The part of each entry's share that the policy's pair in that state has too."""
        imdp, evidence = self.imdp, self.imdp.evidence
        keys = imdp.pair_of.astype(np.int64) << SUCCESSOR_BITS | evidence.successors
        own_pairs = self.choice[imdp.owners].take(imdp.pair_of, mode="clip").astype(np.int64)
        wanted = own_pairs << SUCCESSOR_BITS | evidence.successors
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.minimum(evidence.shares, evidence.shares[places]) * (keys[places] == wanted)

    def _bound_loss(self, advantages: Floats) -> None:
        imdp, errors, owners = self.imdp, self.errors, self.imdp.owners
        below, above = self._centre - self.lower, self._own_upper - self._centre
        common = imdp.sums(self._shared * (below + above).take(imdp.evidence.successors))
        most = self._guessed_advantages + errors.over + imdp.means(above)
        least = self._guessed_advantages - errors.under - imdp.means(below)
        between = most - least[self.choice[owners]] - imdp.assumptions.gamma * common
        advantages = np.minimum(
            advantages, np.minimum(between, self._most_backups - self.lower[owners])
        )
        self.advantages = np.where(self.own, 0, advantages + 8 * self._rounding)
        if self.loss[UNFOUND] == 0 and (self.advantages[~self.own] < 0).all():
            self.loss = np.zeros(len(self.loss))
        elif imdp.assumptions.gamma < 1:
            each_step = max(self.advantages.max(), 0) / (1 - imdp.assumptions.gamma) * (1 + 1e-12)
            self.loss = np.minimum(self.loss, each_step + self.loss[UNFOUND])
        zero = np.zeros(len(self.loss))
        self.rivals = imdp.settle(1, self.advantages, self._all, self.loss, zero, self._rounding)
        self.loss = np.maximum(self.rivals.values, 0)

    def exposure(self, weights: Floats) -> Floats:
        """By state: how much an error in its backup counts in the advantages, so weighted."""
        if self.sensitivity is not None:
            return weights @ self.sensitivity.leverage
        is_followed = np.isfinite(self._followed)
        if self._sparse is None or not (weights * is_followed).any():
            return self._rough_exposure(weights)
        followed = self._sparse.exposure(weights * is_followed)
        return followed + self._rough_exposure(weights * ~is_followed)

    def _rough_exposure(self, weights: Floats) -> Floats:
        """If only the successors that two actions share cancel."""
        imdp, evidence, size = self.imdp, self.imdp.evidence, self.imdp.n_states + 1
        by_state = np.bincount(imdp.owners, weights, imdp.n_states)
        both = np.append(weights + self.own * by_state[imdp.owners], 0)[imdp.pair_of]
        apart = both * evidence.shares - 2 * np.append(weights, 0)[imdp.pair_of] * self._shared
        mass = imdp.assumptions.gamma * np.bincount(evidence.successors, apart, size).clip(0)
        return by_state + imdp.visits(self.choice, mass)
