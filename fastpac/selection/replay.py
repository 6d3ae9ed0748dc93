"""A finished table of scores, replayed to show how few of them the answer needed."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.algorithm import BanditAlgorithm, shares_items
from fastpac.bandits.entry import Entry
from fastpac.core import checks, seeds
from fastpac.core.errors import InputError
from fastpac.core.names import listing
from fastpac.io.scores.reading import ScoreTable
from fastpac.selection import rules
from fastpac.selection.calls import submitter
from fastpac.selection.loop import Calling, Loop
from fastpac.selection.result import Selection

_LOWER_IS_BETTER = re.compile(r"(?<![a-z])(loss|error|r?mse|mae|latency|cost)(?![a-z])", re.I)


def replay(
    table: ScoreTable,
    algorithm: BanditAlgorithm,
    *,
    is_default: bool,
    batch_size: int | None,
    population: bool,
    minimize: bool,
    seed: seeds.Seed,
    max_samples: int | None,
    progress: Any,
) -> Selection:
    """The claim is about the table's own means, which the result reports, unless `population`.

    Its `samples` are the distinct cells that were looked at.
    """
    seed, budget, notices = seeds.resolve(seed), checks.budget(max_samples), []
    columns = list(table.by_candidate().values())
    rng = seeds.generator(seed, 0, seeds.SIMULATOR)
    by_item = population or (not table.reading.missing and shares_items(algorithm))
    if population:
        columns = list(_sample_of_population(table))
        if table.reading.missing:
            notices.append(
                f"only the {len(columns[0]):,} items that every candidate has a score for are "
                "used, so the answer covers the population of such items"
            )
    elif by_item:
        columns = list(map(rng.permutation, columns) if table.items is None else table.shared())
    if table.reading.missing and not population:
        notices.append("the answer covers each candidate's mean over the scores that it has")
    sizes = np.array([len(column) for column in columns])
    seen = [np.zeros(size, bool) for size in sizes]

    def look(arm: int, item: int | None = None) -> float:
        item = int(rng.integers(sizes[arm])) if item is None else item
        seen[arm][item] = True
        return columns[arm].item(item)

    # Draws with replacement stop where reading the whole table would have been as cheap.
    whole = int(sizes.sum())
    if batch_size is not None and not by_item:
        raise InputError("batch_size needs a table with no empty cells, and the default algorithm")
    arms = {name: arm for arm, name in enumerate(table.reading.candidates)}
    race = rules.start(
        algorithm,
        Entry.of(arms, int(sizes[0]) if by_item else None, population, table.bounds, minimize),
        is_default=is_default,
        seed=seed,
        max_samples=budget if by_item else min(whole, budget or whole),
    )
    evaluate = look if batch_size is None else lambda arm, items: [look(arm, k) for k in items]
    result = Loop(race, Calling(submitter(evaluate, None, 1), 1, batch_size)).run(progress)

    means = np.array([column.mean() for column in columns])
    looked = np.array([np.count_nonzero(flags) for flags in seen])
    if not population:
        merits = -means if minimize else means
        loss = merits.max() - merits[result.arm] - 1e-12 * (table.bounds[1] - table.bounds[0])
        refuted = loss > result.proved_epsilon
        if refuted:
            notices.append(
                f"the replay chose {checks.brief(result.best)}, which the table refutes; that "
                f"happens with probability at most {result.delta:g}"
            )
            result = result.unproved("refuted", table.bounds[1] - table.bounds[0])
            result = replace(result, epsilon=result.proved_epsilon)
        if (refuted or result.stop_reason == "budget") and (budget or whole) >= whole:
            result, looked = _decided_by(merits, result, algorithm.epsilon), sizes
            notices.append("the answer is that of the whole table")
        tied = np.isclose(means, means[result.arm], 0, 1e-12 * (table.bounds[1] - table.bounds[0]))
        tied[result.arm] = False
        if others := [result.candidates[arm] for arm in np.flatnonzero(tied).tolist()]:
            notices.append(f"it ties with {listing(others)}")
        if loss > 0 and merits[result.arm] < merits.max():
            top = int(merits.argmax())
            name = checks.brief(result.candidates[top])
            notices.append(f"the whole table's best is {name}, with mean {means[top]:.4g}")
    if not minimize and _LOWER_IS_BETTER.search(str(table.reading.score_column)):
        notices.append(
            f"this seeks the highest {checks.brief(table.reading.score_column)}; "
            "if lower is better, say minimize=True"
        )
    return replace(
        result,
        means=means,
        value=float(means[result.arm]),
        samples=int(looked.sum()),
        samples_per_arm=looked,
        evaluations=int(looked.sum()),
        scope="population" if population else "items",
        notices=tuple(notices),
    )


def _sample_of_population(table: ScoreTable) -> NDArray[np.float64]:
    if table.items is None:
        raise InputError(
            "population=True needs to know which scores are of the same item; name their column "
            "with item_column="
        )
    if table.repeats:
        raise InputError(
            "population=True needs independent items, but here a candidate has several scores "
            "for one; average those first"
        )
    if not (matrix := table.shared()).size:
        raise InputError("population=True needs items that every candidate has a score for")
    return matrix


def _decided_by(merits: NDArray[np.float64], result: Selection, epsilon: float) -> Selection:
    arm = int(merits.argmax())
    return replace(
        result,
        arm=arm,
        candidate=result.candidates[arm],
        certified=True,
        stop_reason="proved",
        epsilon=epsilon,
        proved_epsilon=epsilon,
        rival_arms=np.empty(0, np.int64),
    )
