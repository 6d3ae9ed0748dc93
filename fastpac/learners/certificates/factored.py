"""What a factored model's samples prove, and where more of them would tighten that."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastpac.core import seeds, workers
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.learners.certificates.allocation import FIRST_SAMPLES, levelled
from fastpac.learners.certificates.evidence import stretches
from fastpac.learners.certificates.proof import Proved
from fastpac.learners.problems.row_counts import RowCounts
from fastpac.learners.problems.state_space import StateActionSpace
from fastpac.mdps.dynamics import UNIT_ROUNDOFF
from fastpac.planning.factored import Band, Choose, best, following, greedy, settle
from fastpac.planning.factored_sums import Sums, at_best, at_worst, exactly
from fastpac_kernels.learners import row_allocation
from fastpac_kernels.planning.factored import Chances

_MOST_WORK = 10**11
"""In one bound. It is true after any number of sweeps, so a limit costs only its tightness."""
_CLOSENESS = 0.15
_FAIR_SHARE = 0.05
_LOWEST_LEVEL = 0.05
_MOST_PROBES = 4096


@dataclass(frozen=True, kw_only=True)
class FactoredProof(Proved):
    actions: Ints
    guessed: Floats

    @property
    def policy(self) -> Ints:
        return self.actions

    @property
    def values(self) -> Floats:
        return np.minimum(np.maximum(self.guessed, self.lower), self.upper)


class FactoredProver:
    """One run's. It keeps the last values of each kind, to start the next sweeps from."""

    def __init__(
        self, space: StateActionSpace, counts: RowCounts, gamma: float, seed: int, number: int
    ) -> None:
        self._space, self.counts, self._gamma, factors = space, counts, gamma, counts.factors
        # Within a study, the other cores have runs of their own.
        threads = workers.count_workers(None) if workers.stop_signal() is None else 1
        self._sums, self._starts = Sums(factors, threads), dict[str, Floats]()
        self._rng = seeds.generator(seed, number, seeds.ALGORITHM)
        self._stream = self._rng.integers(1, 2**63, 4, np.uint64)
        self._order = self._rng.permutation(space.n_actions)
        """Of actions that look exactly alike."""
        self._walked = np.empty(0, np.int64)
        """The pairs, by action and state, that the last bounds' policies took."""
        self._lows, self._highs = np.empty((2, factors.entries[-1]))

    def settle(
        self,
        name: str,
        chances: Chances,
        tolerance: float,
        choose: Choose = best,
        *,
        rewards: Floats | None = None,
        known: Flags | None = None,
        otherwise: float = 0.0,
    ) -> Band:
        start = self._starts.get(name, self._starts.get("guess"))
        sweeps = max(1000, _MOST_WORK // (self._sums.work + 10**6))
        job = self._sums, chances, self._gamma, choose, tolerance, sweeps
        band = settle(*job, rewards=rewards, start=start, known=known, otherwise=otherwise)
        self._starts[name] = band.middle
        return band

    @contextlib.contextmanager
    def leaving_no_trace(self) -> Iterator[None]:
        """So that a look at a run does not change it."""
        starts = dict(self._starts)
        yield
        self._starts = starts

    def policy_of(self, band: Band) -> Ints:
        return greedy(band.backups, self._order)

    def guess(self, tolerance: float) -> tuple[Ints, Floats]:
        """The best policy of the observed model, and its values. An untried row is at its worst."""
        counts, shares = self.counts, self.counts.shares()
        is_tried = (counts.tally.visits > 0).repeat(counts.factors.row_sizes)
        if is_tried.all():
            chances = exactly(shares)
        else:
            chances = at_worst(shares * is_tried, np.where(is_tried, shares, 1.0))
        band = self.settle("guess", chances, tolerance)
        return self.policy_of(band), band.middle

    def prove(
        self, delta: float, tolerance: float, policy: Ints, guessed: Floats, *, needs_loss: bool
    ) -> FactoredProof:
        """If the samples contradict the structure, only the range of the rewards is left."""
        space, contradiction = self._space, self.counts.contradiction()
        lowest, highest = (end / (1 - self._gamma) for end in space.reward_bounds)
        slack = 128 * UNIT_ROUNDOFF * max(abs(lowest), abs(highest))
        lower, upper = np.full((space.n_states, 2), [lowest - slack, highest + slack]).T.copy()
        loss = np.full(space.n_states, np.inf if space.has_choices else 0.0)
        if contradiction is None:
            self._set_intervals(delta)
            worst, hopeful = at_worst(self._lows, self._highs), at_best(self._lows, self._highs)
            lower = np.maximum(
                lower, self.settle("lower", worst, tolerance, following(policy)).lower
            )
            band = self.settle("upper", hopeful, tolerance)
            upper, self._backups = np.minimum(upper, band.upper), band.backups
            if needs_loss:
                loss = np.minimum(loss, self._bound_loss(band, lower, policy, tolerance, slack))
        return FactoredProof(
            space=space,
            n_states=space.n_states,
            delta=delta,
            lower=lower,
            upper=upper,
            loss=np.minimum(loss, (upper - lower).clip(0)),
            contradiction=contradiction,
            actions=policy,
            guessed=guessed,
        )

    def _set_intervals(self, delta: float) -> None:
        """Every entry takes the same share of delta. In a row of two, they make one claim."""
        factors, job = self.counts.factors, (self._lows, self._highs)
        claims = max(
            1, np.where(factors.row_sizes > 2, factors.row_sizes, factors.row_sizes - 1).sum()
        )
        log_threshold = math.log(claims) - math.log(delta)
        for first, last in stretches(factors.n_rows, 10 * len(self._lows)):
            workers.checkpoint()
            row_allocation.set_row_intervals(
                factors.entries, self.counts.tally, log_threshold, *job, first, last
            )

    def _bound_loss(
        self, band: Band, lower: Floats, policy: Ints, tolerance: float, slack: float
    ) -> Floats | float:
        """The optimal value under rewards that bound the advantages. The policy's own are 0.

        The band lifts every backup of a state alike, from those of its last sweep to those of V*.
        """
        advantages = band.backups + (band.upper - best(band.backups) - lower + slack)
        advantages[policy, np.arange(len(policy))] = 0
        most = best(advantages)
        if most.max() == 0:
            return 0.0
        if np.quantile(most, 0.1) > (1 - self._gamma) * (band.upper - lower).max():
            return np.inf
        self._backups = band.backups.copy()
        self._starts.setdefault("loss", most)
        chances = at_best(self._lows, self._highs)
        return self.settle("loss", chances, tolerance, rewards=advantages).upper.clip(0)

    def wanted(self, proof: FactoredProof, weights: Floats, growth: float) -> Floats:
        """By row, the samples that would best tighten this proof, which must be the last."""
        graph, tries, rng = self.counts.graph, self.counts.tally.visits, self._rng
        if not tries.any():
            return np.full(len(tries), float(FIRST_SAMPLES))
        costs, weights = np.zeros(len(tries)), weights / weights.sum()
        margin = _CLOSENESS * (1 - self._gamma) * float(weights @ proof.gaps)
        steps = int(min(10**6, 2000 + 10 * len(tries) + min(10**4, 20 / (1 - self._gamma))))
        work = 4 * sum(self.counts.factors.sizes) + len(graph.strides) + self._space.n_actions
        self._walked = rng.choice(len(weights), 2 * steps, p=weights)
        for values, policy, backups, origins in (
            (proof.upper, greedy(self._backups), self._backups.ravel(), self._walked[:steps]),
            (proof.lower, proof.policy, np.empty(0), self._walked[steps:]),
        ):
            walk = row_allocation.Walk(
                self._gamma, self._lows, self._highs, values, policy, backups, margin
            )
            for first, last in stretches(steps, steps * work // 10):
                workers.checkpoint()
                row_allocation.add_costs(graph, walk, origins[first:last], costs, self._stream)
        benefit = costs / np.maximum(tries, 1)
        benefit = benefit / benefit.max() if benefit.any() else np.ones(len(tries))
        wanted = levelled(tries, benefit, (growth - 1) * tries.sum(), FIRST_SAMPLES, _LOWEST_LEVEL)
        return np.maximum(wanted, np.ceil(_FAIR_SHARE * tries.mean()) - tries)

    def cover(self, lacks: Floats) -> Floats:
        """Pairs that give the rows what they lack: a state, an action and a count for each."""
        sizes, lacks = self.counts.factors.sizes, lacks.copy()
        order = np.argsort(-lacks, kind="stable")[: np.count_nonzero(lacks > 0)]
        found = [np.empty((0, 3))]
        for first, last in stretches(len(order), len(order) * len(sizes) * sum(sizes)):
            workers.checkpoint()
            pairs = np.empty((row_allocation.PARTS * (last - first), 3))
            job = self.counts.graph, lacks, order[first:last], pairs.ravel(), self._stream
            found.append(pairs[: row_allocation.cover_rows(*job)].copy())
        return np.concatenate(found)

    def probes(self, total: float) -> Floats:
        """Likewise, about so many samples that are spread widely, so that a missing parent shows.

        Half are where the bounds' policies go, and the rest anywhere.
        """
        count, rng = math.ceil(min(total, _MOST_PROBES)), self._rng
        pairs = rng.integers(self._space.n_pairs, size=count)
        if len(self._walked):
            pairs[::2] = rng.choice(self._walked, len(pairs[::2]))
        pairs, repeats = np.unique(pairs, return_counts=True)
        actions, states = np.divmod(pairs, self._space.n_states)
        return np.column_stack([states, actions, repeats * np.round(total / max(1, count))])
