"""Starting one evaluation: here, on a thread, on an event loop or on the user's executor."""

import functools
import inspect
import operator
import os
import threading
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from fastpac.bandits.arms.scale import unit_score
from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError
from fastpac.core.workers import MAX_WORKERS, count_workers
from fastpac.evaluation.race import MAX_ASK
from fastpac_kernels.core.threads import on_a_thread

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Submit = Callable[..., "Future[object] | Finished"]

_loop_lock, _loop_threads = threading.Lock(), set[int]()


class Finished:
    """A call that was made on the spot. A `Future` would cost more than all other bookkeeping."""

    __slots__ = ("_answer", "_error")

    def __init__(self, call: Callable[..., object], *arguments: object) -> None:
        self._error: Exception | None = None
        try:
            self._answer = call(*arguments)
        except Exception as error:
            self._error = error

    def result(self) -> object:
        if self._error is not None:
            raise self._error
        return self._answer


@dataclass(frozen=True)
class CallOptions:
    """How `evaluate` is called."""

    submit: Submit
    workers: int = 1
    batch_size: int | None = None
    retries: int = 0
    failure_score: float | None = None
    rate: float | None = None
    timeout: float | None = None
    has_executor: bool = False

    @classmethod
    def of(
        cls,
        evaluate: object,
        bounds: tuple[float, float],
        workers: int | None,
        executor: Executor | None,
        batch_size: int | None,
        retries: int,
        failure_score: float | None,
        rate: float | None,
        timeout: float | None,
    ) -> "CallOptions":
        if not callable(evaluate):
            raise InputTypeError(f"evaluate must be a function, not {checks.brief(evaluate)}")
        checks.executor(executor)
        default = 1 if executor is None else max(8, count_workers(None))
        workers = checks.whole("workers", default if workers is None else workers, most=MAX_WORKERS)
        if failure_score is not None:
            unit_score(checks.number("failure_score", failure_score), lambda: "a failure", bounds)
        rate = None if rate is None else checks.positive("rate", rate)
        timeout = None if timeout is None else checks.positive("timeout", timeout)
        return cls(
            submitter(evaluate, executor, on_the_spot=workers == 1 and timeout is None),
            workers,
            checked_batch_size(batch_size),
            checks.whole("retries", retries, least=0),
            failure_score,
            rate,
            timeout,
            executor is not None,
        )


def checked_batch_size(size: int | None) -> int | None:
    return None if size is None else checks.whole("batch_size", size, most=MAX_ASK)


def submitter(
    evaluate: Callable[..., object], executor: Executor | None, *, on_the_spot: bool
) -> Submit:
    if any(map(inspect.iscoroutinefunction, (evaluate, type(evaluate).__call__))):
        if executor is not None:
            raise InputError("an async evaluate needs no executor; workers= limits its calls")
        return lambda *arguments: awaiting(_call_later(evaluate, *arguments))
    if executor is not None:
        return lambda *arguments: executor.submit(_OwnCall(evaluate), *arguments)
    return functools.partial(Finished if on_the_spot else on_a_thread, evaluate)


def awaiting(awaitable: Awaitable[object]) -> Future[object]:
    """On fastpac's own event loop: the caller's, if it has one, is held up by this very call."""
    import asyncio

    async def contained() -> object:
        try:
            return await awaitable
        except (SystemExit, KeyboardInterrupt) as error:  # either would end the loop for good
            raise RuntimeError(f"evaluate raised {error!r}") from error

    with _loop_lock:
        loop = _event_loop(os.getpid())
    if threading.get_ident() in _loop_threads:
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        raise InputError("an async evaluate cannot itself run a selection with an async evaluate")
    return asyncio.run_coroutine_threadsafe(contained(), loop)


@functools.cache
def _event_loop(process: int) -> "AbstractEventLoop":
    """It lasts, because users' clients and locks stay bound to the loop that first used them."""
    import asyncio

    loop = asyncio.new_event_loop()
    loop.call_soon(lambda: _loop_threads.add(threading.get_ident()))
    on_a_thread(loop.run_forever)
    return loop


def is_asyncios(handler: object) -> bool:
    """`asyncio.run` handles Ctrl-C by cancelling its task, which a blocking call never notices."""
    owner = getattr(getattr(handler, "func", None), "__self__", None)
    return type(owner).__module__ == "asyncio.runners"


async def _call_later(evaluate: Callable[..., object], *arguments: object) -> object:
    return await cast(Awaitable[object], evaluate(*arguments))


class _OwnCall:
    """The function under an identity of its own, since Dask merges calls that look alike."""

    def __init__(self, evaluate: Callable[..., object]) -> None:
        self._evaluate, self._token = evaluate, uuid.uuid4().hex
        self.__name__ = getattr(evaluate, "__name__", "evaluate")

    def __call__(self, *arguments: object) -> object:
        return self._evaluate(*arguments)

    def __dask_tokenize__(self) -> str:
        return self._token

    def __reduce__(self) -> tuple[object, ...]:
        """No two pickles are alike, yet each loads as the plain function, without fastpac."""
        return operator.getitem, ([self._evaluate, self._token], 0)
