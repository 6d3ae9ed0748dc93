"""Answering questions from a finished table of scores.

On its own items, the table is replayed to show how few of its scores the answer needed. Of a
population, it says what all its items prove.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.algorithm import BanditAlgorithm, shares_items
from fastpac.bandits.entry import Entry, members_of
from fastpac.core import checks, seeds
from fastpac.core.errors import InputError
from fastpac.core.names import counted, listing
from fastpac.core.roster import Roster
from fastpac.io.journal.database import Memory
from fastpac.io.scores.reading import ScoreTable
from fastpac.selection.calls import Calling, submitter
from fastpac.selection.evidence import Floats, rounding_of, rows_for
from fastpac.selection.inquiry import Inquiry
from fastpac.selection.live import Live, Request
from fastpac.selection.questions.compare import Compare
from fastpac.selection.questions.question import Question
from fastpac.selection.questions.top import Best
from fastpac.selection.races.grouped import in_items
from fastpac.selection.races.in_order import rule_in_order
from fastpac.selection.results.selection import Selection

_LOWER_IS_BETTER = re.compile(r"(?<![a-z])(loss|error|r?mse|mae|latency|cost)(?![a-z])", re.I)


class Replay:
    """A result's `samples` are the distinct cells looked at so far, and `evaluations` the new."""

    def __init__(
        self, table: ScoreTable, entry: Entry, batch_size: int | None, progress: Any
    ) -> None:
        if entry.population and table.items is None:
            raise InputError(
                "population=True needs to know which scores are of the same item; name their "
                "column with item_column="
            )
        self._table, self.entry = table, entry
        self._batch_size, self._progress, self._memory = batch_size, progress, Memory()
        self._seen = [np.zeros(size, bool) for size in table.sizes]
        self._first_question: str | None = None

    def ask(self, request: Request) -> Any:
        arms = request.arms or list(range(len(self._seen)))
        table, entry = self._table, self.entry.among(arms)
        table = table if request.arms is None else table.among(arms)
        budget, notices = checks.budget(request.max_samples), list[str]()
        before = self._looked(arms)
        about = self._of_population if entry.population else self._of_items
        result = about(table, entry, replace(request, max_samples=budget), arms, notices)
        if not entry.minimize and _LOWER_IS_BETTER.search(str(table.reading.score_column)):
            notices.append(
                f"this seeks the highest {checks.brief(table.reading.score_column)}; "
                "if lower is better, say minimize=True"
            )
        self._first_question = self._first_question or repr((request.asked, arms))
        paid = np.maximum(0, result.samples_per_arm - before)
        spent = None if entry.costs is None else float(entry.costs @ paid)
        return replace(
            result, evaluations=int(paid.sum()), spent=spent, notices=(*notices, *result.notices)
        )

    def _looked(self, arms: list[int]) -> NDArray[np.int64]:
        return np.array([np.count_nonzero(self._seen[arm]) for arm in arms])

    def _run(
        self, entry: Entry, request: Request, columns: dict[int, Floats], store: Memory | None
    ) -> Any:
        """`columns` has the scores of each arm that may be asked for."""
        rng = seeds.generator(seeds.resolve(request.seed), 0, seeds.SIMULATOR)

        def look(arm: int, item: int | None = None) -> float:
            item = int(rng.integers(len(columns[arm]))) if item is None else item
            self._seen[arm][item] = True
            return columns[arm].item(item)

        def look_at_all(arm: int, items: list[int]) -> list[float]:
            return [look(arm, item) for item in items]

        if self._batch_size is not None and entry.items is None:
            raise InputError(
                "batch_size needs a table with no empty cells, and the default algorithm"
            )
        evaluate: Any = look if self._batch_size is None else look_at_all
        calling = Calling(submitter(evaluate, None, 1), 1, self._batch_size)
        result = Live(entry, calling, store, self._progress, warns=False).ask(request)
        return replace(result, notices=())

    def _of_items(
        self, table: ScoreTable, entry: Entry, request: Request, arms: list[int], notices: list[str]
    ) -> Any:
        asked, budget, whole = request.asked, request.max_samples, int(table.sizes.sum())
        request = replace(request, seed=seeds.resolve(request.seed))
        columns, is_complete = list(table.by_candidate().values()), not self._table.reading.missing
        members = None if table.groups is None or table.repeats else _members(table)
        if table.items is None:  # the rows' order must not pair the scores
            columns = [
                np.random.default_rng(arm).permutation(columns[k]) for k, arm in enumerate(arms)
            ]
        elif is_complete or members or isinstance(asked, Compare):
            columns = list(_shared(table, notices, "so the answer covers those"))
        if table.reading.missing and not notices:
            notices.append("the answer covers each candidate's mean over the scores that it has")
        means = np.array([_unit_means(column, members).mean() for column in columns])
        whole_entry = _with_items(self.entry, len(columns[0]), members)
        by_item = is_complete and (isinstance(asked, Question) or shares_items(asked))
        result = None
        if by_item:
            result = self._run(
                whole_entry, request, dict(zip(arms, columns, strict=True)), self._memory
            )
        elif isinstance(asked, BanditAlgorithm) and members is None:
            # Draws with replacement stop where reading the whole table would have been as cheap.
            request = replace(request, max_samples=min(whole, budget or whole))
            result = self._run(replace(entry, items=None), request, dict(enumerate(columns)), None)
        question = (
            asked if isinstance(asked, Question) else Best(epsilon=asked.epsilon, delta=asked.delta)
        )
        scale = entry.scale(shares_items=False)
        merits, rounding = -means if entry.minimize else means, rounding_of(scale, means)
        if refuted := result is not None and question.is_refuted(result, merits, rounding):
            notices.append(
                "the replay gave an answer that the table refutes; that happens with probability "
                f"at most {asked.delta:g}"
            )
            result = result.unproved("refuted", scale.width)
        if result is None or (
            (refuted or result.stop_reason == "budget") and (budget or whole) >= whole
        ):
            rows = rows_for(scale, [()] * len(arms))
            rows.exact = dict(enumerate(map(entry.unit, means)))
            inquiry = Inquiry(question, _with_items(entry, len(columns[0]), None), rows)
            sizes = np.array(list(map(len, columns)))
            result = inquiry.answer("budget", sizes, seed=request.seed, rule="whole-table")
            despite = ", more than max_samples" * bool((budget or whole) < sizes.sum())
            notices.append(f"the answer is exact, from all of those scores{despite}")
            for arm, size in zip(arms, sizes, strict=True):
                self._seen[arm][:size] = True
        looked = self._looked(arms)
        result = replace(
            result,
            means=means,
            lows=np.minimum(result.lows, means),
            highs=np.maximum(result.highs, means),
            scope="items",
        )
        result = _counted(result, members, looked, entry)
        return (
            _beside_the_best(result, rounding, notices) if isinstance(result, Selection) else result
        )

    def _of_population(
        self, table: ScoreTable, entry: Entry, request: Request, arms: list[int], notices: list[str]
    ) -> Any:
        asked, budget = request.asked, request.max_samples
        matrix = _shared(table, notices, "so the answer covers the population of such items")
        members = None if table.groups is None else _members(table)
        if table.repeats:
            notices.append(
                "for the population, the repeats of one item are taken together as one draw"
            )
        units = _unit_means(matrix, members)
        # The same table gives the same answer, so that nobody tries until it passes.
        seed = seeds.resolve(0 if request.seed is None else request.seed)
        is_late = self._first_question not in (None, repr((asked, arms)))
        if isinstance(asked, BanditAlgorithm) and not is_late:
            entry = _with_items(entry, matrix.shape[1], members)
            result = self._run(entry, replace(request, seed=seed), dict(enumerate(matrix)), None)
            means = units.mean(axis=1)
            result = replace(result, means=means, value=float(means[result.arm]))
            return replace(
                _counted(result, members, self._looked(arms), entry), more_items=result.more_items
            )
        if isinstance(asked, BanditAlgorithm):
            if not request.is_default:
                raise InputError(
                    "this sample has answered another question, which may have suggested this "
                    "one; leave out algorithm=, and the proof will allow for that"
                )
            asked = Best(epsilon=asked.epsilon, delta=asked.delta)
        order = seeds.generator(seed, 0, seeds.ITEMS).permutation(units.shape[1])
        sizes = np.array(list(map(len, members)))[order] if members else np.ones(len(order), int)
        order = order[: None if budget is None else (sizes.cumsum() * len(arms) <= budget).sum()]
        question, n_pairs = asked, len(self._seen) * (len(self._seen) - 1) // 2
        if isinstance(asked, Compare) and is_late:
            question = replace(asked, delta=asked.delta / (2 * n_pairs))
            notices.append(
                "this table has answered another question, which may have suggested this one, so "
                f"delta is shared among both verdicts on {counted(n_pairs, 'pair')}"
            )
        entry = _with_items(entry, units.shape[1], None)
        rows = rows_for(entry.scale(shares_items=True), list(entry.unit(units[:, order])))
        inquiry = Inquiry(question, entry, rows, came_first=isinstance(asked, Compare))
        scored = np.full(len(arms), sizes[: len(order)].sum())
        reason = "items" if len(order) == units.shape[1] else "budget"
        result = inquiry.answer(reason, scored, seed=seed, rule=rule_in_order(entry))
        for arm in arms:
            self._seen[arm][: scored[0]] = True
        return replace(_counted(result, members, scored, entry), delta=asked.delta)


