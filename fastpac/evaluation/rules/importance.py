"""The two rules that draw a test set's cells by importance: for the best, and for any question."""

import abc
import collections
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.arms.scale import Scale
from fastpac.bandits.result import BanditResult
from fastpac.bandits.running.kernel_spec import KernelSpec
from fastpac.core import seeds
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.core.errors import InputError
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.evidence import joint_intervals
from fastpac.evaluation.journal.journal import ISSUED, SCORED, Journal, KnownScores, PastDraw
from fastpac.evaluation.question import Question
from fastpac.evaluation.questions.best import Selection
from fastpac.evaluation.rules.rule import Pull, Replay, Rule
from fastpac.evaluation.sequential_test import ReviewQueue, SequentialTest
from fastpac.evaluation.spec import EvaluationSpec
from fastpac_kernels.core.jit import unchecked_form
from fastpac_kernels.evaluation import best, draw_log, prediction, table

_FIRST_SHARE = 0.94
"""Of delta, for the first candidates in a journal. Later ones share the rest."""
_SPARE_SHARE = (1 - _FIRST_SHARE) / 2
"""In a race for the best, half of that rest pays for candidates that were dropped."""
_NO_BETS = np.array([1.0, 0.0, 0.0] * 2).tobytes()
_UPPER_SHARE = 0.96
_FITS_AFTER_A_RESUME = 8
NEEDS_A_TEST_SET = (
    "ImportanceBetting is for a fixed test set of bounded scores: "
    "it needs items, and no population=True or sigma="
)


def _guides(spec: EvaluationSpec) -> Floats:
    """How easy the known scores make each item look, in logits.

    A lone rival is often an earlier version of the new candidate, so its own scores weigh a third.
    """
    if spec.known_means is None:
        return np.zeros(len(spec.items or ()))
    means = spec.known_means
    if len(spec.candidates) == 2:
        means = np.mean([means, means, *spec.whole.values()], axis=0)
    chances = spec.unit(means).clip(0.01, 0.99)
    logits = np.log(chances / (1 - chances))
    return logits - logits.mean()


