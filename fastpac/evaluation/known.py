"""Scores that the user already has: which candidates and items they belong to."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.arrays import Floats, Ints
from fastpac.core.errors import InputError
from fastpac.core.names import counted, listing, look_alikes
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.spec import EvaluationSpec, NamedValues
from fastpac.evaluation.start import Request
from fastpac.io.formats import MAX_CELLS
from fastpac.io.scores.read import ScoreTable


@dataclass(frozen=True)
class Known:
    """The spec has the scores. This is what else a question must allow for."""

    spec: EvaluationSpec
    n_listed: int
    """The candidates after these came with the table, and cannot be called."""
    n_in_table: int
    bystanders: list[object]
    """The table's candidates that take no part."""
    notices: list[str]

    @classmethod
    def of(cls, table: ScoreTable, spec: EvaluationSpec, fill: float | None) -> "Known":
        """`fill` is the score of an empty cell that no call can fill."""
        items = spec.items
        assert items is not None
        names, n_listed = list(table.reading.candidates), len(spec.candidates)
        arms = _places(names, spec.candidates.names, "candidates")
        others = np.setdiff1d(range(len(names)), arms).tolist()
        notices = look_alikes("candidates", [*spec.candidates.names, *(names[k] for k in others)])
        if n_listed == 1 or len(others) == len(names):
            spec, arms = _joined(spec, [names[k] for k in others]), np.array([*arms, *others])
            others = []
        if len(names) * max(len(items), table.reading.n_items) > MAX_CELLS:
            raise InputError(f"with its empty cells, known= has over {MAX_CELLS:,}")
        columns = _columns(table, items, notices)
        sums, counts = np.zeros((2, len(columns)))
        rows, ends = dict[int, Floats](), table.sizes.cumsum()
        arm_of = {row: arm for arm, row in enumerate(arms.tolist())}
        for row, part in enumerate(map(slice, ends - table.sizes, ends)):
            scores = _item_means(table, part)[columns]
            is_known = ~np.isnan(scores)
            sums, counts = sums + np.nan_to_num(scores), counts + is_known
            if (arm := arm_of.get(row, -1)) >= n_listed and fill is not None:
                rows[arm] = np.where(is_known, scores, fill)
            elif arm >= 0 and is_known.any():
                rows[arm] = scores
        if not counts.any():
            raise InputError(f"{table.reading.source} has no score for any of the items")
        if table.repeats:
            notices.append("the mean of a known cell's repeats is taken for its score")
        means = (sums + sums.sum() / counts.sum()) / (counts + 1)
        spec = replace(spec, known=rows, known_means=means)
        return cls(spec, n_listed, len(names), [names[k] for k in others], notices)

    def suited(self, request: Request) -> Request:
        """On a sample of a population, the known scores may have suggested whom to ask about."""
        spec = self.spec
        for arm in request.arms or range(len(spec.candidates)):
            if arm >= self.n_listed and arm not in spec.whole:
                missing = np.isnan(spec.known.get(arm, np.full(len(spec.items or ()), np.nan)))
                raise InputError(
                    f"known= has no score of {checks.brief(spec.candidates.names[arm])} on "
                    f"{counted(int(missing.sum()), 'item')}. List the candidates that take part, "
                    "and their empty cells will be scored; or fill those with failure_score="
                )
        question = request.question
        delta = question.delta / self._choices(request)
        return replace(request, question=replace(question, delta=delta))

    def _choices(self, request: Request) -> int:
        """A comparison with one of the table could have been with any; else, any pair may count."""
        arms = request.arms or range(len(self.spec.candidates))
        taking_part = sum(arm in self.spec.known for arm in arms)
        if not self.spec.population or taking_part in (0, self.n_in_table):
            return 1
        everyone = self.n_in_table + len(arms) - taking_part
        return self.n_in_table if len(arms) == 2 > taking_part else everyone * (everyone - 1)

    def reported(self, result: Answer, request: Request) -> Answer:
        notices = list(self.notices)
        if self.bystanders and request.arms is None:
            notices.append(f"of the known candidates, {listing(self.bystanders, 3)} took no part")
        if (choices := self._choices(request)) > 1:
            notices.append(
                "the known scores may have suggested whom to ask about, so delta is shared among "
                f"{choices:,} choices"
            )
        return replace(result, delta=request.question.delta, notices=(*notices, *result.notices))


