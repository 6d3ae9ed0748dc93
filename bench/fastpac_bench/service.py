"""The requests that a comparison makes of a local mock service that errs, stalls or limits them.

It counts requests, not time. Run it as `python -m fastpac_bench.service`.
"""

import contextlib
import itertools
import math
import random
import statistics
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastpac as fp

WORKERS, _ITEMS, _SECONDS = 32, 2000, 0.05
_PASSED = {"new": 65, "old": 80}


@dataclass(frozen=True)
class Trouble:
    name: str
    errors: float = 0.0
    status: int = 503
    stall: float = 0.0
    """The seconds that one early request takes."""
    limit: float = math.inf
    """The requests that it serves in each second."""
    says_when: bool = False
    rate: float | None = None


TROUBLES = [
    Trouble("None"),
    Trouble("5% of requests get a 503", errors=0.05),
    Trouble("5% get a 429", errors=0.05, status=429),
    Trouble("One request takes 3 s", stall=3),
    Trouble("A limit of 40 a second", limit=40),
    Trouble("That, with `Retry-After`", limit=40, says_when=True),
    Trouble("That limit, and `rate=38`", limit=40, rate=38),
]


class _Service(ThreadingHTTPServer):
    request_queue_size = 4 * WORKERS

    def __init__(self, trouble: Trouble, seed: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.trouble, self._rng, self._lock = trouble, random.Random(seed), threading.Lock()
        self.requests, self._second, self._served = 0, 0, itertools.count()

    def admit(self) -> tuple[int, float]:
        """A request's status, and the seconds that it takes."""
        with self._lock:
            self.requests, trouble = self.requests + 1, self.trouble
            if self._second != (second := int(time.monotonic())):
                self._second, self._served = second, itertools.count()
            if next(self._served) >= trouble.limit:
                return 429, 0.0
            if self._rng.random() < trouble.errors:
                return trouble.status, 0.0
            return 200, trouble.stall * (self.requests == 5) or _SECONDS * self._rng.uniform(
                0.5, 1.5
            )


class _Handler(BaseHTTPRequestHandler):
    server: _Service

    def do_GET(self) -> None:
        (status, seconds), (_, name, item) = self.server.admit(), self.path.split("/")
        time.sleep(seconds)
        self.send_response(status)
        if status == 429 and self.server.trouble.says_when:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(b"1" if int(item) * 37 % 100 < _PASSED[name] else b"0")

    def log_message(self, *message: object) -> None:
        pass


@contextlib.contextmanager
def _serving(trouble: Trouble, seed: int) -> Iterator[_Service]:
    with _Service(trouble, seed) as service:
        threading.Thread(target=service.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()


def requests_made(trouble: Trouble, seed: int) -> int:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with _serving(trouble, seed) as service:

        def score(name: str, item: int) -> float:
            try:
                with opener.open(f"http://127.0.0.1:{service.server_port}/{name}/{item}") as reply:
                    return float(reply.read())
            except urllib.error.HTTPError as error:
                error.close()
                raise

        job = fp.Evaluation(
            _PASSED.keys(), score, items=_ITEMS, workers=WORKERS, rate=trouble.rate, progress=False
        )
        if (verdict := job.compare("new", "old", 0.02, seed=seed).verdict) != "fail":
            raise AssertionError(f"the verdict is {verdict}")
        return service.requests


def table(runs: int = 5) -> list[list[str]]:
    """For each trouble: the mean requests, and their ratio to those of the same races without."""
    means = [statistics.mean(requests_made(t, seed) for seed in range(runs)) for t in TROUBLES]
    return [
        [trouble.name, f"{mean:,.0f}", f"{mean / means[0]:.2f}"]
        for trouble, mean in zip(TROUBLES, means, strict=True)
    ]


if __name__ == "__main__":
    print(*map("\t".join, table()), sep="\n")
