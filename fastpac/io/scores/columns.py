"""Which columns hold scores, in a table with a column for each candidate or item."""

import numpy as np

from fastpac.core.names import listing
from fastpac.io.scores import headers
from fastpac.io.scores.summaries import summarising
from fastpac.io.scores.survey import NUMBERS, TEXT, Survey


def score_columns(
    survey: Survey, label: int | None, role: str
) -> tuple[list[int], list[int], dict[int, str]]:
    """The columns of scores; those that tell the rows apart; and why others are passed over."""
    table = survey.table
    free = [column for column in survey.free if column != label]
    numeric = [column for column in free if survey.kind(column) == NUMBERS]
    suspects = [column for column in free if survey.identifies_items(column)]
    if label is not None:
        identifiers = [label]
    else:
        identifiers = [c for c in suspects if c not in (survey.chosen or ())]
        if not identifiers and survey.kind(0) == TEXT and 0 in free:
            identifiers = [0]
    if survey.chosen is not None:
        columns = [column for column in survey.chosen if column != label]
        if not columns:
            raise survey.which_score([])
        reasons = dict.fromkeys({*free} - {*columns}, "not chosen")
    else:
        ranks = [
            column
            for column in numeric
            if headers.names_ranks(table.names[column])
            and np.nanmin(survey.numbers(column)) >= 1
            and not (survey.numbers(column) % 1 > 0).any()
        ]
        others = sorted({*numeric} - {*suspects, *ranks})
        for column in others:
            _refuse_row_counter(survey, column)
            if headers.names_right_answers(table.names[column]):
                raise table.error(
                    f"column {table.name(column)} looks like the right answers, so the others may "
                    "be predictions. If they are scores, choose them with columns="
                )
        _refuse_unmapped_grades(survey, sorted({*free} - {*numeric, *identifiers}), others)
        misnamed = [
            column
            for column in sorted({*suspects} & {*numeric})
            if _holds_scores(survey, column, [c for c in identifiers if c != column], others, role)
        ]
        columns = sorted(others + misnamed)
        identifiers = [column for column in identifiers if column not in misnamed]
        reasons = dict.fromkeys({*suspects} - {*misnamed}, "identifiers")
        reasons |= dict.fromkeys(ranks, "ranks")
    if not columns:
        raise table.error(
            f"none of the columns {listing(table.names, 20)} seems to hold scores; "
            "choose them with columns=, and map grades to numbers with values="
        )
    named = [i for i, column in enumerate(columns) if headers.names_a_summary(table.names[column])]
    if survey.chosen is not None:  # only a pattern can have taken one in by accident
        exact = set(map(str, survey.options.columns))
        named = [i for i in named if str(table.names[columns[i]]) not in exact]
    if named:
        summaries = summarising(named, np.array([survey.numbers(column) for column in columns]))
        reasons |= dict.fromkeys((columns[i] for i in summaries), "summaries of the others")
        doubtful = [columns[i] for i in sorted({*named} - {*summaries})]
        if doubtful := [c for c in doubtful if headers.is_a_summary_word(table.names[c])]:
            table.notices.append(
                f"each of {survey.names(doubtful)} is taken for one {role}, though named like a "
                "summary; to leave it out, choose the others with columns="
            )
        columns = [column for column in columns if reasons.get(column) is None]
    return columns, identifiers, reasons


def _holds_scores(
    survey: Survey, column: int, identifiers: list[int], scores: list[int], role: str
) -> bool:
    """Whether a column of numbers that is named like an identifier is not one."""
    table = survey.table
    if table.keys[column] in ("item", "") or not survey.could_hold_scores(column):
        return False
    numbers = survey.numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    whole = not (numbers % 1).any()
    if whole and survey.tell_rows_apart([column]):
        return False
    # `id` is also the code of Indonesian, and cannot identify anything if it repeats.
    unlike_an_identifier = table.keys[column] == "id" or not whole
    is_spare = survey.tell_rows_apart(identifiers)
    if is_spare and unlike_an_identifier:
        table.notices.append(
            f"column {table.name(column)} is taken for one {role}, since "
            f"{survey.names(identifiers)} already tells the rows apart"
        )
        return True
    leads = column < min(scores, default=len(table.names))
    if not unlike_an_identifier and (
        (leads and (not is_spare or np.ptp(numbers) == 0))
        or (not is_spare and bool(identifiers) and survey.tell_rows_apart([*identifiers, column]))
    ):
        return False
    raise table.error(
        f"column {table.name(column)} is named like items but could hold scores; "
        "choose the columns of scores with columns="
    )


def _refuse_row_counter(survey: Survey, column: int) -> None:
    if len(survey.table) > 3:
        start = [survey.table.read_cell(cell) for cell in survey.table.columns[column][:2]]
        if start in ([0, 1], [1, 2]):
            steps = np.diff(survey.numbers(column))
            if (steps == 1).all() or (column == 0 and ((steps > 0) & (steps % 1 == 0)).all()):
                raise survey.table.error(
                    f"column {survey.table.name(column)} counts the rows; name it with "
                    "item_column=, or choose the columns of scores with columns="
                )


def _refuse_unmapped_grades(survey: Survey, texts: list[int], scores: list[int]) -> None:
    """A column of words as short as the grades is a candidate's, whose grade was forgotten."""
    if survey.options.values and scores:
        longest = max(len(str(grade)) for grade in survey.options.values)
        for column in texts:
            cells = {str(cell) for cell in survey.table.sample(column).tolist()}
            if survey.kind(column) == TEXT and len(cells) < 4 and max(map(len, cells)) <= longest:
                survey.numbers(column)
