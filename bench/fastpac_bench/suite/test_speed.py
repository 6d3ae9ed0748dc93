"""Times every contender of every comparison, and checks each baseline's result against ours."""

import functools
import os
import time
from pathlib import Path
from typing import Any

import pytest

from fastpac_bench import runner
from fastpac_bench.comparison import ONE_THREAD, OURS, Contest

_QUICK = bool(os.environ.get(runner.QUICK_VARIABLE))
_PATTERN, _MODELS = os.getenv(runner.FILTER_VARIABLE, ""), os.getenv(runner.MODELS_VARIABLE)
_CHOSEN = {each.name: each for each in runner.select(_PATTERN, Path(_MODELS) if _MODELS else None)}
_SECONDS_EACH, _LEAST_ROUNDS = (0.1, 2) if _QUICK else (2.0, 2)


@functools.lru_cache(maxsize=1)
def _prepare(name: str) -> tuple[Contest, Any]:
    contest = _CHOSEN[name].prepare(_QUICK)
    return contest, contest.call(OURS) if contest.contenders else None


@pytest.mark.parametrize(
    ("name", "contender"),
    [(name, contender) for name in _CHOSEN for contender in _CHOSEN[name].contenders],
)
def test_speed(benchmark: Any, name: str, contender: str) -> None:
    contest, our_result = _prepare(name)
    if contender not in contest.contenders:
        pytest.skip(f"{contender} is not installed")
    started = time.perf_counter()
    result = contest.call(contender)  # also warms it up
    rounds = max(_LEAST_ROUNDS, min(200, int(_SECONDS_EACH / (time.perf_counter() - started))))
    if contender not in (OURS, ONE_THREAD) and not contest.agree(our_result, result):
        pytest.fail(f"{name}: the results of {contender} and fastpac differ")
    if contender in (OURS, ONE_THREAD) and contest.is_right and not contest.is_right(result):
        pytest.fail(f"{name}: fastpac's result is wrong")
    benchmark.group = name
    benchmark.extra_info.update(contender=contender, units=contest.units.get(contender, 1))
    benchmark.extra_info.update(bytes_read=contest.bytes_read)
    setup = contest.setups.get(contender)
    benchmark.pedantic(contest.contenders[contender], setup=setup, rounds=rounds)
