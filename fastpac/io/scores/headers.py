"""What the names in a header suggest, and which row is the header."""

import re
from collections.abc import Sequence
from typing import Any

from fastpac.core.names import key
from fastpac.io.cells import is_annotated_number, is_number, to_number
from fastpac.io.table import CellReader
from fastpac.io.text import SEPARATORS, HeaderFinder, Rows

CANDIDATE_NAMES = ("candidate", "arm", "model")
"""These settle the matter, in this order. The other names of candidates only suggest it."""

ITEM_NAMES = ("item", "itemid", "question", "example")
"""Likewise, for the items of a long table."""

WEIGHT_NAMES = ("count", "weight", "votes", "frequency")

_LONGEST_NAME = 300
_CANDIDATES = re.compile(
    r"(candidate|arm|model|system|method|algorithm|algo|learner|agent|config|configuration|variant"
    r"|policy|classifier|estimator|solver|llm)s?(name|id|nameorpath)?"
)
_ITEMS = re.compile(
    r"(?i:(item|index|idx|row|question|example|task|seed|fold|instance|sample|trial|repeat|epoch"
    r"|participant|subject|respondent)?[ _-]?(id)?|.*[ _.-](id|idx|index)|unnamed: 0|#|no\."
    r"|(item|row|question|trial|run|case)[ _-]?(no|nr|num|number))|.*[a-z]I[dD]"
)
_ITEM_TEXTS = re.compile(r"prompt|input|query|text|problem|case|testcase|dataset|benchmark")
_MEASURES = re.compile(
    r"(test|val|eval)?(scores?|accuracy|acc|correct|iscorrect|passed|success|solved|resolved|reward"
    r"|rating|grade|value|result|f1|f1score|precision|recall|auc|loss|seconds|latency|exactmatch)"
)
_SUMMARY = (
    r"(grand|row)?(totals?|sum|mean|average|avg)|overall|min|max|median|std?dev|std|stderr"
    r"|standard(deviation|error)|variance"
)
_POSSIBLE_SUMMARY = re.compile(r"|all|n|count|sd|se|sem|var|percent|(pass|success|win)?rate")
_EXPORT_PREFIX = re.compile(r"^(params?|config|metrics?|summary)[./]", re.IGNORECASE)
_RANKS = re.compile(r"rank(ing)?|position|place")
_ANSWERS = re.compile(r"(true|gold)?label|target|gold|truth|groundtruth|ytrue")
_KINDS_OF_SCORE = re.compile(r"(metric|measure|scorer|statistic)(name)?|filter")
_SUMMARY_WORD = re.compile(f"({_SUMMARY})(score)?")
_SUMMARY_PHRASE = re.compile(rf"(?<![^\W_])({_SUMMARY})(?![^\W_])", re.IGNORECASE)
_NUMBERED_ITEM = re.compile(
    r"(q|question|item|task|example|problem|fold|split|seed)\d+(testscore)?"
)


def names_candidates(name: object) -> bool:
    return _CANDIDATES.fullmatch(key(_EXPORT_PREFIX.sub("", str(name)))) is not None


def names_items(name: object) -> bool:
    return _ITEMS.fullmatch(str(name)) is not None


def names_item_texts(name: object) -> bool:
    return _ITEM_TEXTS.fullmatch(key(name)) is not None


def names_a_measure(name: object) -> bool:
    return _MEASURES.fullmatch(key(_EXPORT_PREFIX.sub("", str(name)))) is not None


def names_a_summary(name: object) -> bool:
    return _SUMMARY_PHRASE.search(str(name)) is not None


def is_a_summary_word(name: object) -> bool:
    return _SUMMARY_WORD.fullmatch(key(name)) is not None


def may_name_a_summary(name: object) -> bool:
    """Such as "All", "Accuracy" or no name: it is a summary only if its numbers say so."""
    return names_a_measure(name) or _POSSIBLE_SUMMARY.fullmatch(key(name)) is not None


def names_ranks(name: object) -> bool:
    return _RANKS.fullmatch(key(name)) is not None


def names_right_answers(name: object) -> bool:
    return _ANSWERS.fullmatch(key(name)) is not None


def names_kinds_of_score(name: object) -> bool:
    return _KINDS_OF_SCORE.fullmatch(key(name)) is not None


def names_one_item(name: object) -> bool:
    return _NUMBERED_ITEM.fullmatch(key(name)) is not None


def header_finders(named: Sequence[Any], read_cell: CellReader) -> list[HeaderFinder]:
    """By the columns that the user named, by the usual names, or as the names above numbers."""
    wanted = [{key(name)} for name in named]
    return [
        *[lambda rows: _row_naming(rows, wanted)] * bool(wanted),
        lambda rows: _row_naming(rows, [set(CANDIDATE_NAMES), {"score"}]),
        lambda rows: _row_above_numbers(rows, read_cell),
    ]


def _row_naming(rows: Rows, wanted: list[set[str]]) -> int | None:
    widths_of_names = set()
    for index, row in enumerate(rows):
        if not any(map(is_number, row)):
            widths_of_names.add(len(row) * all(row))
        elif len(row) in widths_of_names:  # data under a header, which only mentions the names
            continue
        keys = {key(cell) for cell in set(row) if len(cell) < _LONGEST_NAME}
        if len(keys - {""}) > 1 and all(keys & names for names in wanted):
            return index
    return None


def _row_above_numbers(rows: Rows, read_cell: CellReader) -> int | None:
    """Titles are narrower than the header, or stand above another row of names."""

    def is_score(cell: str) -> bool:
        return cell != "" and (read_cell(cell) is not None or is_annotated_number(cell))

    spans = [next((i for i in range(len(row), 0, -1) if row[i - 1]), 0) for row in rows]
    scored = [index for index, row in enumerate(rows) if any(map(is_score, row))]
    if not scored:
        return None
    # A row of numbers is as wide as the table. Failing one, the last row with a score will do.
    widths = sorted((spans[index], index) for index in scored)
    width = next(
        (
            span
            for span, index in reversed(widths)
            if all(read_cell(cell) is not None for cell in rows[index][1:])
        ),
        spans[scored[-1]],
    )
    for index, row in enumerate(rows):
        unsplit = width == 1 and any(mark in cell for cell in row for mark in SEPARATORS[:-1])
        if spans[index] < width or unsplit:
            continue
        below = next((rows[i][: spans[i]] for i in range(index + 1, len(rows)) if spans[i]), [])
        if len(set(below)) == len(below) >= max(2, width) and not any(map(is_score, below)):
            continue
        name_over_score = any(
            to_number(name) is None and is_score(cell)
            for name, cell in zip(row, below, strict=False)
        )
        headed = names_items(row[0]) or names_candidates(row[0]) or not any(map(is_number, row))
        return index if headed or name_over_score else None
    return None
