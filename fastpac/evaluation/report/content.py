"""What the page says, as plain text."""

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpac.core import checks
from fastpac.core.names import counted, listing
from fastpac.core.records import explain
from fastpac.evaluation.answer import NOTHING_HOLDS, Answer
from fastpac.evaluation.formatting import format_for, short_name
from fastpac.version import __version__

MOST_ROWS = 200


class Report(NamedTuple):
    title: str
    answer: str
    meaning: str
    header: list[str]
    rows: list[list[str]]
    n_texts: int
    """So many columns are words, and the rest numbers."""
    legend: str
    lists: dict[str, list[str]]
    """Sentences, under their headings."""
    footer: str


def report_of(result: Answer) -> Report:
    header, rows = _table(result)
    return Report(
        result._title,
        *_verdict(result),
        header,
        rows,
        1 + ("Standing" in header),
        _legend(result),
        {"What was assumed": _assumptions(result), "What it cost": _costs(result)},
        f"Made by fastpac {__version__}, with the method {result.rule} and the seed {result.seed}.",
    )


def has_claims(result: Answer) -> bool:
    return result.stop_reason not in NOTHING_HOLDS


def _percent(chance: float) -> str:
    return f"{100 * min(1.0, chance):.10g}%"


def _verdict(result: Answer) -> tuple[str, str]:
    risk = f"The chance that this is wrong is at most {_percent(result.delta)}."
    if result.certified:
        risk = "This is exact, since every score was at hand." if result.exact_from else risk
        return f"Proved: {result._claim()}.", f"{result._meaning()} {risk}".strip()
    said = []
    if has_claims(result) and math.isfinite(result.epsilon):
        said = [f"So far, {result._claim()}.", risk]
        still_open = getattr(result, "rivals", result.undecided)
        said += [f"Still open: {listing(still_open)}."] * bool(result._open())
    if result.more_items is not None:
        said.append(f"Roughly {counted(result.more_items, 'more item')} would settle it.")
    return f"Not proved: {explain(result.stop_reason)}.", " ".join(said)


def _span(show: Callable[[float], str], low: float, high: float) -> str:
    """With as many decimals as `show` gives, rounded outwards."""
    if low == high and math.isfinite(low):
        return "exact"
    ends = {
        word: show(float(Decimal(f"{end:.12g}").quantize(Decimal(show(end)), rounding)))
        for word, end, rounding in (("least", low, ROUND_FLOOR), ("most", high, ROUND_CEILING))
        if math.isfinite(end)
    }
    if len(ends) == 2:
        return " to ".join(ends.values())
    return "".join(f"at {word} {end}" for word, end in ends.items()) or "unknown"


def _table(result: Answer) -> tuple[list[str], list[list[str]]]:
    order, own = result._order()[:MOST_ROWS], result._own_columns()
    gaps, lows, highs = (each[order] for each in result._gaps())
    has_ranges = has_claims(result) and not result.exact_from
    show, means = format_for(result.means[order].tolist()), result.means[order]
    span = partial(_span, show)
    columns = {"Candidate": [short_name(result.candidates[arm]) for arm in order.tolist()]}
    if "standing" in own:
        columns["Standing"] = [  # "at most 0.02 better" would read as "better"
            "not ruled out" if each.endswith(" better") else each for each in own["standing"][order]
        ]
    columns["Mean score"] = list(map(show, means))
    if has_ranges and not result._is_about_gaps:
        columns["Mean's range"] = list(map(span, result.lows[order], result.highs[order]))
    is_other = order != result._leader
    signed = ["+" * (gap > 0) + show(gap) for gap in (float(show(g) or "nan") for g in gaps)]
    if is_other.any():
        columns[f"Gap to {result._leader_is}"] = np.where(is_other, signed, "").tolist()
    if has_ranges and is_other.any():
        columns["Gap's range"] = np.where(is_other, list(map(span, lows, highs)), "").tolist()
    if "best_rank" in own and has_claims(result):
        ranks = zip(own["best_rank"][order], own["worst_rank"][order], strict=True)
        columns["Rank"] = [f"{a}" if a == b else f"{a} to {b}" for a, b in ranks]
    if "cost" in own:
        columns["Price"] = [f"{price:,.12g}" for price in own["cost"][order]]
    if not result.exact_from:
        columns["Scores used"] = [
            "known" if result.known and not count and math.isfinite(mean) else f"{count:,}"
            for count, mean in zip(result.samples_per_arm[order], means, strict=True)
        ]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _legend(result: Answer) -> str:
    sign = "negative" if result.minimize else "positive"
    leader = checks.brief(result.candidates[result._leader])
    said = [f"A gap is a candidate's mean score less that of {leader}, so a {sign} gap is better."]
    said *= len(result.means) > 1
    if not has_claims(result):
        said.append("The means and gaps are only estimates, and nothing is proved of them.")
    elif not result.exact_from:
        said.append(
            "These are estimates. The true values all lie in their ranges, except with a chance of "
            f"at most {_percent(result._gap_risk)}."
        )
        if result._gap_limits():
            said.append(
                "That is twice the answer's risk, since the ranges claim more than it does."
            )
        elif result.certified:
            said.append("The ranges may be wider than the answer needs.")
    if (hidden := len(result.means) - MOST_ROWS) > 0:
        said.append(f"The table leaves out the last {counted(hidden, 'candidate')}.")
    return " ".join(said)


