"""A question that is proved by duels: bets on the difference of two arms' scores, item by item."""

import math
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from fastpac.bandits.arms.scale import Scale
from fastpac.bandits.paired_betting import mixture_of_bets
from fastpac.core import workers
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.evaluation.answer import Answer, items_to_add
from fastpac.evaluation.evidence import Rows, joint_intervals, rounding_of, to_signed
from fastpac.evaluation.question import Aims, Question, Verdict
from fastpac.evaluation.sequential_test import GROWTHS, SequentialTest
from fastpac.evaluation.spec import EvaluationSpec
from fastpac_kernels.bandits.duels import BEATEN, Duel, Params, as_stand_in
from fastpac_kernels.core.records import Records, new_records
from fastpac_kernels.evaluation.round_robin import play_rivals

MOST_DUELLISTS = 500
"""Time and memory may grow as the square of their number."""

Result = TypeVar("Result", bound=Answer)
Played = dict[tuple[float, int], tuple[Params, Records[Duel], Floats, Floats]]
"""By slack and leader: its duels against each arm, their wealths, and those of each bet."""


def can_duel(question: Question, spec: EvaluationSpec) -> bool:
    n_arms = len(spec.candidates)
    return bool(question.misleading_duels(n_arms)) and n_arms <= MOST_DUELLISTS and not spec.sigma


