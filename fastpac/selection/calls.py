"""Starting one evaluation: here, on a thread, or on the user's executor."""

import abc
import functools
import operator
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from fastpac_kernels.core.threads import on_a_thread

Submit = Callable[..., Future[Any]]


class CommandScorer(abc.ABC):
    """An `evaluate` that runs a command, which the journal records with each score."""

    command: str

    @abc.abstractmethod
    def __call__(self, candidate: str, item: str = "") -> float: ...


def submitter(evaluate: Callable[..., Any], executor: Executor | None, workers: int) -> Submit:
    if executor is not None:
        return lambda *arguments: executor.submit(_OwnCall(evaluate), *arguments)
    return functools.partial(_call_here if workers == 1 else on_a_thread, evaluate)


def _call_here(call: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future = Future[Any]()
    try:
        future.set_result(call(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


class _OwnCall:
    """The function under an identity of its own, since Dask merges calls that look alike."""

    def __init__(self, evaluate: Callable[..., Any]) -> None:
        self._evaluate, self._token = evaluate, uuid.uuid4().hex
        self.__name__ = getattr(evaluate, "__name__", "evaluate")

    def __call__(self, *arguments: Any) -> Any:
        return self._evaluate(*arguments)

    def __dask_tokenize__(self) -> str:
        return self._token

    def __reduce__(self) -> tuple[Any, ...]:
        """No two pickles are alike, yet each loads as the plain function, without fastpac."""
        return operator.getitem, ([self._evaluate, self._token], 0)
