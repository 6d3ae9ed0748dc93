"""The exact answer on a table's own items, and a replay that shows how few scores it needed."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fastpac.core import seeds
from fastpac.core.arrays import Floats, Ints
from fastpac.core.errors import InputError
from fastpac.core.names import listing
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.calls import CallOptions, submitter
from fastpac.evaluation.evidence import rounding_of, rows_for
from fastpac.evaluation.finished.cells import Cells
from fastpac.evaluation.journal.database import Memory
from fastpac.evaluation.live import Live, Watcher
from fastpac.evaluation.question import Question
from fastpac.evaluation.rules.groups import in_items
from fastpac.evaluation.sequential_test import SequentialTest
from fastpac.evaluation.spec import EvaluationSpec
from fastpac.evaluation.start import Request


def signed_means(spec: EvaluationSpec, means: Floats) -> tuple[Floats, float]:
    """So that higher is better; and the differences that count as none."""
    return -means if spec.minimize else means, rounding_of(spec.scale(), means)


def with_counts(result: Answer, cells: Cells, scored: Ints, spec: EvaluationSpec) -> Answer:
    if cells.members is not None:
        return in_items(result, cells.members, scored, spec.sigma)
    return replace(result, samples=int(scored.sum()), samples_per_arm=scored)


class TableReplay:
    """Races on some cells. A result's `samples` are the distinct ones looked at so far."""

    def __init__(
        self, cells: Cells, spec: EvaluationSpec, batch_size: int | None, progress: Watcher
    ) -> None:
        self._cells, self._spec = cells, spec
        self._batch_size, self._progress, self._memory = batch_size, progress, Memory()
        self._seen = [np.zeros(len(row), bool) for row in cells.rows]

    def looked(self, arms: Iterable[int]) -> Ints:
        return np.array([np.count_nonzero(self._seen[arm]) for arm in arms])

    def run(self, request: Request, *, by_item: bool = True) -> Answer:
        """Unless it goes `by_item`, scores are drawn with replacement."""
        rows, rng = (
            self._cells.rows,
            seeds.generator(seeds.resolve(request.seed), 0, seeds.SIMULATOR),
        )

        def look(arm: int, item: int | None = None) -> float:
            item = int(rng.integers(len(rows[arm]))) if item is None else item
            self._seen[arm][item] = True
            return rows[arm].item(item)

        def look_at_all(arm: int, items: list[int]) -> list[float]:
            return [look(arm, item) for item in items]

        if self._batch_size is not None and not by_item:
            raise InputError("batch_size needs items that all share, and the default algorithm")
        evaluate = look if self._batch_size is None else look_at_all
        calls = CallOptions(submitter(evaluate, None, on_the_spot=True), 1, self._batch_size)
        arms = replace(self._spec.candidates, objects=range(len(rows)))
        spec = replace(self._spec, candidates=arms, items=None)
        spec = spec.with_items(len(rows[0]), self._cells.members) if by_item else spec
        store = self._memory if spec.is_test_set else None
        result = Live(spec, calls, self._progress, store, remembers=False).ask(request)
        return replace(result, notices=())

    def answer(self, request: Request) -> Answer:
        """Exact, unless `max_samples` stops the replay first."""
        arms = request.arms or list(range(len(self._seen)))
        cells = replace(self._cells, rows=[self._cells.rows[arm] for arm in arms])
        spec, question, before = (
            self._spec.among(arms),
            request.question,
            self.looked(arms),
        )
        seed, whole = seeds.resolve(request.seed), int(cells.sizes.sum())
        budget, means, notices = request.max_samples or whole, cells.means, list[str]()
        replayed = self._replay(replace(request, seed=seed), whole)
        if replayed is not None and replayed._is_refuted(*signed_means(spec, means)):
            notices.append(
                "the replay gave an answer that the table refutes; that happens with probability "
                f"at most {question.delta:g}"
            )
            replayed = replayed.unproved("refuted", spec.widest_gap)
        is_short = replayed is None or replayed.stop_reason in ("budget", "refuted", "contradicted")
        if replayed is None or (is_short and budget >= whole):
            for arm in arms:
                self._seen[arm][:] = True
            notices += ["this needs the whole table, more than max_samples"] * (budget < whole)
            result = _exact(question, spec, cells, seed, "whole-table", notices)
        elif replayed.certified:
            result = _exact(question, spec, cells, seed, replayed.rule, notices)
        else:
            result = replace(replayed._with_means(means), scope="items")
        paid = self.looked(arms) - before
        return replace(
            with_counts(replace(result, notices=tuple(notices)), cells, self.looked(arms), spec),
            evaluations=int(paid.sum()),
            spent=None if spec.costs is None else float(spec.costs @ paid),
        )

    def _replay(self, request: Request, whole: int) -> Answer | None:
        if request.question.needs_every_score and not request.max_samples:
            return None
        if self._cells.paired and request.shares_items:
            return self.run(request)
        if request.algorithm is not None and self._cells.members is None:
            # Draws with replacement stop where reading the whole table would have been as cheap.
            budget = min(whole, request.max_samples or whole)
            return self.run(replace(request, max_samples=budget), by_item=False)
        return None


def _exact(
    question: Question, spec: EvaluationSpec, cells: Cells, seed: int, rule: str, notices: list[str]
) -> Answer:
    means = cells.means
    rows = rows_for(spec.scale(shares_items=False), [()] * len(means))
    rows.exact = dict(enumerate(map(spec.unit, means)))
    test = SequentialTest(question.on_exact_means(), spec.with_items(len(cells.rows[0])), rows)
    result = test.answer("budget", cells.sizes, seed=seed, rule=rule)._with_means(means)
    if others := result._ties(signed_means(spec, means)[1]):
        notices.append(f"it ties with {listing(others)}")
    return replace(result, lows=means, highs=means, exact_from=int(cells.sizes.sum()))
