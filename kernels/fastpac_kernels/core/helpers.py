"""Other processes that compile into the cache what this one will soon need.

Numba compiles one function at a time in a process, whatever the threads.
"""

import contextlib
import copyreg
import importlib
import io
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

from fastpac_kernels.core.threads import cores, on_a_thread

Job = Callable[[], object]
"""Compiles some kernels. It must pickle."""

_PROGRAM = f"import {__name__} as helpers; helpers.serve()"


class Helper:
    """Does its jobs in order, and says which file of the cache it is making."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        pickler = pickle.Pickler(orders := io.BytesIO())
        pickler.dispatch_table = copyreg.dispatch_table | {
            ModuleType: lambda module: (importlib.import_module, (module.__name__,))
        }
        pickler.dump(jobs)
        self.jobs_done, self._making, self._news = 0, "", threading.Condition()
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        )
        self.ended = on_a_thread(self._listen, orders.getvalue())

    def _listen(self, orders: bytes) -> None:
        try:
            with self.process as process:
                assert process.stdin is not None
                assert process.stdout is not None
                process.stdin.write(orders)
                process.stdin.close()
                for line in process.stdout:
                    self.jobs_done += not line.strip()
                    self._note(line.decode().strip())
        finally:
            self._note("")

    def _note(self, making: str) -> None:
        with self._news:
            self._making = making
            self._news.notify_all()

    def wait_if_making(self, name: str) -> None:
        with self._news:
            self._news.wait_for(lambda: self._making != name)

    def stop(self) -> None:
        self.process.kill()
        self.ended.exception()


class _Plan(threading.local):
    jobs: Callable[[], Iterable[Job]] | None = None
    helper: Helper | None = None
    is_helper = False


_plan = _Plan()


@contextlib.contextmanager
def expecting(jobs: Callable[[], Iterable[Job]]) -> Iterator[None]:
    """If anything must be compiled within this block, a helper starts on these jobs, last first."""
    if _plan.jobs is not None or _plan.helper is not None:
        yield
        return
    _plan.jobs = jobs
    try:
        yield
    finally:
        helper, _plan.jobs, _plan.helper = _plan.helper, None, None
        if helper is not None:
            helper.stop()


def is_helper() -> bool:
    return _plan.is_helper


def _can_start() -> bool:
    """Not where Python is part of another program, which would be started in its place."""
    return Path(sys.executable or "").name.lower().startswith("python")


def before_compiling(name: str) -> None:
    """Start the helper that is expected, or wait for it if it is making this very file."""
    if _plan.is_helper:
        print(name, flush=True)
    elif _plan.helper is not None:
        on_a_thread(_plan.helper.wait_if_making, name).result()
    elif (jobs := _plan.jobs) is not None:
        _plan.jobs = None
        if cores() > 1 and _can_start() and threading.current_thread() is threading.main_thread():
            with contextlib.suppress(OSError):  # then this process does it all
                _plan.helper = Helper(list(jobs())[::-1])


def serve() -> None:
    _plan.is_helper = True
    for job in pickle.load(sys.stdin.buffer):
        job()
        print(flush=True)
