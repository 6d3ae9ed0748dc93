"""What every question returns. It shows itself as a sentence, and a row for each candidate."""

import html
import math
import operator
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.result import on_these_items
from fastpac.core.arrays import Floats, Ints
from fastpac.core.names import counted, listing
from fastpac.core.records import Record, explain, plain
from fastpac.core.saving import replacing
from fastpac.evaluation.formatting import format_for, rounded, short_name
from fastpac.io.writing import as_text, write_csv

if TYPE_CHECKING:
    import pandas as pd

    from fastpac.evaluation.spec import EvaluationSpec

Columns = dict[str, NDArray[np.generic]]

NOTHING_HOLDS = (
    *("all_failed", "unproved", "missing", "direction"),
    *("contradicted", "never_varied", "redrawn"),
)
"""The reasons to stop that leave no claim at all."""

_ROWS_SHOWN, _ROWS_PLOTTED = 15, 30
_TEXT_COLUMNS = ("candidate", "standing")


class Plotted(NamedTuple):
    """What a plot draws. The rows have a `candidate`, `mean`, `low`, `high`, maybe a `standing`."""

    rows: dict[str, list[Any]]
    measure: str
    line: tuple[str, float] | None = None
    zones: tuple[str, ...] = ()
    """What it means to lie left of the line, and right of it."""
    caption: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Answer(Record):
    """What a question proved. It prints as a sentence and a table, and is true if certified.

    Attributes
    ----------
    certified, stop_reason
        Whether the question is answered as asked, with probability at least 1 - `delta`.
    epsilon
        The one asked for or, without a certificate, the one that does hold.
    undecided
        The candidates about which something is still open.
    means, lows, highs
        For each candidate, an estimate and an interval. The intervals hold all together with
        probability at least 1 - `delta`. They may be wider than the answer's own proof needs.
    samples, evaluations, spent
        The scores that count, those that this call paid for, and their price by `costs`.
    repeats
        How many of those evaluations only checked that the scorer gives what it gave.
    known
        The scores that were given beforehand. They are not among the `samples`.
    reused
        The scores of an earlier run that were at hand, of which a few were checked.
    scope
        What the means are of: these very "items", or the "population".
    noisy
        True if the means are expected scores, and False if each score is taken as fixed. It is
        None for a population that you said neither of, since the proof then holds either way.
    more_items
        If a population's items ran out: a rough estimate of how many more would settle it.
    bounds, sigma
        What was assumed of the scores. One of the two is None.
    n_items, n_groups
        How many items there are, if all candidates have the same; and groups, if there are any.
    exact_from, for_new_items
        If the answer is exact, from a finished table: the number of its scores, of which `samples`
        would have sufficed; and the same answer about the population, if the table proves it.
    """

    certified: bool
    stop_reason: str
    epsilon: float
    delta: float
    seed: int
    scope: str
    noisy: bool | None = None
    minimize: bool = field(repr=False)
    samples: int
    evaluations: int = 0
    repeats: int = 0
    known: int = 0
    reused: int = 0
    failures: int = 0
    spent: float | None = None
    more_items: int | None = None
    bounds: tuple[float, float] | None = field(default=None, repr=False)
    sigma: float | None = field(default=None, repr=False)
    n_items: int | None = None
    n_groups: int | None = None
    exact_from: int | None = None
    for_new_items: "Answer | None" = field(default=None, repr=False)
    rule: str
    candidates: Sequence[Any] = field(repr=False)
    means: Floats = field(repr=False)
    lows: Floats = field(repr=False)
    highs: Floats = field(repr=False)
    samples_per_arm: Ints = field(repr=False)
    undecided_arms: Ints = field(repr=False)
    notices: tuple[str, ...] = ()
    _is_of_a_table: bool = field(default=False, repr=False, compare=False)
    """Whether every score was there already."""
    _paired_gaps: tuple[int, Floats] | None = field(default=None, repr=False, compare=False)
    """An arm, and the lows and highs of each mean less that arm's, from the items they share."""

    _leader_is: ClassVar[str] = "the leader"

    def __bool__(self) -> bool:
        return bool(self.certified)

    def _claim(self) -> str:
        """What is proved, as the middle of a sentence."""
        raise NotImplementedError

    @property
    def _title(self) -> str:
        """The question, as a page's heading."""
        return "What the scores prove"

    @property
    def _is_about_gaps(self) -> bool:
        """Otherwise it is about the means themselves."""
        return True

    def _meaning(self) -> str:
        """A sentence that spells out the claim, if it needs one."""
        return ""

    def _gap_limits(self) -> tuple[float, float] | None:
        """What the claim itself says of every signed gap to the leader."""
        return None

    def _is_refuted(self, signed: Floats, rounding: float) -> bool:
        """Whether these true means, signed so that higher is better, show the claim to be false."""
        raise NotImplementedError

    def _implies(self, other: Self) -> bool:
        """Whether it makes the choice that another answer to its question made."""
        raise NotImplementedError

    def _stands(self, signed: Floats, rounding: float) -> bool:
        """Whether its choice would be right of these other means, whatever its intervals."""
        return not self._is_refuted(signed, rounding)

    def _is_contradicted(self, rounding: float) -> bool:
        """Whether its own intervals show that some proof has failed."""
        return bool((self.lows > self.highs + rounding).any())

    def _with_means(self, means: Floats) -> Self:
        """With the true means, which a finished table has."""
        lows, highs = np.minimum(self.lows, means), np.maximum(self.highs, means)
        return replace(self, means=means, lows=lows, highs=highs)

    def _under(self, spec: "EvaluationSpec", n_items: int | None) -> Self:
        """With what was assumed."""
        bounds = spec.bounds if spec.sigma is None else None
        return replace(self, bounds=bounds, sigma=spec.sigma, n_items=n_items)

    def _ties(self, rounding: float) -> list[object]:
        """The candidates that exact means cannot tell from the one chosen."""
        return []

    def _named(self, arms: Ints) -> list[Any]:
        return [self.candidates[arm] for arm in arms.tolist()]

    @property
    def undecided(self) -> list[Any]:
        return self._named(self.undecided_arms)

    def _open(self) -> str:
        return f"; still open: {listing(self.undecided)}" * bool(self.undecided)

    @property
    def sentence(self) -> str:
        """What is proved, of what, and at what risk."""
        if self.certified:
            return f"Certified {self._effort()}: {self._claim()}, {self._risk()}"
        start = f"Not certified {self._effort()}: {explain(self.stop_reason)}"
        if self.stop_reason in NOTHING_HOLDS or np.isinf(self.epsilon):
            return start
        return f"{start}. So far {self._claim()}, {self._risk()}{self._open()}{self._more_needed()}"

    def unproved(self, stop_reason: str, width: float) -> Self:
        """This result with its claims withdrawn. `width` is that of the scores' range."""
        everyone = np.arange(len(self.means))
        withdrawn = replace(self, epsilon=width, undecided_arms=everyone, _paired_gaps=None)
        return replace(withdrawn, certified=False, stop_reason=stop_reason)

    def to_dict(self) -> dict[str, object]:
        more = {"undecided": plain(self.undecided), "sentence": self.sentence}
        return super().to_dict() | more

    @property
    def details(self) -> list[str]:
        """Sentences that a command prints below the first."""
        return []

    @property
    def rows_to_print(self) -> int:
        """How many rows of the table a command prints."""
        return _ROWS_SHOWN

    def _gaps(self) -> tuple[Floats, Floats, Floats]:
        """Each mean less the leader's: an estimate, a low and a high."""
        leader = self._leader
        ends = np.array([self.lows - self.highs[leader], self.highs - self.lows[leader]])
        if self._paired_gaps is not None and self._paired_gaps[0] == leader:
            ends = self._paired_gaps[1]
        if (limits := self._gap_limits()) is not None:
            low, high = (-limits[1], -limits[0]) if self.minimize else limits
            ends = ends.clip(low, high)
        lows, highs = np.where(np.arange(len(self.means)) == leader, 0.0, ends)
        return (self.means - self.means[leader]).clip(lows, highs), lows, highs

    @property
    def _gap_risk(self) -> float:
        """The gaps rest on the intervals, and on the claim too if that narrows them."""
        return self.delta * (1 + bool(self._gap_limits()))

    def _line(self, *, gaps: bool) -> tuple[str, float] | None:
        if not (gaps and self._gap_limits() and self.epsilon):
            return None
        return "the proved limit", -self.epsilon if self.minimize else self.epsilon

    @property
    def _where(self) -> str:
        return "on these items" if self.scope == "items" else "in the population"

    def _plotted(self, *, gaps: bool = False) -> Plotted:
        """Of many candidates, those around the last one chosen say most."""
        n_arms, n_chosen = len(self.means), len(getattr(self, "chosen", ()))
        first = max(0, min(n_chosen - _ROWS_PLOTTED // 2, n_arms - _ROWS_PLOTTED))
        columns, last = self._columns(first + _ROWS_PLOTTED), first + _ROWS_PLOTTED
        if gaps:
            ordered = (each[self._order()[:last]].tolist() for each in self._gaps())
            columns |= dict(zip(("mean", "low", "high"), ordered, strict=True))
        return Plotted(
            {name: column[first:] for name, column in columns.items()},
            f"{f'gap to {self._leader_is} in ' * gaps}mean score {self._where}",
            self._line(gaps=gaps),
            caption=f"Candidates {first + 1:,} to {last:,} of {n_arms:,}."
            * (n_arms > _ROWS_PLOTTED),
        )

    @property
    def remarks(self) -> list[str]:
        """What it takes on trust. Or, if it is exact, how few scores would have sufficed."""
        if self.reused:
            return [
                f"The journal had {counted(self.reused, 'score')} from an earlier run. A few were "
                "made again, which shows only a large change in the scorer"
            ]
        if self.exact_from is None or not self.certified:
            return []
        share = f"{self.samples:,} of those scores ({self.samples / self.exact_from:.1%})"
        few = f"{share} would have sufficed, by {self.rule}, {self._chance()}"
        proof = self.for_new_items
        if proof is None:
            further = f"It is not proved for new items like these{self._more_needed()}"
        else:
            near = f", to within {rounded(proof.epsilon)}" * bool(proof.epsilon)
            further = f"It is proved for new items like these too{near}, {self._chance()}"
        return [few if self.samples < self.exact_from else "All of them were needed", further]

    def _own_columns(self) -> Columns:
        return {}

    def _precedence(self) -> Ints:
        """Rows go by this, the least first, and then by their means."""
        return np.zeros(len(self.means), np.int64)

    def _effort(self) -> str:
        if self.exact_from is not None:
            return f"from all {counted(self.exact_from, 'score')}"
        effort = f"after {counted(self.samples, 'score')}"
        if self.failures:
            effort += f" and {counted(self.failures, 'failed attempt')}"
        asides = [f"with {self.known:,} known beforehand"] * bool(self.known)
        asides += [] if self.spent is None else [f"the new ones cost {self.spent:,.6g}"]
        return f"{effort} ({'; '.join(asides)})" if asides else effort

    def _risk(self) -> str:
        where = "on these items" if self.exact_from else on_these_items(self.noisy)
        where = where if self.scope == "items" else "in the population"
        if self.n_groups is not None:
            where += f", counting each of {counted(self.n_groups, 'group')} once"
        return f"{where}, {'exactly' if self.exact_from else self._chance()}"

    def _nearness(self) -> str:
        return f"within {rounded(self.epsilon)} of the best" if self.epsilon else "the best"

    def _chance(self) -> str:
        return f"with error probability at most {self.delta:g}"

    def _more_needed(self) -> str:
        if self.more_items is None:
            return ""
        return f"; roughly {counted(self.more_items, 'more item')} would settle it"

    def _order(self) -> Ints:
        return np.lexsort([self.means if self.minimize else -self.means, self._precedence()])

    @property
    def _leader(self) -> int:
        """The arm that gaps are measured from."""
        return int(self._order()[0])

    def _columns(self, most: int | None = None) -> dict[str, list[Any]]:
        order = self._order()[:most]
        columns = {"mean": self.means, "low": self.lows, "high": self.highs, **self._own_columns()}
        columns["samples"] = self.samples_per_arm
        names = [self.candidates[arm] for arm in order.tolist()]
        return {"candidate": names} | {name: each[order].tolist() for name, each in columns.items()}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each candidate. The intervals hold all together, but for a chance of delta."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame()`, with names that a spreadsheet will not take for formulas."""
        frame = self.to_frame()
        write_csv(frame.assign(candidate=list(map(as_text, frame["candidate"]))), path)

    def to_markdown(self, path: str | os.PathLike[str] | None = None) -> str:
        """A page to forward: the answer, each gap to the leader, what was assumed, and the cost."""
        from fastpac.evaluation.report.formats import markdown_of

        return _saved(markdown_of(self), path)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """That page with its plot, as one file that loads nothing. Both also write to `path`."""
        from fastpac.evaluation.report.formats import html_of

        return _saved(html_of(self), path)

    def table(self, most: int | None = _ROWS_SHOWN) -> tuple[list[str], list[list[str]]]:
        """The header and the first rows, as text."""
        hidden = 0 if most is None else len(self.means) - most
        columns = self._columns(most if hidden > 1 else None)
        names = [*_TEXT_COLUMNS[: 1 + ("standing" in columns)]]
        unshown = ("low", "high", "samples", "worst_rank") if self.exact_from else ()
        names += [name for name in columns if name not in (*names, *unshown)]
        score = format_for([*columns["mean"], *columns["low"], *columns["high"]])
        shows: dict[str, Callable[[float], str]] = dict.fromkeys(("mean", "low", "high"), score)
        shows |= dict.fromkeys(_TEXT_COLUMNS, short_name)
        cells = [map(shows.get(name, "{:,.12g}".format), columns[name]) for name in names]
        rows = [list(row) for row in zip(*cells, strict=True)]
        rows += [[f"and {hidden:,} more", *[""] * (len(names) - 1)]] * (hidden > 1)
        names = [name.replace("best_", "") if self.exact_from else name for name in names]
        return [name.replace("samples", "scores").replace("_", " ") for name in names], rows

    def __str__(self) -> str:
        header, rows = self.table()
        lines = [header, *rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.ljust if name in _TEXT_COLUMNS else str.rjust for name in header]
        table = ["  ".join(map(operator.call, pads, line, widths)).rstrip() for line in lines]
        return "\n".join([". Note: ".join([self.sentence, *self.notices]), *table, *self.remarks])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        header, rows = self.table(200)
        body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
        said = [self.sentence, *self.remarks, *(f"Note: {each}" for each in self.notices)]
        words = tagged("p", [f"{each}." for each in said])
        return (  # the classes keep notebooks from typesetting a name with dollar signs
            f'<div class="tex2jax_ignore mathjax_ignore">{words}<table>'
            f"<thead><tr>{tagged('th', header)}</tr></thead><tbody>{body}</tbody></table></div>"
        )


def _saved(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode())
    return text


def items_to_add(n_items: int, growth: float) -> int:
    """To two digits, which is all that such an estimate has."""
    return max(1, math.ceil(float(f"{n_items * (growth - 1):.2g}")))
