"""What `select_best` itself costs for each score, and how busy it keeps async workers."""

import asyncio
from functools import partial
from typing import Any

import numpy as np

import fastpac as fp
from fastpac_bench.comparison import OURS, Comparison, Contest

_GATHER = "asyncio alone"
_EPSILON, _WORKERS = 0.05, 64


def _table(n_candidates: int, n_items: int) -> tuple[Any, Any]:
    """A candidate passes the items that are easier than its mean. No table is held."""
    rng = np.random.default_rng(0)
    means = rng.permutation(np.append(np.linspace(0.2, 0.75, n_candidates - 1), 0.85))
    hardness = rng.permutation(np.linspace(0, 1, n_items))
    return means, lambda arm, item: float(hardness.item(item) < means.item(arm))


def _is_right(means: Any, result: fp.Selection) -> bool:
    return result.certified and result.arm == means.argmax()


def _bookkeeping(n_candidates: int, n_items: int, quick: bool) -> Contest:
    n_candidates = min(n_candidates, 200) if quick else n_candidates
    means, score = _table(n_candidates, n_items)
    options: dict[str, Any] = {"items": n_items, "epsilon": _EPSILON, "seed": 0, "progress": False}
    run = partial(fp.select_best, n_candidates, score, **options)
    return Contest(
        {OURS: run}, np.array_equal, {OURS: run().evaluations}, is_right=partial(_is_right, means)
    )


def _waiting(quick: bool) -> Contest:
    """The baseline makes calls of the same length from as many workers, and decides nothing."""
    seconds, (means, score) = 0.002 if quick else 0.05, _table(100, 500)
    units = {OURS: 1.0, _GATHER: 20.0 * _WORKERS}

    async def slow(arm: int, item: int) -> float:
        await asyncio.sleep(seconds)
        return score(arm, item)

    def ours() -> fp.Selection:
        options: dict[str, Any] = {"epsilon": _EPSILON, "seed": 0, "progress": False}
        return fp.select_best(len(means), slow, items=500, workers=_WORKERS, **options)

    async def work(arm: int) -> list[float]:
        return [await slow(arm, item) for item in range(20)]

    async def bare() -> list[list[float]]:
        return await asyncio.gather(*map(work, range(_WORKERS)))

    units[OURS] = ours().evaluations
    contenders = {OURS: ours, _GATHER: lambda: asyncio.run(bare())}
    return Contest(contenders, lambda result, _: _is_right(means, result), units)


COMPARISONS = [
    *(
        Comparison(
            f"select-{n_candidates}-by-{n_items}",
            f"The bookkeeping for a score, among {n_candidates:,} candidates on {n_items:,} items",
            partial(_bookkeeping, n_candidates, n_items),
            {},
        )
        for n_candidates, n_items in [(8, 2000), (100, 500), (10_000, 1000), (1000, 100_000)]
    ),
    Comparison(
        "select-async",
        "A score, from 64 async workers with calls of 50 ms",
        _waiting,
        {_GATHER: 0.8},
    ),
]
