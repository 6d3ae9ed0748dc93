"""What a set of samples proves of one policy."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.learners.certificate import Certificate
from fastpac.learners.layout import Layout
from fastpac.learners.proofs import evidence as evidences
from fastpac.learners.proofs.arena import UNFOUND, Arena
from fastpac.learners.proofs.bounds import Bounds
from fastpac.learners.proofs.episodes import bound_totals
from fastpac.learners.proofs.estimates import Guess, cautious_rewards, guess
from fastpac.learners.proofs.observed import Observed, Vector
from fastpac.learners.proofs.terms import Terms
from fastpac.planning.structure import Choice
from fastpac_kernels.learners.evidence import extreme_mean

FINE = 1e-3


@dataclass(frozen=True)
class Proof:
    """Its arrays are by state of the arena."""

    layout: Layout
    arena: Arena
    guessed: Guess
    lower: Vector
    upper: Vector
    loss: Vector
    bounds: Bounds | None
    """How it got there. None if some bounds are infinite."""
    shown: Vector = field(default_factory=lambda: np.empty(0))
    contradiction: str | None = None
    """If the samples contradict an assumption, the proof makes none."""

    @property
    def gaps(self) -> Vector:
        return np.maximum(self.upper - self.lower, 0)

    def by_state(self, array: NDArray[Any]) -> NDArray[Any]:
        """As results have it: with a horizon, a row for each step."""
        horizon, array = self.arena.terms.horizon, array[: self.arena.n_states]
        return array.copy() if horizon is None else array.reshape(horizon, -1).copy()

    @property
    def policy(self) -> NDArray[np.int64]:
        return self.layout.policy(self.by_state(self.guessed.choice) % self.layout.n_pairs)

    @property
    def values(self) -> Vector:
        return self.by_state(np.minimum(np.maximum(self.guessed.values, self.lower), self.upper))

    def mean_over_starts(self, amounts: Vector) -> float:
        """The most that these can average over the starts of episodes."""
        arena, most = self.arena, float(amounts.max())
        if not 0 < most < np.inf:
            return most
        mean = extreme_mean(arena.evidence, arena.n_pairs, amounts, 1.0, most)
        return min(most, mean + arena.rounding(amounts))

    def certificate(
        self, at_start: float | None = None, history: dict[int, float] | None = None
    ) -> Certificate:
        lower = np.minimum(self.lower, self.upper)
        return Certificate(
            lower=self.by_state(lower),
            upper=self.by_state(self.upper),
            epsilon=self.by_state(self.upper - lower),
            loss=self.by_state(self.loss),
            delta=self.arena.terms.delta,
            at_start=at_start,
            history=np.array([*history.items()], float) if history else None,
        )


def prove(
    layout: Layout,
    seen: Observed,
    terms: Terms,
    choice: Choice | None = None,
    *,
    earlier: Proof | None = None,
    scale: float | None = None,
    precision: float = FINE,
) -> Proof:
    """Of a given policy, or else of the best one in the observed model.

    `earlier` is a proof from some of the same samples. Bounds far below `scale` need not be tight.
    """
    scale = 1e-5 * terms.value_width(layout) if scale is None else scale
    shown_before = np.empty(0) if earlier is None else earlier.shown
    contradiction = evidences.against_min_probability(layout, seen, terms, shown_before)
    if contradiction is None:
        arena = Arena.of(layout, evidences.gather(layout, seen, terms), terms, scale, precision)
        proof = prove_in(layout, arena, guess(arena, cautious_rewards(arena), choice), earlier)
        contradiction = _against_bounds(proof)
        if contradiction is None:
            return replace(proof, shown=evidences.outcomes_shown(layout, seen, terms))
    proof = prove(layout, seen, terms.assuming_nothing(), choice, scale=scale)
    return replace(proof, contradiction=contradiction)


def prove_in(layout: Layout, arena: Arena, guessed: Guess, earlier: Proof | None = None) -> Proof:
    lower, upper = arena.lowest.copy(), arena.highest.copy()
    if arena.terms.is_total:
        lower, upper = bound_totals(arena, guessed)
    if not arena.evidence.unseen.any():  # no other state can be reached
        lower[UNFOUND] = upper[UNFOUND] = 0
    loss = np.full(len(upper), np.inf if layout.has_choices else 0.0)
    if earlier is not None and earlier.layout is layout:
        upper = np.minimum(upper, earlier.upper)
        if np.array_equal(guessed.choice, earlier.guessed.choice):
            lower, loss = np.maximum(lower, earlier.lower), earlier.loss
    if np.isinf(upper - lower).any():
        return Proof(layout, arena, guessed, lower, upper, (upper - lower).clip(0, loss), None)
    bounds = Bounds(arena, guessed, lower, upper, loss)
    bounds.tighten()
    return Proof(layout, arena, guessed, bounds.lower, bounds.upper, bounds.loss, bounds)


def _against_bounds(proof: Proof) -> str | None:
    """True assumptions keep the lower bounds below the upper ones, but for a chance of delta."""
    arena, terms, layout = proof.arena, proof.arena.terms, proof.layout
    if terms.value_bounds is None:
        return None
    (least, most), every = terms.declared_range(), arena.taken_by(None)
    rounding, evidence = arena.rounding(arena.lowest, arena.highest), arena.evidence
    best = arena.settle(-1, evidence.reward_lows, every, proof.lower, proof.upper, rounding)
    worst = arena.settle(-1, -evidence.reward_highs, every, -proof.upper, -proof.lower, rounding)
    for side, values, excess in (
        ("at least", best.values, best.values - most),
        ("at most", -worst.values, least + worst.values),
    ):
        if (state := checks.first((excess[:-2] > rounding) & arena.acting)) is not None:
            step, place = divmod(state, layout.n_states)
            when = "" if terms.horizon is None else f" at step {step}"
            return (
                f"value_bounds=({least:g}, {most:g}) does not hold: from state "
                f"{checks.brief(layout.states[place])}{when}, a policy is worth "
                f"{side} {values[state]:.6g}"
            )
    return None
