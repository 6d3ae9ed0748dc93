"""What a question will cost, by running it on made-up scores."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpac.bandits.arms.scale import out_of_bounds
from fastpac.core import checks, seeds
from fastpac.core.arrays import Floats
from fastpac.core.errors import InputError
from fastpac.core.progress import Progress
from fastpac.core.records import Record
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.evaluation import Evaluation
from fastpac.evaluation.finished import cells

MAX_CANDIDATES, MAX_ITEMS = 5000, 10**6

_SHARES_OF_THE_RANGE = (0.05, 0.02, 0.01)
_LEAST_RUNS, _MOST_RUNS, _ENOUGH_SCORES = 5, 30, 100_000
_DIFFICULTY_SPREAD = 2.0
"""In logits. Tests of language models are about so uneven."""

Scorer = Callable[[int, int], float]


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate(Record):
    """The evaluations at one `epsilon`: `typical` is the median of the runs, `high` nine in ten's.

    `certified` is the share of runs that ended so. For a population, the items may run out first.
    """

    epsilon: float
    typical: int
    high: int
    whole_table: int
    certified: float
    runs: int


def estimate_evaluations(
    pilot: Any,
    *,
    items: int | None = None,
    epsilons: Sequence[float] | None = None,
    delta: float = 0.05,
    bounds: tuple[float, float] = (0, 1),
    minimize: bool = False,
    population: bool = False,
    batch_size: int | None = None,
    top: int | None = None,
    above: float | None = None,
    cheapest: bool = False,
    costs: Sequence[float] | Mapping[Any, float] | None = None,
    compare: tuple[Any, Any] | None = None,
    leaderboard: bool = False,
    seed: seeds.Seed = 0,
) -> list[Estimate]:
    """Roughly what a question will cost on so many `items`, by simulation. It proves nothing.

    `pilot` is a table as for `known=`, or an array with a row for each candidate; its items are
    resampled. Or it is a guess at each candidate's mean; then scores are at the two bounds, and
    items vary in difficulty. By default the `epsilons` are 5%, 2% and 1% of the range.

    The question is the best, unless you give one of `top`, `above`, `cheapest` with `costs`,
    `leaderboard`, or `compare`. That names the new and the old candidate, or gives their positions
    if they have no names. The `epsilons` are then its margins.

    Examples
    --------
    >>> (cost,) = fp.estimate_evaluations(np.linspace(0.5, 0.8, 10), items=100, epsilons=[0.05])
    >>> cost.typical <= cost.high < cost.whole_table
    True
    """
    if isinstance(pilot, str | os.PathLike | Mapping) or hasattr(pilot, "columns"):
        pilot = Evaluation.from_scores(pilot, bounds=bounds, minimize=minimize)
    names, pilot = _rows_of(pilot) if isinstance(pilot, Evaluation) else (None, pilot)
    pilot, (low, high) = checks.floats("pilot", pilot), checks.interval("bounds", bounds)
    if pilot.ndim not in (1, 2) or not pilot.size:
        raise InputError("the pilot must be a mean, or a full row of scores, for each candidate")
    if (bad := checks.first(~((low <= pilot) & (pilot <= high)))) is not None:
        what = "a guessed mean" if pilot.ndim == 1 else "a score of the pilot"
        raise out_of_bounds(what, pilot.item(bad), (low, high))
    checks.whole("the number of candidates", len(pilot), most=MAX_CANDIDATES)
    given = pilot.shape[1] if items is None and pilot.ndim == 2 else items
    n_items, first_seed = checks.whole("items", given, most=MAX_ITEMS), seeds.resolve(seed)
    if epsilons is None:
        epsilons = [share * (high - low) for share in _SHARES_OF_THE_RANGE]
    ask = _asking(top, above, cheapest, compare, leaderboard)
    options: dict[str, Any] = {"costs": costs, "bounds": bounds, "minimize": minimize}
    options |= {"items": n_items, "population": population, "batch_size": batch_size}
    options["noisy"] = False  # a made-up score is drawn when it is asked for
    estimates = []
    with Progress("estimates", len(epsilons)) as bar:
        for epsilon in epsilons:
            counts, certified = list[int](), 0
            while len(counts) < (_MOST_RUNS if sum(counts) < _ENOUGH_SCORES else _LEAST_RUNS):
                rng = seeds.generator(first_seed, len(counts), seeds.SIMULATOR)
                make = _resampled if pilot.ndim == 2 else _made_up
                score = make(pilot, n_items, (low, high), rng)
                evaluate = score if batch_size is None else _in_batches(score)
                job = Evaluation(names or len(pilot), evaluate, progress=False, **options)
                run = ask(job._for_one_question(), epsilon, delta=delta, seed=rng)
                if run.stop_reason == "interrupted":
                    raise KeyboardInterrupt
                counts.append(run.evaluations)
                certified += run.certified
            typical, most = np.quantile(counts, [0.5, 0.9], method="higher").tolist()
            estimates.append(
                Estimate(
                    epsilon=epsilon,
                    typical=typical,
                    high=most,
                    whole_table=len(run.means) * n_items,
                    certified=certified / len(counts),
                    runs=len(counts),
                )
            )
            bar.advance(1)
    return estimates


def _rows_of(job: Evaluation) -> tuple[dict[object, int], list[Floats]]:
    """Each candidate's place, and its scores on the items that all have."""
    if (table := job._table) is None or table.items is None or table.is_unpaired:
        raise InputError("a pilot table needs items that every candidate has a score for")
    table = cells.numbered(cells.evened(table, None, skips_empty=True), None)
    places = {name: arm for arm, name in enumerate(table.reading.candidates)}
    return places, cells.paired(table, list(places.values()), None, by_group=False).rows