def _counted(
    result: Any, members: list[list[int]] | None, scored: NDArray[np.int64], entry: Entry
) -> Any:
    if members is not None:
        return in_items(result, members, scored, entry.sigma)
    return replace(result, samples=int(scored.sum()), samples_per_arm=scored)


def _with_items(entry: Entry, n_items: int, members: list[list[int]] | None) -> Entry:
    return replace(entry, items=Roster.of("items", n_items, n_items), members=members)


def _shared(table: ScoreTable, notices: list[str], consequence: str) -> Floats:
    who = "both candidates have" if len(table.sizes) == 2 else "every candidate has"
    if not (matrix := table.shared()).size:
        raise InputError(f"there is no item that {who} a score for")
    if matrix.size < len(table.scores) or table.reading.missing:
        items = counted(matrix.shape[1], "item")
        notices.append(f"only the {items} that {who} a score for are used, {consequence}")
    return matrix


def _members(table: ScoreTable) -> list[list[int]]:
    assert table.groups is not None
    return members_of(table.groups[table.is_shared()].tolist())


def _unit_means(scores: Floats, members: list[list[int]] | None) -> Floats:
    """Of each group, along the last axis."""
    if members is None:
        return scores
    sizes = np.array(list(map(len, members)))
    ordered = scores[..., np.concatenate(members)]
    return np.add.reduceat(ordered, sizes.cumsum() - sizes, axis=-1) / sizes


def _beside_the_best(result: Selection, rounding: float, notices: list[str]) -> Selection:
    means, value = result.means, float(result.means[result.arm])
    tied = np.flatnonzero(np.abs(means - value) <= rounding).tolist()
    if others := [result.candidates[arm] for arm in tied if arm != result.arm]:
        notices.append(f"it ties with {listing(others)}")
    if (top := int(means.argmin() if result.minimize else means.argmax())) not in tied:
        name = checks.brief(result.candidates[top])
        notices.append(f"the whole table's best is {name}, with mean {means[top]:.4g}")
    return replace(result, value=value, epsilon=result.proved_epsilon)
