"""Arms with finitely many scores: given by their probabilities, or by a table of results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastpac.bandits.arms.base import Arms, Source
from fastpac.bandits.arms.scale import Scale, count_arms, out_of_bounds
from fastpac.core import checks, registry
from fastpac.core.arrays import Floats, Ints
from fastpac.core.errors import InputError, InputTypeError
from fastpac.io.scores.options import ScoreOptions
from fastpac.io.scores.read import Reading, read_score_table
from fastpac_kernels.bandits import arms as sources
from fastpac_kernels.core.categorical import build_categories


class FiniteSource(Source):
    def __init__(self, scale: Scale, scores: sources.Scores, probabilities: Floats) -> None:
        super().__init__(scale, sources.draw_scores, scores)
        self.probabilities = probabilities


class FiniteArms(Arms):
    """Arms with a list of possible scores each; a block is one multinomial draw."""

    _means: Floats
    _source: FiniteSource

    def _build(
        self,
        sizes: Ints,
        scores: Floats,
        weights: Floats,
        bounds: tuple[float, float],
    ) -> None:
        """Arm after arm, `sizes` of the scores and their positive weights."""
        low, high = bounds = checks.interval("bounds", bounds)
        arm_of = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        if (bad := checks.first(~((scores >= low) & (scores <= high)))) is not None:
            name = checks.brief((self._candidates or range(len(sizes)))[arm_of[bad]])
            raise out_of_bounds(f"a score of arm {name}", scores[bad], bounds)

        offsets = np.concatenate([[0], np.cumsum(sizes)])
        probabilities = weights / np.add.reduceat(weights, offsets[:-1])[arm_of]
        self._means = np.add.reduceat(probabilities * scores, offsets[:-1])
        table = build_categories(offsets, probabilities)
        scaled = sources.Scores(table, (scores - low) / (high - low))
        self._source = FiniteSource(Scale(len(sizes), low, high - low), scaled, probabilities)

    def __fingerprint__(self) -> tuple[object, ...]:
        scale, (table, values) = self._source.scale, self._source.tables
        return scale.low, scale.width, table.offsets, values, self._source.probabilities


@registry.register(registry.ARMS, "categorical")
class CategoricalArms(FiniteArms):
    """Arms that pay `values[k]` with chance `probabilities[arm, k]`.

    `values` is one list for all arms, or a row for each. Rows of probabilities that miss 1 by
    rounding are renormalised. Scores outside [0, 1] need `bounds=(low, high)`.

    Examples
    --------
    >>> fp.CategoricalArms([1, 2, 3], [[0.5, 0.5, 0], [0, 0.5, 0.5]], bounds=(1, 3)).means
    array([1.5, 2.5])
    """

    def __init__(
        self, values: ArrayLike, probabilities: ArrayLike, *, bounds: tuple[float, float] = (0, 1)
    ) -> None:
        scores = checks.floats("values", values)
        chances = checks.floats("probabilities", probabilities)
        count_arms("probabilities", len(np.atleast_1d(chances)))
        if chances.ndim != 2 or scores.shape not in (chances.shape, chances.shape[1:]):
            raise InputError(
                "probabilities must have a row for each arm and a column for each value, but "
                f"has shape {chances.shape} where values has {scores.shape}"
            )
        if (arm := checks.first(~(chances >= 0).all(axis=1))) is not None:
            raise InputError(f"the probabilities of arm {arm} include a negative one or NaN")
        totals = chances.sum(axis=1)
        if (arm := checks.first(abs(totals - 1) > checks.PROBABILITY_SLACK)) is not None:
            raise InputError(f"the probabilities of arm {arm} sum to {totals[arm]:.9g}, not 1")
        possible = chances > 0
        scores = np.broadcast_to(scores, chances.shape)
        self._build(possible.sum(axis=1), scores[possible], chances[possible], bounds)


class TableArms(FiniteArms):
    """Arms that replay recorded scores: a pull draws from one column, with replacement.

    `scores` is an array or DataFrame of items by candidates, in which shorter columns end in
    NaN, or a mapping from each candidate to its scores. Arms draw independently of each other.
    Scores outside [0, 1] need `bounds=(low, high)`.

    Examples
    --------
    >>> arms = fp.TableArms({"short": [0, 1], "long": [1, 1, 1, 0]})
    >>> arms.candidates, arms.means
    (('short', 'long'), array([0.5 , 0.75]))
    """

    reading: Reading | None = None
    """How `read_scores` read the table, if it made these arms."""

    def __init__(self, scores: Any, *, bounds: tuple[float, float] = (0, 1)) -> None:
        columns: Sequence[Any]
        if isinstance(scores, Mapping) or hasattr(scores, "columns"):
            self._candidates = tuple(scores.keys())
            columns = [column for _, column in scores.items()]
        else:
            columns = list(_matrix(scores).T)
        count_arms("scores", len(columns))
        names = self._candidates or range(len(columns))
        values, counts = zip(*map(_tally, names, columns), strict=True)
        sizes = np.array([len(distinct) for distinct in values])
        self._build(sizes, np.concatenate(values), np.concatenate(counts, dtype=float), bounds)


def _matrix(scores: object) -> Floats:
    try:
        matrix = checks.floats("scores", scores)
    except InputTypeError as error:
        hint = "for columns of different lengths pass {candidate: scores}; for a file, read_scores"
        raise InputTypeError(f"{error}; {hint}") from None
    if matrix.ndim != 2:
        raise InputError(f"scores must be items by candidates, but has shape {matrix.shape}")
    return matrix


def _tally(candidate: object, column: object) -> tuple[Floats, Ints]:
    """The distinct scores of a column and how often each occurs, without its padding."""
    if type(column) is np.ndarray and column.dtype == float and column.ndim == 1:
        ordered = np.sort(column)
        if len(ordered) and not np.isnan(ordered[-1]):
            return _runs(ordered)
    name = f"the scores of arm {checks.brief(candidate)}"
    scores = checks.floats(name, column)
    if scores.ndim != 1:
        raise InputError(f"{name} must be a flat list, but have shape {scores.shape}")
    length = np.count_nonzero(~np.isnan(scores))
    if length == 0:
        raise InputError(f"{name} are missing: it needs at least one that is not NaN")
    if (item := checks.first(np.isnan(scores[:length]))) is not None:
        raise InputError(f"{name} have NaN at item {item}; only the end of a column may be empty")
    return _runs(np.sort(scores[:length]))


def _runs(ordered: Floats) -> tuple[Floats, Ints]:
    """As `np.unique`, in a third of the time for each of many short columns."""
    changes = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:-1])
    (edges,) = changes.nonzero()
    return ordered[edges[:-1]], edges[1:] - edges[:-1]


@registry.register(registry.ARMS, "scores")
def read_scores(
    source: object = None,
    bounds: tuple[float, float] = (0, 1),
    layout: str | None = None,
    candidate_column: object = None,
    item_column: object = None,
    score_column: object = None,
    columns: str | Sequence[object] | None = None,
    values: Mapping[Any, float | None] | None = None,
    encoding: str | None = None,
    *,
    count_column: object = None,
    where: Mapping[Any, Any] | None = None,
    header: bool = True,
    path: object = None,
) -> TableArms:
    """Read a table of scores as `TableArms`, whose `reading` says how it was read.

    The exports of known tools need no options. A table that could be read in two ways is refused.
    Whatever is passed over gets an `InputWarning`. Scores outside [0, 1] need `bounds=(low, high)`.

    Parameters
    ----------
    source, path
        Two names for one argument: a path, "-" for standard input, a DataFrame, or a dict of
        columns such as `cv_results_`. Or a file for each candidate, as a list or `{name: path}`.
    layout
        "long" has a row for each score, "wide" a column for each candidate, and "rows" a row
        for each candidate.
    candidate_column, item_column, score_column
        Their names. A dotted name reaches into nested JSON. The first two may be lists.
    count_column
        Says how many items a row stands for. Its score is then their sum.
    columns
        The names of the score columns, or patterns such as "split*_test_score".
    values
        Numbers for grades, such as `{"C": 1, "I": 0}`.
    where
        Keeps only some rows, as `{"filter": "strict"}` does. A value may be a list.
    header
        False if the table has none. Its columns are then numbered from 1.
    encoding
        Of a text file that is not UTF-8.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"tool": ["a", "b", "a", "b"], "grade": ["C", "C", "I", "C"]})
    >>> arms = fp.read_scores(frame, candidate_column="tool", values={"C": 1, "I": 0})
    >>> arms.means, arms.reading.layout
    (array([0.5, 1. ]), 'long')
    """
    if (source is None) == (path is None):
        raise InputTypeError("give the table of scores once, as source or as path")
    options = ScoreOptions(
        bounds=bounds,
        layout=layout,
        candidate_column=candidate_column,
        item_column=item_column,
        score_column=score_column,
        columns=columns,
        values=values,
        encoding=encoding,
        count_column=count_column,
        where=where,
        header=header,
    )
    table = read_score_table(path if source is None else source, options)
    table.announce()
    arms = TableArms(table.by_candidate(), bounds=table.bounds)
    arms.reading = table.reading
    return arms
