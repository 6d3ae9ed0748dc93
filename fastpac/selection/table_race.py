"""The race for the best on a fixed test set, by importance betting."""

import collections
import math
from typing import Any

import numpy as np

from fastpac.bandits.entry import Entry
from fastpac.bandits.race import Pull
from fastpac.bandits.result import BanditResult
from fastpac.bandits.scale import checked_score
from fastpac.core import seeds, workers
from fastpac.io.journal.journal import Draw, Journal
from fastpac.selection.scored import ScoredRace
from fastpac_kernels.core.jit import unchecked_form
from fastpac_kernels.selection import best, ledger

_NO_BETS = np.array([1.0, 0.0, 0.0] * 2).tobytes()


class TableRace(ScoredRace):
    """A pull's id is the number of its cell in the ledger."""

    rule = "importance-betting"

    def __init__(
        self,
        entry: Entry,
        epsilon: float,
        delta: float,
        seed: int,
        budget: int | None,
        journal: Journal | None,
    ) -> None:
        super().__init__(entry, journal)
        self._scale, self._epsilon, self._delta = entry.scale(shares_items=True), epsilon, delta
        self._seed, self._budget, self._n_items = seed, budget, self._scale.n_items or 0
        draws, dropped, streams = ([], 0, 0) if journal is None else journal.draws(entry.bounds)
        self._state = best.new_state(
            self._scale.n_arms, self._n_items, self._scale.unit_epsilon(epsilon), delta, dropped
        )
        self._state.key[:] = seeds.stream_key(seed, seeds.ITEMS)
        self._progress = self._state.progress[0]
        self._progress.next_stream = streams  # so that no draw has the chance of an earlier one
        # Now, so that no compiling holds up the first scores.
        self._step = unchecked_form(best.step)
        self._is_proved, self._spent, self._scores = False, 0, 0
        if journal is None:
            self._call(best.OPEN, 0)
        else:
            self._resume(journal, draws)

    def _call(self, action: int, number: int, score: float = 0.0) -> int:
        answer = self._step(self._state, action, number, score)
        if answer == best.PROVED_NOW:
            self._is_proved = True
            if self._journal is not None:
                self._journal.note_answer(int(self._progress.leader))
        return answer

    @property
    def done(self) -> bool:
        return self._is_proved or (self._is_spent() and self._scores == self._issued)

    def _is_spent(self) -> bool:
        return self._budget is not None and self._spent >= self._budget

    def _wants_late_scores(self) -> bool:
        return True

    def _make_room(self) -> None:
        if self._issued == len(self._state.ledger.cells):
            self._state = self._state._replace(ledger=ledger.doubled(self._state.ledger))

    def _bets_of(self, number: int) -> Any:
        return np.asarray(self._state.ledger.bets)[2 * number : 2 * number + 2].view(np.uint8)

    def _take(self, arm: int | None) -> Pull | None:
        if self._requeued and (pull := self._take_requeued(arm)):
            return pull
        if self._is_spent():
            return None
        self._make_room()
        if (cell := self._call(best.DRAW, ledger.NONE if arm is None else arm)) < 0:
            return None
        arm, place = divmod(cell, self._n_items)
        if self._journal is not None:
            self._journal.note_draw(arm, place, self._scores, self._bets_of(self._issued).tobytes())
        self._spent += 1
        return self._pull(arm, 0, place)

    def _count(self, pull: Pull, score: float, *, failed: bool) -> None:
        self._scores += 1
        self._caveats.count(pull.arm, score, failed=failed)
        self._call(best.ABSORB, pull.id, self._entry.unit(score))

    def _recall(self, journal: Journal, draw: Draw) -> Pull:
        bets = _NO_BETS if draw.bets is None else draw.bets
        is_whole = type(bets) is bytes and len(bets) == len(_NO_BETS)
        if not (is_whole and all(0 <= part < math.inf for part in memoryview(bets).cast("d"))):
            raise journal.damaged("a bet cannot be read")
        self._make_room()
        self._bets_of(self._issued)[:] = np.frombuffer(bets, np.uint8)
        if self._call(best.RECALL, draw.arm * self._n_items + draw.place) == ledger.NONE:
            raise journal.damaged("a cell was drawn twice")
        self._spent += draw.race == journal.race and draw.bets is not None
        return self._pull(draw.arm, 0, draw.place)

    def _resume(self, journal: Journal, draws: list[Draw]) -> None:
        """Every candidate's bets go on from where any earlier race on these items left them."""
        known = {(arm, place): (score, failed) for arm, place, score, failed in journal.scores()}
        for arm, place in sorted(known.keys() - {(draw.arm, draw.place) for draw in draws}):
            draws.append(Draw(journal.race, arm, place, None, None))
            journal.note_draw(arm, place, None, None)
            self._progress.next_stream += 1
        answer, is_own = journal.last_answer()
        own = (k for k, draw in enumerate(draws) if draw.race == journal.race and draw.bets)
        inherited = len(draws) if is_own else next(own, len(draws))
        flight = collections.deque[tuple[Pull, float, bool]]()

        def replay(draws: list[Draw]) -> None:
            for draw in draws:
                workers.checkpoint()
                catch_up(self._issued if draw.seen is None else draw.seen)
                pull = self._recall(journal, draw)
                if (draw.arm, draw.place) in known:
                    flight.append((pull, *known[draw.arm, draw.place]))
                else:  # a cell has one score, however long it takes, so asking again biases nothing
                    self._requeued[pull.id] = pull
            catch_up(self._issued)

        def catch_up(scores: int) -> None:
            while flight and self._scores < scores:
                pull, score, failed = flight.popleft()
                score = checked_score(score, lambda: self._describe(pull), self._entry.bounds)  # noqa: B023
                self._count(pull, score, failed=failed)

        if inherited:
            self._call(best.HOLD, 0)
            replay(draws[:inherited])
        self._call(best.OPEN, int(self._progress.leader) if answer is None else answer)
        replay(draws[inherited:])
        self._requeued = dict(reversed(self._requeued.items()))
        journal.commit()
        self._close_if_over()

    @property
    def result(self) -> BanditResult:
        with self._lock:
            scale, leader = self._scale, int(self._progress.leader)
            rivals, means = np.zeros(scale.n_arms, bool), np.empty(scale.n_arms)
            proved = best.standing(self._state, rivals, means) * scale.width
            means, names = scale.restore(means), self._entry.candidates.names
            result = BanditResult(
                arm=leader,
                candidate=names[leader],
                value=float(means[leader]),
                samples=self._scores,
                samples_per_arm=np.asarray(self._state.ledger.rows)["scored"].copy(),
                certified=self._is_proved,
                stop_reason="proved" if self._is_proved else "budget" if self.done else "running",
                epsilon=self._epsilon,
                delta=self._delta,
                seed=self._seed,
                proved_epsilon=self._epsilon if self._is_proved else min(proved, scale.width),
                scope="items",
                means=means,
                rival_arms=np.flatnonzero(rivals),
                candidates=names,
            )
            notices = [] if self._source is None else self._source.notices
            return self._caveats.apply(result, notices, scale.width)