def _assumptions(result: Answer) -> list[str]:
    better = "lower" if result.minimize else "higher"
    said = [f"Candidates are judged by their mean score, and {better} is better"]
    if result.sigma is not None and not result.exact_from:
        said.append(
            "Scores stray from their mean no more than those of a normal distribution with a "
            f"standard deviation of {result.sigma:g}"
        )
    elif result.bounds is not None and not result.exact_from:
        low, high = result.bounds
        within = f"at most {high:g}" if math.isinf(low) else f"between {low:g} and {high:g}"
        said.append(f"Every score is {within}")
    items = "items" if result.n_items is None else counted(result.n_items, "item")
    if result.scope == "items":
        said.append(f"The answer is about the {items} of this very test")
        if result.noisy:
            said.append("Scores vary from try to try, so a mean is of the scores to be expected")
        elif not result.exact_from:
            said.append("A candidate gets the same score whenever it is tried on the same item")
    elif result.n_items is None:
        said.append("Each score is an independent draw, and a mean is that of all such draws")
    else:
        drawn = "Their groups" if result.n_groups else "They"
        said.append(
            f"The answer is about all items like the {items} of this test. {drawn} were drawn "
            "at random, and independently"
        )
    if result.n_groups is not None:
        said.append(
            f"The items come in {counted(result.n_groups, 'group')}. Each group counts once in a "
            "mean, whatever its size, so an item of a small group weighs more"
        )
    if result.known:
        said.append("The scores that were known beforehand are right, and of these same items")
    if result.reused:
        said.append("The scorer has not changed since an earlier run, whose scores were used")
    if result.for_new_items is not None:
        said.append(
            f"If the items are a random sample, this holds of others like them too: "
            f"{result.for_new_items._claim()}, except with a chance of at most "
            f"{_percent(result.delta)}"
        )
    return [f"{each}." for each in (*said, *(f"Note: {notice}" for notice in result.notices))]


def _costs(result: Answer) -> list[str]:
    if result.exact_from is not None:
        said = [f"The table already had all {counted(result.exact_from, 'score')}"]
        if result.certified and result.samples < result.exact_from:
            share = f"{result.samples:,} of them ({result.samples / result.exact_from:.1%})"
            said.append(f"{share} would have been enough for an answer")
        return [f"{each}." for each in said]
    said = [f"The answer rests on {counted(result.samples, 'score')}"]
    if result.known:
        said[0] += f", with {result.known:,} known beforehand"
    whole = len(result.means) * (result.n_items or 0) - result.known
    if result._is_of_a_table:
        return [f"{said[0]}, which the table already had."]
    if not result.noisy and 0 < result.evaluations <= whole:
        said.append(
            f"This run paid for {counted(result.evaluations, 'evaluation')}, which is "
            f"{result.evaluations / whole:.1%} of the {whole:,} that scoring everything would take"
        )
    elif result.evaluations:
        said.append(f"This run paid for {counted(result.evaluations, 'evaluation')}")
    if result.repeats:
        said.append(f"Of those, {result.repeats:,} only checked whether a score stays the same")
    if result.failures:
        said.append(f"Besides those, {counted(result.failures, 'attempt')} failed")
    if result.spent is not None:
        said.append(f"At the prices given, that came to {result.spent:,.6g}")
    return [f"{each}." for each in said]
