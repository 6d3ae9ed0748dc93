"""A user's `search` generator, made to act as a machine on the board."""

import inspect
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks, workers
from fastpac.core.errors import InputError, InputTypeError
from fastpac_kernels.bandits import board as boards
from fastpac_kernels.core.binomial import MAX_TRIALS

Search = Generator[tuple[Any, Any], NDArray[np.float64], tuple[Any, Any]]

_MAX_PULLS_OF_AN_ARM = 2**62
_MAX_EMPTY_REQUESTS = 10_000


class SearchAdapter:
    """Called like a compiled `advance`."""

    def __init__(self, search: Search) -> None:
        if not inspect.isgenerator(search):
            raise InputTypeError("search must be a generator: yield (arms, pulls) to get sums")
        self._search = search
        self._blocks: Iterator[None] | None = None

    def __call__(self, board: boards.Board) -> None:
        self._blocks = self._blocks or self._serve(board)
        if next(self._blocks, False) is False and board.status["outcome"][0] == boards.RUNNING:
            raise InputError("search has failed earlier, so this run cannot go on")

    def _serve(self, board: boards.Board) -> Iterator[None]:
        n_arms, empty_requests = len(board.arms), 0
        asked_so_far = np.zeros(n_arms)
        sums: Any = None
        while True:
            workers.checkpoint()
            try:
                request = self._search.send(sums)
            except StopIteration as end:
                boards.finish(board, *_checked_answer(end.value, n_arms))
                return
            arms, counts = _checked_request(request, n_arms)
            empty_requests = 0 if counts.any() else empty_requests + 1
            if empty_requests > _MAX_EMPTY_REQUESTS:
                raise InputError("search keeps asking for no pulls at all")
            np.add.at(asked_so_far, arms, counts)
            if (asked_so_far[arms] > _MAX_PULLS_OF_AN_ARM).any():
                raise InputError("search asked for more than 2^62 pulls of one arm in all")
            sums = np.zeros(len(arms))
            for places, count in _blocks_of_equal_count(counts, n_arms):
                board.arms[: len(places)] = arms[places]
                boards.ask(board, len(places), count)
                yield
                sums[places] = board.sums[: len(places)]


def _blocks_of_equal_count(
    counts: NDArray[np.int64], capacity: int
) -> Iterator[tuple[NDArray[np.int64], int]]:
    order = np.argsort(counts, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(counts[order])) + 1):
        for start in range(0, len(places), capacity):
            if count := int(counts[places[0]]):
                yield places[start : start + capacity], count


def _whole_numbers(name: str, value: Any, most: int) -> NDArray[np.int64]:
    if isinstance(value, range):
        value = np.arange(value.start, value.stop, value.step)
    elif isinstance(value, set | frozenset | Iterator):
        value = list(value)
    numbers = checks.vector(name, np.atleast_1d(checks.floats(name, value)))
    if np.asarray(value).dtype == bool:
        raise InputTypeError(f"{name} must be whole numbers, not a mask")
    if (bad := checks.first((numbers < 0) | (numbers > most) | (numbers % 1 != 0))) is not None:
        raise InputError(f"{name} must be whole numbers from 0 to {most:,}, not {numbers[bad]:g}")
    return numbers.astype(np.int64)


def _checked_request(request: Any, n_arms: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if not (isinstance(request, tuple) and len(request) == 2):
        raise InputTypeError(f"search must yield (arms, pulls), not {checks.brief(request)}")
    arms = _whole_numbers("the arms that search yields", request[0], n_arms - 1)
    counts = _whole_numbers("the pulls that search yields", request[1], MAX_TRIALS)
    if len(counts) not in (1, len(arms)):
        raise InputError(f"search yielded {len(arms):,} arms but {len(counts):,} counts of pulls")
    return arms, np.broadcast_to(counts, arms.shape)


def _checked_answer(answer: Any, n_arms: int) -> tuple[int, float]:
    if not (isinstance(answer, tuple) and len(answer) == 2):
        raise InputTypeError(f"search must return (arm, value), not {checks.brief(answer)}")
    arm = checks.whole("the arm that search returns", answer[0], least=0, most=n_arms - 1)
    return arm, checks.number("the value that search returns", answer[1])