class _ByImportance(Rule):
    """What the two share. A pull's id is the number of its cell in the draw log.

    Bets go on from any earlier race on these items. But candidates may have been added or dropped
    for their luck there. So each cohort, the candidates that one race brought in, has a share of
    delta to itself, and its dropped members count too.
    """

    name = "importance-betting"

    def __init__(
        self, spec: EvaluationSpec, budget: int | None, seed: int, journal: Journal | None
    ) -> None:
        super().__init__(spec, seed, budget, journal)
        self._scale, self._race = spec.scale(), journal.race if journal else 0
        n_arms, self._n_items = self._scale.n_arms, self._scale.n_items or 0
        self._table = table.new_table(n_arms, _guides(spec))
        for arm, row in spec.whole.items():
            own = self._table.draw_log.rows[arm]
            own.drawn = own.scored = self._n_items
            own.total = math.fsum(spec.unit(row))
        self._table.key[:] = seeds.stream_key(seed, seeds.ITEMS)
        self._n_scores, self._n_recalled = 0, 0
        self._left_over = list[Pull]()
        """Cells that other races drew and did not score. They count against this one's budget."""
        self._draws, cohorts, dropped = list[PastDraw](), np.zeros(n_arms, np.int64), [0]
        if journal is not None:  # no draw may have the random numbers of an earlier one
            self._draws, self._table.streams[0].used = journal.draws(spec.bounds)
            members, dropped = journal.cohorts()
            cohorts[:] = members
        later = (1 - _FIRST_SHARE) / np.maximum(1, cohorts * (cohorts + 1))
        self._shares = np.where(cohorts, later, _FIRST_SHARE) * (1 - 1e-9)
        self._is_later = cohorts > 0
        self._dropped = np.array(dropped)[cohorts]
        takes_risks = np.isin(np.arange(n_arms), list(spec.whole), invert=True)
        self._cohort_sizes = np.maximum(
            1, np.bincount(cohorts, takes_risks)[cohorts] + self._dropped
        )

    @abc.abstractmethod
    def _call(self, action: int, number: int, score: float = 0.0) -> int:
        """The kernels' `step`. To DRAW with NONE is to draw for the most urgent arm."""

    def _make_room(self) -> None:
        if self.issued == len(self._table.draw_log.cells):
            self._table = self._table._replace(draw_log=draw_log.doubled(self._table.draw_log))

    def _bets_of(self, number: int) -> NDArray[np.uint8]:
        return np.asarray(self._table.draw_log.bets)[2 * number : 2 * number + 2].view(np.uint8)

    def draw(self, arm: int | None) -> Pull | None:
        if self.is_exhausted:
            return None
        if self._left_over and arm in (None, self._left_over[-1].arm):
            pull = self._left_over.pop()
        else:
            self._make_room()
            if (cell := self._call(table.DRAW, draw_log.NONE if arm is None else arm)) < 0:
                return None
            pull = self._pull(*divmod(cell, self._n_items))
        self.spent += 1
        return pull

    def bets_on(self, pull: Pull) -> PastDraw | None:
        if pull.id < self._n_recalled:
            return None
        bets = self._bets_of(pull.id).tobytes()
        return PastDraw(self._race, pull.arm, pull.place, self._n_scores, bets)

    def count(self, pull: Pull, score: float, *, failed: bool) -> None:
        self._n_scores += 1
        if failed:
            self._table.draw_log.cells[pull.id].is_stand_in = True
        self._call(table.ABSORB, pull.id, self._spec.unit(score))

    def _past_draws(self, journal: Journal, known: KnownScores) -> list[PastDraw]:
        """Scores that no bet was placed on join the draws, and simply count."""
        draws, self._draws = self._draws, []
        unbet = journal.adopt(known.keys() - {(draw.arm, draw.place) for draw in draws})
        self._table.streams[0].used += len(unbet)
        return draws + unbet

    def _recall(
        self, draws: list[PastDraw], journal: Journal, known: KnownScores, *, as_they_came: bool
    ) -> Replay:
        """Each score counts right after its draw, or else as late as it first did."""
        flight = collections.deque[Pull]()
        for draw in draws:
            seen = draw.seen if as_they_came else None
            while flight and (seen is None or self._n_scores < seen):
                yield flight.popleft(), SCORED
            pull = self._draw_again(draw, journal)
            is_own = draw.race == self._race and draw.bets is not None
            self.spent += is_own
            if (draw.arm, draw.place) in known:
                flight.append(pull)
            elif is_own:
                yield pull, ISSUED
            else:
                self._left_over.append(pull)
        yield from ((pull, SCORED) for pull in flight)
        self._left_over.sort(key=lambda pull: (pull.arm, -pull.id))

    def _draw_again(self, draw: PastDraw, journal: Journal) -> Pull:
        bets = _NO_BETS if draw.bets is None else draw.bets
        is_whole = type(bets) is bytes and len(bets) == len(_NO_BETS)
        if not (is_whole and all(0 <= part < math.inf for part in memoryview(bets).cast("d"))):
            raise journal.damaged("a bet cannot be read")
        self._make_room()
        self._bets_of(self.issued)[:] = np.frombuffer(bets, np.uint8)
        if self._call(table.RECALL, draw.arm * self._n_items + draw.place) == draw_log.NONE:
            raise journal.damaged("a cell was drawn twice")
        self._n_recalled += 1
        return self._pull(draw.arm, draw.place)

    def _joint_thresholds(self, delta: float) -> Floats:
        """Those at which both bounds of every arm hold together."""
        return 2 * self._cohort_sizes / (delta * self._shares)

    def counts(self) -> Ints:
        return np.asarray(self._table.draw_log.rows)["scored"].copy()

    def bounds(
        self, arms: Ints, lower_thresholds: Floats, upper_thresholds: Floats
    ) -> tuple[Floats, Floats]:
        lows, highs = np.empty((2, len(arms)))
        table.bound_means(self._table, arms, draw_log.AT_LEAST, lower_thresholds, lows)
        table.bound_means(self._table, arms, draw_log.AT_MOST, upper_thresholds, highs)
        return lows, highs

    def estimates(self) -> Floats:
        means = np.empty(self._scale.n_arms)
        prediction.estimate_means(self._table.predictor, self._table.draw_log, means)
        return means


