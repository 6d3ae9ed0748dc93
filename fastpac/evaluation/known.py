"""Scores that the user already has: which candidates and items they belong to."""

import collections
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.arrays import Floats, Ints
from fastpac.core.digests import stable_digest
from fastpac.core.errors import InputError
from fastpac.core.names import counted, listing, look_alikes
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.named_values import FrameRows, NamedValues
from fastpac.evaluation.spec import EvaluationSpec
from fastpac.evaluation.start import Request
from fastpac.io.formats import MAX_CELLS
from fastpac.io.scores.read import ScoreTable

_WHOLE_NUMBER = re.compile(r"^(?>(?:0(?=\d))*)(\d++)(?:\.0*)?$")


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
    def of(cls, table: ScoreTable, spec: EvaluationSpec) -> "Known":
        items = spec.items
        assert items is not None
        names, n_listed = list(table.reading.candidates), len(spec.candidates)
        arms = _places(names, spec.candidates.names, spec.candidates)
        others = np.setdiff1d(range(len(names)), arms).tolist()
        notices = look_alikes("candidates", [*spec.candidates.names, *(names[k] for k in others)])
        if n_listed == 1 or len(others) == len(names):
            spec, arms = _joined(spec, [names[k] for k in others]), np.array([*arms, *others])
            others = []
        if len(names) * max(len(items), table.reading.n_items) > MAX_CELLS:
            raise InputError(f"with its empty cells, known= has over {MAX_CELLS:,}")
        columns = _columns(table, items, notices)
        sums, counts = np.zeros((2, len(columns)))
        rows, ends, size = dict[int, Floats](), table.sizes.cumsum(), _item_codes(table).max() + 2
        arm_of = {row: arm for arm, row in enumerate(arms.tolist())}
        for row, part in enumerate(map(slice, ends - table.sizes, ends)):
            scores = _item_means(table, part, size)[columns]
            is_known = ~np.isnan(scores)
            sums, counts = sums + np.nan_to_num(scores), counts + is_known
            if (arm := arm_of.get(row, -1)) >= 0 and is_known.any():
                rows[arm] = scores
        if not counts.any():
            raise InputError(f"{table.reading.source} has no score for any of the items")
        if table.repeats:
            notices.append("the mean of a known cell's repeats is taken for its score")
        means = (sums + sums.sum() / counts.sum()) / (counts + 1)
        spec = replace(spec, known=rows, known_means=means)
        if all(arm in spec.whole for arm in range(n_listed)):
            notices.append(
                "all your candidates are known on every item, so none is scored; to score one "
                "again, give it another name"
            )
        return cls(spec, n_listed, len(names), [names[k] for k in others], notices)

    def suited(self, request: Request) -> Request:
        """On a sample of a population, the known scores may have suggested whom to ask about."""
        spec = self.spec
        for arm in request.arms or range(len(spec.candidates)):
            if arm >= self.n_listed and arm not in spec.whole:
                missing = len(spec.items or ()) - int(spec.known_counts[arm])
                raise InputError(
                    f"known= has no score of {checks.brief(spec.candidates.names[arm])} on "
                    f"{counted(missing, 'item')}. List the candidates that take part, "
                    "and their empty cells will be scored; or leave out those items"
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
    codes, names = np.unique(_item_codes(table)), table.item_names()
    return (codes if names is None else names[codes]).tolist()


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


def _places(theirs: Sequence[object], ours: Sequence[object], named: NamedValues) -> Ints:
    """For each of ours, the place of the one of theirs with that name, or -1.

    A file has only text, and a spreadsheet may turn 007 or 7.0 into 7.
    """
    by_text, by_number = collections.defaultdict(list), collections.defaultdict(list)
    for place, text in enumerate(str(name).strip() for name in theirs):
        by_text[text].append(place)
        by_number[_WHOLE_NUMBER.sub(r"\1", text)].append(place)
    places, owners = np.full(len(ours), -1), dict[int, int]()
    for own, text in enumerate(str(name).strip() for name in ours):
        if found := by_text.get(text) or by_number.get(_WHOLE_NUMBER.sub(r"\1", text)):
            places[own], first = found[0], owners.setdefault(found[0], own)
            if found[1:] or (first != own and not _are_copies(named, first, own)):
                raise InputError(
                    f"several {named.kind} go by {checks.brief(text)}, so it is not clear whose "
                    "the known scores are; give each a name of its own"
                )
    return places


def _are_copies(named: NamedValues, first: int, second: int) -> bool:
    digests = {stable_digest(named.objects[place]) for place in (first, second)}
    return named.kind == "items" and len(digests) == 1 and None not in digests


def _columns(table: ScoreTable, items: NamedValues, notices: list[str]) -> Ints:
    """For each item, its number in the table, or -1."""
    source, codes, names = table.reading.source, np.unique(_item_codes(table)), table.item_names()
    ours, (column, *more) = (
        items.names,
        [c for c in table.reading.item_columns if c != ""] or [None],
    )
    objects: Any = items.objects
    is_frame = isinstance(objects, FrameRows)
    if not more and (is_frame or isinstance(objects[0], Mapping)) and column in objects[0]:
        ours = [item.get(column) for item in items.contents()]
    elif is_frame and names is not None and list(ours) == list(range(len(ours))):
        raise InputError(
            f"{source} names its items, but the index of yours only counts the rows; put their "
            f"names in the index, or in a column {checks.brief(column)}"
        )
    if names is None:
        texts, numbers = list(map(str, ours)), list(map(str, codes))
        if len(codes) != len(ours) or (texts != numbers and {*texts} == {*numbers}):
            raise InputError(
                f"{source} does not name its {counted(len(codes), 'item')}, so they cannot be "
                f"matched with your {len(ours):,}; give it a column named item"
            )
        notices.append("the known scores name no items, so their rows are taken in your order")
        return codes
    places = _places(theirs := names[codes].tolist(), ours, items)
    if (n_unknown := int(np.count_nonzero(places < 0))) == len(places):
        raise InputError(
            f"{source} has none of your items: it has {listing(theirs, 3)}, and you have "
            f"{listing(ours, 3)}. In Python, a dict gives your items names"
        )
    if n_unknown and (strangers := np.delete(names[codes], places[places >= 0]).tolist()):
        notices.append(
            f"known= lacks {n_unknown:,} of your items, and has others that you do not: "
            f"{listing(strangers, 3)}"
        )
    return np.append(codes, -1)[places]


def _item_means(table: ScoreTable, part: slice, size: int) -> Floats:
    """Of one candidate, by the item's number. The last is no item's, and so is NaN."""
    scores, items = table.scores[part], _item_codes(table)[part]
    sums = np.bincount(items, np.nan_to_num(scores), size)
    with np.errstate(invalid="ignore"):
        return sums / np.bincount(items, ~np.isnan(scores), size)