def _asking(
    top: int | None,
    above: float | None,
    cheapest: bool,
    compare: tuple[Any, Any] | None,
    leaderboard: bool,
) -> Callable[..., Answer]:
    """A function of the job, epsilon and the options that all questions have."""
    if compare is not None and len(checks.as_list(compare)) != 2:
        raise InputError("compare must be two candidates, the new and the old")
    arguments: dict[str, Sequence[Any] | None] = {
        "top": None if top is None else [top],
        "above": None if above is None else [above],
        "cheapest": [] if checks.flag("cheapest", cheapest) else None,
        "compare": compare,
        "leaderboard": [] if checks.flag("leaderboard", leaderboard) else None,
    }
    asked = [name for name, given in arguments.items() if given is not None]
    if len(asked) > 1:
        raise InputError(f"ask one question, not both {asked[0]} and {asked[1]}")
    name = asked[0] if asked else "best"
    first = arguments.get(name) or ()
    return lambda job, epsilon, **rest: getattr(job, name)(*first, epsilon, **rest)


def _in_batches(score: Scorer) -> Callable[[int, list[int]], list[float]]:
    return lambda arm, items: [score(arm, item) for item in items]


def _resampled(
    pilot: Floats, n_items: int, bounds: tuple[float, float], rng: np.random.Generator
) -> Scorer:
    columns = rng.choice(pilot.shape[1], n_items, replace=n_items > pilot.shape[1])
    return lambda arm, item: pilot.item(arm, columns.item(item))


def _made_up(
    means: Floats, n_items: int, bounds: tuple[float, float], rng: np.random.Generator
) -> Scorer:
    """A candidate passes if its skill beats the item's difficulty and its own luck on it."""
    from scipy.special import ndtri

    (low, high), luck = bounds, 1.7  # a normal of this spread is near the logistic
    skills = ndtri((means - low) / (high - low)) * np.hypot(_DIFFICULTY_SPREAD, luck)
    difficulties = rng.normal(0, _DIFFICULTY_SPREAD, n_items)
    return lambda arm, item: (
        high if skills.item(arm) > rng.normal(difficulties.item(item), luck) else low
    )