@dataclass(frozen=True, kw_only=True)
class ImportanceBetting(BanditAlgorithm, stored_as="ImportanceBetting"):
    """On a fixed test set, each candidate is scored on the items most likely to expose it.

    With probability at least 1 - `delta`, the arm's mean on the `items` is within `epsilon` of the
    best. Each candidate bets, on items drawn with known chances, that its mean is below the
    leader's plus epsilon; Ville's inequality makes that a proof. The chances come from predicted
    scores, and a wrong prediction costs samples, never validity.

    Examples
    --------
    >>> is_multiple = lambda divisor, number: number % divisor == 0
    >>> result = fp.select_best(range(2, 30), is_multiple, items=500, seed=0)
    >>> result.best, result.certified, result.rule
    (2, True, 'importance-betting')
    """

    proof = "Ville's inequality on each candidate's own bets; see the manual"
    _shares_items = True

    def _kernel_spec(self, scale: Scale, budget: int | None) -> KernelSpec:
        raise InputError(NEEDS_A_TEST_SET)


class BestByImportance(_ByImportance):
    """Each candidate has a proof of its own, with no union bound over the upper ones."""

    def __init__(
        self,
        algorithm: BanditAlgorithm,
        spec: EvaluationSpec,
        budget: int | None,
        seed: int,
        journal: Journal | None,
    ) -> None:
        super().__init__(spec, budget, seed, journal)
        self._epsilon, self._delta = algorithm.epsilon, algorithm.delta
        risks, dropped = self._delta * self._shares / (1 + self._is_later), self._dropped
        # With k of its cohort dropped, the best arm has a rank j <= k + 1 in it. Rank 1 has the
        # upper share, and rank j the spare share over j (j - 1). Any arm may be the answer.
        odds = np.where(dropped, dropped * (dropped + 1) / _SPARE_SHARE, 1 / _UPPER_SHARE)
        upper_thresholds = odds / risks
        lower_thresholds = self._cohort_sizes / ((1 - _UPPER_SHARE) * risks)
        unit_epsilon = self._scale.unit_epsilon(self._epsilon)
        self._state = best.new_state(self._table, unit_epsilon, lower_thresholds, upper_thresholds)
        self._progress = self._state.progress[0]
        # Now, so that no compiling holds up the first scores.
        self._step = unchecked_form(best.step)
        if journal is None:
            self._call(best.OPEN, 0)

    def _call(self, action: int, number: int, score: float = 0.0) -> int:
        if self._state.table is not self._table:
            self._state = self._state._replace(table=self._table)
        answer = self._step(self._state, action, number, score)
        if answer == best.PROVED_NOW:
            self.proved_arm = int(self._progress.leader)
        return answer

    @property
    def is_finished(self) -> bool:
        return self.proved_arm is not None

    def replay(self, journal: Journal, known: KnownScores) -> Replay:
        """This race's own draws are replayed as they came, so that it goes on as it would have."""
        draws, (answer, is_own) = self._past_draws(journal, known), journal.last_answer()
        own = (k for k, draw in enumerate(draws) if draw.race == self._race and draw.bets)
        if inherited := len(draws) if is_own else next(own, len(draws)):
            self._call(best.HOLD, 0)
            yield from self._recall(draws[:inherited], journal, known, as_they_came=True)
        self._call(best.OPEN, int(self._progress.leader) if answer is None else answer)
        yield from self._recall(draws[inherited:], journal, known, as_they_came=True)

    def result(self) -> BanditResult:
        scale, leader = self._scale, int(self._progress.leader)
        rivals = np.zeros(scale.n_arms, bool)
        proved = best.standing(self._state, rivals) * scale.width
        means, names = scale.restore(self.estimates()), self._spec.candidates.names
        return BanditResult(
            arm=leader,
            candidate=names[leader],
            value=float(means[leader]),
            samples=self._n_scores,
            samples_per_arm=self.counts(),
            certified=self.is_finished,
            stop_reason="proved" if self.is_finished else "running",
            epsilon=self._epsilon,
            delta=self._delta,
            seed=self._seed,
            proved_epsilon=self._epsilon if self.is_finished else min(proved, scale.width),
            scope="items",
            means=means,
            rival_arms=np.flatnonzero(rivals),
            candidates=names,
        )

    def answer(self) -> Selection:
        shown = joint_intervals(self, self._scale, self._joint_thresholds(self._delta))
        return Selection._of(self.result(), self.name, self._scale.flipped, shown)