def items_of(table: ScoreTable) -> Sequence[object]:
    """For a job that is given none."""
    codes = np.unique(_item_codes(table))
    return codes.tolist() if table.item_names is None else table.item_names[codes].tolist()


def _item_codes(table: ScoreTable) -> Ints:
    if table.items is None:
        raise InputError(
            f"{table.reading.source}: known scores need a column that says which item each is of"
        )
    return table.items


def _joined(spec: EvaluationSpec, names: list[object]) -> EvaluationSpec:
    own = spec.candidates
    objects = (*own.objects, *names)
    joined = NamedValues(
        own.kind, objects if own.objects is own.names else (*own.names, *names), objects
    )
    return replace(spec, candidates=joined)


def _as_key(name: object) -> str:
    """A file has only text, and a spreadsheet may turn 7 into 7.0."""
    return str(int(name)) if isinstance(name, float) and name.is_integer() else str(name).strip()


def _places(theirs: Sequence[object], ours: Sequence[object], kind: str) -> Ints:
    """For each of ours, the place of the one of theirs with that name, or -1."""
    keys = list(map(_as_key, theirs))
    places, counts = {key: place for place, key in enumerate(keys)}, collections.Counter(keys)
    wanted = list(map(_as_key, ours))
    if twice := [key for key in wanted if counts[key] > 1]:
        raise InputError(f"several {kind} of known= are named {checks.brief(twice[0])}")
    return np.array([places.get(key, -1) for key in wanted], np.int64)


def _columns(table: ScoreTable, items: NamedValues, notices: list[str]) -> Ints:
    """For each item, its number in the table, or -1."""
    source, codes = table.reading.source, np.unique(_item_codes(table))
    ours, (column, *more) = items.names, table.reading.item_columns or [None]
    first: Any = items.objects[0]
    if not more and (isinstance(first, Mapping) or hasattr(first, "iloc")) and column in first:
        ours = [item.get(column) for item in items.objects]  # type: ignore[attr-defined]
    if table.item_names is None:
        keys, numbers = list(map(_as_key, ours)), list(map(str, codes))
        is_shuffled = keys != numbers and {*keys} == {*numbers}
        if len(codes) != len(ours) or is_shuffled:
            raise InputError(
                f"{source} does not name its {counted(len(codes), 'item')}, so they cannot be "
                f"matched with your {len(ours):,}; give it a column named item"
            )
        notices.append("the known scores name no items, so their rows are taken in your order")
        return codes
    theirs = table.item_names[codes].tolist()
    places = _places(theirs, ours, "items")
    if (n_unknown := int(np.count_nonzero(places < 0))) == len(places):
        raise InputError(
            f"{source} has none of your items: it has {listing(theirs, 3)}, and you have "
            f"{listing(ours, 3)}. Items go by their names, as in items={{name: item}}"
        )
    if n_unknown and (strangers := np.delete(table.item_names[codes], places[places >= 0])).size:
        notices.append(
            f"known= lacks {n_unknown:,} of your items, and has others that you do not: "
            f"{listing(strangers.tolist(), 3)}"
        )
    return np.append(codes, -1)[places]


def _item_means(table: ScoreTable, part: slice) -> Floats:
    """Of one candidate, by the item's number, and then a NaN."""
    scores, items = table.scores[part], _item_codes(table)[part]
    size = 1 + (len(items) if table.item_names is None else len(table.item_names))
    with np.errstate(invalid="ignore"):
        sums = np.bincount(items, np.nan_to_num(scores), size)
        return np.append(sums / np.bincount(items, ~np.isnan(scores), size), np.nan)
