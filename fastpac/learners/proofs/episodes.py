"""First bounds on total rewards at gamma = 1, where no discount provides any."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.learners.proofs.arena import UNFOUND, Arena, Settled
from fastpac.learners.proofs.estimates import Guess, observed_model
from fastpac.learners.proofs.evidence import ENTRIES_PER_CALL, MOST_WORK
from fastpac.learners.proofs.observed import Vector
from fastpac.planning.structure import Choice, Mask, Structure
from fastpac_kernels.learners.certificate import rise

_MOST_SWEEPS = 200_000


def bound_totals(arena: Arena, guessed: Guess) -> tuple[Vector, Vector]:
    """Below the values of the guessed policy, and above the optimal ones. Perhaps infinite."""
    evidence, own = arena.evidence, arena.taken_by(guessed.choice)
    losses = _most_total(arena, -evidence.reward_lows, own, -guessed.values, -arena.lowest)
    every = arena.taken_by(None)
    return -losses, _most_total(arena, evidence.reward_highs, every, guessed.values, arena.highest)


def bound_best_total(arena: Arena, rewards: Vector, guessed: Vector) -> Vector:
    """Above the optimal values, given rewards that allow for any error in the observed chances."""
    shares = arena.evidence.shares
    observed = replace(arena, evidence=arena.evidence._replace(floors=shares, spares=0 * shares))
    return _most_total(observed, rewards, arena.taken_by(None), guessed, arena.highest)


def toward_the_end(arena: Arena, settled: Settled) -> Choice:
    """The best pairs of an upper bound. At gamma = 1 roaming ties with leaving, and this leaves."""
    if not arena.terms.is_total:
        return settled.choice
    evidence, choice = arena.evidence, settled.choice.copy()
    tied = settled.backups >= settled.values[arena.owners] - arena.precision * arena.scale
    ending = np.flatnonzero(tied & (arena.sums(1.0 * (evidence.successors == arena.n_states)) > 0))
    choice[arena.owners[ending]] = ending
    _structure(arena).attract(
        tied, np.bincount(arena.owners[ending], minlength=len(choice)) > 0, choice
    )
    return choice


def _structure(arena: Arena) -> Structure:
    return Structure(observed_model(arena, np.zeros(arena.n_pairs), arena.taken_by(None)).model)


def _most_total(
    arena: Arena, rewards: Vector, usable: Mask, near: Vector, limits: Vector
) -> Vector:
    """Above what the usable pairs can earn in all, which is known to be within `limits`.

    Where a policy can roam for ever at no reward, the states share one value, of 0 or more. Values
    that then exceed every other backup by a margin are an upper bound: each such step uses up some
    margin, so a policy that takes them for ever earns minus infinity.
    """
    evidence, n_states, ceiling = arena.evidence, arena.n_states, limits[: arena.n_states].max()
    structure = _structure(arena)
    known = evidence.unseen[: arena.n_pairs] == 0
    capped = np.bincount(arena.owners[usable & ~known], minlength=n_states) > 0
    if ceiling == np.inf:
        capped = structure.attract(usable, capped)
    usable = usable & ~structure.pairs_of(capped)
    roaming, leaders = _roaming_sets(arena, structure, usable)

    values = np.where(capped, limits[:n_states], np.minimum(near[:n_states], ceiling))
    roamers = arena.owners[roaming]
    values[roamers] = np.maximum(values[roamers], 0)
    values = np.append(values * arena.acting, 0.0)
    merged = evidence._replace(successors=leaders[evidence.successors])
    least_margin = 1000 * arena.rounding(np.nan_to_num(values, posinf=0))
    work = len(evidence.shares) + arena.n_pairs
    sweeps = 1 + min(1000, ENTRIES_PER_CALL // work)
    # A wide margin settles sooner, but a cycle may cost less than that.
    for margin in sorted({max(1e-6 * arena.scale, least_margin), least_margin}, reverse=True):
        risen = values.copy()
        for _ in range(0, min(_MOST_SWEEPS, max(1000, MOST_WORK // work // 20)), sweeps):
            workers.checkpoint()
            if rise(merged, rewards, usable & ~roaming, leaders, risen, margin, ceiling, sweeps):
                if arena.rounding(np.nan_to_num(risen, posinf=0)) > margin / 2:
                    break
                return np.minimum(np.append(risen[leaders], limits[UNFOUND]), limits)
    return limits.copy()


def roaming_pairs(arena: Arena) -> Mask:
    """Their chances do not matter to an upper bound at gamma = 1."""
    if not arena.terms.is_total:
        return np.zeros(arena.n_pairs, bool)
    return _roaming_sets(arena, _structure(arena), arena.evidence.unseen[: arena.n_pairs] == 0)[0]


def _roaming_sets(
    arena: Arena, structure: Structure, usable: Mask
) -> tuple[Mask, NDArray[np.uint32]]:
    """The pairs that can be taken for ever at no reward, and a leader for each set they join."""
    evidence = arena.evidence
    pays = (evidence.least_payoffs != 0) | (evidence.most_payoffs != 0)
    idle = usable & (arena.sums(1.0 * (pays | (evidence.successors == arena.n_states))) == 0)
    looping, leaders = idle & ~structure.moving, np.arange(structure.n_states + 1, dtype=np.uint32)
    labels = structure.end_components(idle, *structure.components(idle))
    if labels is None:
        return looping, leaders
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    leaders[:-1] = firsts[places]
    return looping | idle, leaders