class IntervalsByImportance(_ByImportance):
    """A question is judged on the bounds that the bets prove, and aims them."""

    def __init__(
        self,
        question: Question,
        spec: EvaluationSpec,
        budget: int | None,
        seed: int,
        journal: Journal | None,
    ) -> None:
        super().__init__(spec, budget, seed, journal)
        n_arms = self._scale.n_arms
        self._test = SequentialTest(
            question,
            spec,
            self,
            came_first=not any(draw.race < self._race and draw.bets for draw in self._draws),
            joint_thresholds=self._joint_thresholds(question.delta),
            share=_FIRST_SHARE,
        )
        self._drawn = self.counts().tolist()
        self._queue = ReviewQueue(self._review, self._advance, self._n_items)
        self._step, self._forecasts = unchecked_form(table.step), np.empty((2, n_arms))
        table.forecast(self._table, *self._forecasts)

    @property
    def is_finished(self) -> bool:
        return self._test.is_proved

    def replay(self, journal: Journal, known: KnownScores) -> Replay:
        return self._recall(self._past_draws(journal, known), journal, known, as_they_came=False)

    def go_on(self) -> None:
        for _ in range(_FITS_AFTER_A_RESUME * bool(self._n_scores)):
            table.forecast(self._table, *self._forecasts)
        self._queue.next_arm()

    def _advance(self, arm: int) -> int | None:
        return self._drawn[arm] if self._drawn[arm] < self._n_items else None

    def _review(self) -> Flags:
        table.forecast(self._table, *self._forecasts)
        means, variances = self._forecasts
        has_more = np.array(self._drawn) < self._n_items
        wanted, (lows, highs) = self._test.review(means, variances, self.counts(), has_more)
        aims = np.asarray(self._table.aims)
        aims["claim"] = np.where(np.isinf(lows), draw_log.AT_MOST, draw_log.AT_LEAST)
        aims["boldness"] = 0.7 * (np.isinf(lows) | np.isinf(highs))
        for side, aim in (("low", lows), ("high", highs)):
            aims[side] = np.where(np.isinf(aim), means, aim) * self._n_items
        return wanted

    def _call(self, action: int, number: int, score: float = 0.0) -> int:
        if action == table.DRAW and number == draw_log.NONE:
            if (arm := self._queue.next_arm()) is None:
                return draw_log.NONE
            number = arm
        cell = self._step(self._table, action, number, score)
        if action == table.ABSORB:
            self._queue.scores += 1
        elif cell != draw_log.NONE:
            self._drawn[cell // self._n_items] += 1
        return cell

    def answer(self) -> Answer:
        return self._test.answer("running", self.counts(), seed=self._seed, rule=self.name)
