"""Which settings to fit on which folds.

The winner is fitted on every fold, so only the others' upper bounds need a proof. A race may
therefore see a score higher than it is: all below a floor are raised to it. That can only make a
rival look better, and the answer stands if none of the winner's own scores was raised.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpac.bandits.paired_betting import PairedBetting
from fastpac.core.arrays import Flags, Floats
from fastpac.core.errors import notify
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.journal.database import Memory
from fastpac.evaluation.questions.best import Selection
from fastpac.evaluation.spec import EvaluationSpec
from fastpac.evaluation.start import Request, start_race

Fit = Callable[[list[tuple[int, int]]], Sequence[float]]
"""Gives the scores of these settings on these folds; NaN where a fit failed."""


class Terms(NamedTuple):
    epsilon: float
    delta: float
    seed: int
    bounds: tuple[float, float]
    """The lower one is infinite for a score such as R², or a negated loss."""
    is_guessed: bool
    """Whether nothing but the default says that these are the scorer's bounds."""
    is_relative: bool
    """Whether epsilon must also be no more than that share of the loss."""


class FoldSearch:
    def __init__(self, settings: Sequence[object], n_folds: int, fit: Fit, at_once: int) -> None:
        self._settings, self._fit, self._at_once = settings, fit, at_once
        self.scores = np.full((len(settings), n_folds), np.nan)
        self.is_fitted = np.zeros(self.scores.shape, bool)

    @property
    def means(self) -> Floats:
        """Over the folds that were fitted. As in scikit-learn, one failure makes it NaN."""
        return np.where(self.is_fitted, self.scores, 0).sum(axis=1) / self.is_fitted.sum(axis=1)

    def _fit_cells(self, cells: list[tuple[int, int]]) -> None:
        for cell, score in zip(cells, self._fit(cells) if cells else (), strict=True):
            self.scores[cell], self.is_fitted[cell] = score, True

    def fit(self, wanted: Flags | bool = True) -> None:
        self._fit_cells([(a, f) for a, f in np.argwhere(wanted & ~self.is_fitted).tolist()])

    def run(self, terms: Terms) -> Selection:
        """Every setting must have been fitted on the first fold."""
        proof = self._race(terms) if self._fits_in(terms) and not self.is_fitted.all() else None
        if proof is not None:
            self._finish_the_leaders()
        if not self._fits_in(terms):
            proof, seen = None, self.scores[~np.isnan(self.scores)]
            notify(
                f"scores from {seen.min():g} to {seen.max():g} are outside the bounds, so every "
                "setting is fitted on every fold. Give the scorer's range, such as "
                "bounds=(-np.inf, 0) for a negated loss"
            )
        if proof is None:
            self.fit()
        return self._selection(terms, None if self.is_fitted.all() else proof)

    def _fits_in(self, terms: Terms) -> bool:
        low, high = terms.bounds
        is_outside = self.scores > high + 1e-9 * (abs(high) or 1)
        return not (is_outside | ((self.scores < low) & terms.is_guessed)).any()

    def _race(self, terms: Terms) -> Answer | None:
        """None if its winner fails on some fold or falls below the floor, or if it has no floor."""
        (floor, top), (n_settings, n_folds) = terms.bounds, self.scores.shape
        losses = np.maximum(0, top - self.scores[np.isfinite(self.scores)])
        least = losses.min(initial=np.inf)
        epsilon = terms.epsilon * (min(1, least) if terms.is_relative else 1)
        if not len(losses) or (math.isinf(floor) and least + epsilon == 0):
            return None
        if math.isinf(floor):
            # One score there rules a setting out. Any lower, and rounding could hide real gaps.
            scale = least + epsilon
            floor = top - 2 * max(n_folds * scale, min(np.median(losses), 100 * scale))
        rows = np.where(np.isnan(self.scores[:, :1]), floor, self.scores.clip(floor, top))
        spec = EvaluationSpec.of(n_settings, n_folds, False, (floor, top), False)
        algorithm = PairedBetting(epsilon=min(epsilon, top - floor), delta=terms.delta)
        request = Request.for_the_best(algorithm, None, terms.seed, is_default=True)
        with start_race(request, replace(spec, known=dict(enumerate(rows))), Memory()) as race:
            while not race.done and self._fits_in(terms):
                pulls, has_failed = race.ask(self._at_once), np.isnan(self.means)
                self._fit_cells([(p.arm, p.item) for p in pulls if not has_failed[p.arm]])
                for pull in pulls:
                    race.tell(pull, min(top, np.fmax(floor, self.scores[pull.arm, pull.item])))
            proof = race.answer()
        self.fit((np.arange(n_settings) == proof._leader)[:, None])
        return proof if proof and self.scores[proof._leader].min() >= floor else None

    def _finish_the_leaders(self) -> None:
        """Until the highest mean is one over all the folds. That can only improve the answer."""
        while True:
            means, is_whole = self.means, self.is_fitted.all(axis=1)
            leaders = np.flatnonzero(~is_whole & (means > np.nanmax(means[is_whole]))).tolist()
            if not leaders:
                return
            self._fit_cells([(arm, int(self.is_fitted[arm].argmin())) for arm in leaders])

    def _selection(self, terms: Terms, proof: Answer | None) -> Selection:
        means, counts, n_folds = self.means, self.is_fitted.sum(axis=1), self.scores.shape[1]
        is_settled = (counts == n_folds) | np.isnan(means)
        exact = np.where(is_settled & ~np.isnan(means), means, -np.inf)
        has_winner = bool(exact.max() > -np.inf)
        return Selection(
            arm=int(exact.argmax()),
            certified=has_winner,
            stop_reason="proved" if has_winner else "failed",
            epsilon=(0.0 if proof is None else proof.epsilon) if has_winner else math.inf,
            delta=terms.delta,
            seed=terms.seed,
            scope="items",
            noisy=False,
            minimize=False,
            samples=int(counts.sum()),
            evaluations=int(counts.sum()),
            bounds=(-math.inf, terms.bounds[1]),
            n_items=n_folds,
            exact_from=self.scores.size if proof is None else None,
            rule="whole-table" if proof is None else proof.rule,
            candidates=self._settings,
            means=means,
            lows=exact,
            highs=exact if proof is None else np.where(is_settled, exact, proof.highs),
            samples_per_arm=counts,
            undecided_arms=np.empty(0, np.int64),
        )