class DuelTest(SequentialTest):
    """The bets depend on no question, and a wealth rises with its slack.

    So a duel is ever won wrongly, at any slack, with a chance of 1 / threshold at most. Unless the
    question `came_first`, all n (n - 1) of them must hold, and then they serve any question.
    """

    _scores: Floats
    _starts: Ints
    _means: Floats
    """All rows in one, where each starts, and the signed estimates: as they were last judged."""

    def __init__(
        self, question: Question, spec: EvaluationSpec, rows: Rows, *, came_first: bool = True
    ) -> None:
        super().__init__(question, spec, rows)
        n_arms, self._rows, self._played = self._scale.n_arms, rows, Played()
        risks = question.misleading_duels(n_arms) if came_first else n_arms * (n_arms - 1)
        bets, weights = mixture_of_bets(0.0, shared=spec.items is not None)
        threshold = risks / question.delta
        self._params = Params(0.0, threshold, 0, rows.test_set, 1, bets, weights, 0.0)
        self._rounding = rounding_of(self._scale, np.array(spec.bounds))

    def _judge(self, estimates: Floats | None = None) -> Verdict:
        if self._proof is not None:
            return self._proof
        rows = self._rows
        self._scores, self._starts = np.concatenate(rows.rows), np.cumsum([0, *map(len, rows.rows)])
        for arm, turns in rows.stand_ins.items():
            for place in self._starts[arm] + np.array(turns, np.int64):
                self._scores[place] = as_stand_in(self._scores[place])
        units = rows.estimates() if estimates is None else estimates
        units = units if self._spec.items is None else rows.paired_estimates(units)
        self._means = to_signed(self._scale, np.nan_to_num(units, nan=-1.0))
        unsettled = partial(self._unsettled, self._played)
        verdict = self._question.judge_duels(unsettled, self._means, self._rounding)
        self._proof = verdict if verdict.is_proved else None
        return verdict

    def _unsettled(self, played: Played, leaders: Flags, rivals: Flags, slack: float) -> Flags:
        is_open, exact = np.zeros(len(rivals), bool), self._rows.exact
        means = np.full(len(rivals), np.nan)
        means[list(exact)], slack = list(exact.values()), slack / self._scale.width
        for leader in np.flatnonzero(leaders).tolist():
            workers.checkpoint()
            if (slack, leader) not in played:
                played[slack, leader] = self._new_duels(slack)
            leads, duels = means[leader] - means, played[slack, leader]
            play_rivals(*duels, self._scores, self._starts, leader, rivals & np.isnan(leads))
            unbeaten = rivals & np.where(np.isnan(leads), duels[2] < BEATEN, leads < -slack)
            is_open |= unbeaten
            is_open[leader] |= unbeaten.any()
        return is_open

    def _new_duels(self, slack: float) -> tuple[Params, Records[Duel], Floats, Floats]:
        params, n_arms = self._params._replace(epsilon=slack), self._scale.n_arms
        if slack < 0 and not params.test_set:  # no bet may lose more than its wealth
            params = params._replace(bets=params.bets / (1 - slack))
        return params, new_records(Duel, n_arms), np.ones(n_arms), np.tile(params.weights, n_arms)

    def review(
        self, means: Floats, variances: Floats, counts: Ints, has_more: Flags
    ) -> tuple[Flags, Aims]:
        return self._judge(means).undecided & has_more, (means, means)

    def answer(self, stop_reason: str, scored: Ints, *, seed: int, rule: str) -> Answer:
        result, verdict = super().answer(stop_reason, scored, seed=seed, rule=rule), self._judge()
        if not verdict.is_proved:
            result = replace(result, epsilon=self._least_slack(verdict.chosen))
        return result if self._spec.items is None else in_pairs(result, self._rows, self._scale)

    def _least_slack(self, chosen: Ints) -> float:
        """At which the chosen beat all others, rounded up."""
        inside = np.isin(np.arange(self._scale.n_arms), chosen)
        slack = low = self._question.epsilon
        high, is_open = self._scale.width, np.ones_like(inside)
        while high - low > 1e-4 * high + self._rounding:
            left = self._unsettled({}, inside & is_open, ~inside & is_open, slack + self._rounding)
            low, high, is_open = (slack, high, left) if left.any() else (low, slack, is_open)
            slack = (low + high) / 2
        return high

    def _more_items(self) -> int | None:
        """If each duel that is not yet won goes on as it has."""
        n_items = self._scale.n_items or 0
        needed = math.log(3 * self._params.threshold)  # a mixture lags its best bet

        def unsettled(growth: float, leaders: Flags, rivals: Flags, slack: float) -> Flags:
            is_open, slack = np.zeros(len(rivals), bool), slack / self._scale.width
            for leader in np.flatnonzero(leaders).tolist():
                _, records, wealths, _ = self._played[slack, leader]
                duels = np.asarray(records)
                gaps = np.maximum(0, duels["lead"] / np.maximum(1, duels["pairs"]) + slack)
                spreads = np.maximum(2 * (duels["squares"] + 1) / (duels["pairs"] + 1), 1.5 * gaps)
                gains = growth * n_items * gaps**2 / spreads
                is_open |= rivals & (wealths < BEATEN) & (gains < needed)
            return is_open

        for growth in GROWTHS:
            forecast = partial(unsettled, growth)
            if self._question.judge_duels(forecast, self._means, self._rounding).is_proved:
                return items_to_add(n_items, growth)
        return None


def in_pairs(result: Result, rows: Rows, scale: Scale) -> Result:
    """With means and gaps that allow for how hard each candidate's items were."""
    means = scale.restore(rows.paired_estimates(rows.estimates()))
    result = replace(result, means=means.clip(result.lows, result.highs))
    n_arms, leader = scale.n_arms, result._leader
    if n_arms > MOST_DUELLISTS:
        return result
    # Any arm might have been the leader, so the bounds of all ordered pairs must hold.
    threshold = np.array([n_arms * max(1, n_arms - 1) / max(result.delta, 1e-290)])
    of_gaps, gaps = Scale(1, -scale.width, 2 * scale.width), np.zeros((2, n_arms))
    for arm in set(range(n_arms)) - {leader}:
        pair = (leader, arm) if scale.flipped else (arm, leader)
        differences = rows.differences(*pair, are_independent=False)
        gaps[:, [arm]] = joint_intervals(differences, of_gaps, threshold)
    return replace(result, _paired_gaps=(leader, gaps))
