"""A service that is down, busy or slow. No test here has an upper limit on time."""

import asyncio
import email.utils
import itertools
import threading
import time
import types
import urllib.error
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest

import fastpac as fp
from fastpac.evaluation.failures import CallTimeoutError, diagnosed
from fastpac_bench import service

pytestmark = pytest.mark.usefixtures("brief_waits")


def error(name, text="", **attributes):
    return type(name, (Exception,), attributes)(text)


def reply(status, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return error("HTTPError", response=types.SimpleNamespace(status_code=status, headers=headers))


OUTAGES = [
    ConnectionResetError(),
    CancelledError(),
    urllib.error.URLError("no route"),
    error("APIConnectionError"),
    error("AuthenticationError"),
    error("APIStatusError", status_code=529),
    reply(401),
    RuntimeError("exit status 1, after 'Error code: 503'"),
    RuntimeError("exit status 1, after 'Incorrect API key provided'"),
]
BUSY = [
    reply(429),
    error("RateLimitError"),
    RuntimeError("HTTP 429"),
    ValueError("Too Many Requests"),
]
OWN = [
    ValueError("the reply to item 503 is too long"),
    KeyError(429),
    ZeroDivisionError(),
    TimeoutError(),
    RuntimeError("exit status 1"),
    reply(400),
    error("BadRequestError", "the connection of two ideas is refused", status_code=400),
]


@pytest.mark.parametrize("failure", [*OUTAGES, *BUSY, *OWN], ids=repr)
def test_only_a_cells_own_failure_is_offered_a_score(failure):
    def score(arm):
        raise failure

    with pytest.raises(fp.EvaluationError) as caught:
        fp.select_best(2, score, retries=0)
    assert ("failure_score" in str(caught.value)) == (failure in OWN)
    assert ("rate=" in str(caught.value)) == (failure in BUSY)


def test_retry_after_is_read_in_all_its_forms():
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    assert 0 < diagnosed(reply(503, Retry_After=date)).retry_after <= 1000
    for failure in (
        reply(429, retry_after="7"),
        error("Slow", retry_after=7),
        RuntimeError("exit status 1, after 'Retry-After: 7'"),
    ):
        assert diagnosed(failure)[1:] == (True, True, 7)
    assert diagnosed(reply(429, Retry_After="soon")).retry_after == 0


def test_all_workers_wait_as_long_as_they_are_told():
    calls, refused = [], []

    async def score(arm, item):
        calls.append(time.monotonic())
        if len(calls) == 4:
            refused.append(time.monotonic())
            raise reply(429, Retry_After="0.5")
        while not refused:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.2 * (len(calls) <= 4))
        return arm

    assert fp.select_best(2, score, items=50, workers=4)
    assert calls[4] - refused[0] >= 0.5


def test_a_wait_of_hours_is_an_error_and_no_score():
    def score(arm):
        raise reply(429, Retry_After="86400")

    with pytest.raises(fp.EvaluationError, match="asks for a wait of 86,400 s"):
        fp.select_best(2, score, failure_score=0)


@pytest.mark.parametrize("workers", [1, 8])
def test_a_rate_spaces_the_calls_of_every_question(workers):
    job = fp.Evaluation(2, lambda arm: arm, rate=200, workers=workers, noisy=False)
    started = time.monotonic()
    calls = job.best(0.5).evaluations + job.compare(0, 1).evaluations
    assert time.monotonic() - started >= (calls - 1) / 200


@pytest.mark.parametrize("way", ["plain", "threads", "async", "executor"])
def test_a_call_that_hangs_is_made_again(way):
    calls, release = itertools.count(), threading.Event()

    def score(arm, item):
        return release.wait() if next(calls) == 3 else arm

    async def later(arm, item):
        return await asyncio.sleep(999) if next(calls) == 3 else arm

    with ThreadPoolExecutor(3) as pool:
        options = {"threads": {"workers": 3}, "executor": {"executor": pool, "workers": 2}}
        evaluate = later if way == "async" else score
        result = fp.select_best(2, evaluate, items=40, timeout=0.5, **options.get(way, {}))
        release.set()
    assert (result.best, result.certified, result.means.tolist()) == (1, True, [0, 1])
    assert result.failures >= 1


@pytest.mark.parametrize("failure_score", [None, 0])
def test_a_sampled_call_that_timed_out_is_not_drawn_again(failure_score):
    calls, rng, release = itertools.count(), np.random.default_rng(0), threading.Event()

    def score(arm):
        return release.wait() if next(calls) == 3 else rng.random() < 0.1 + 0.8 * arm

    result = fp.select_best(2, score, timeout=0.5, failure_score=failure_score)
    release.set()
    assert (result.best, result.certified) == (1, True)
    assert ("worst case" if failure_score is None else "stands in") in result.notices[0]


@pytest.mark.parametrize("failure", [ConnectionError, ValueError])
@pytest.mark.parametrize("workers", [1, 4])
def test_a_cell_that_fails_while_others_work_gets_its_failure_score(failure, workers):
    def score(arm, item):
        if arm == 0 and item % 3 == 0:
            raise failure
        return 1 - 0.2 * arm

    job = fp.Evaluation(2, score, items=30, failure_score=0, retries=0, workers=workers)
    assert job.leaderboard(0).means == pytest.approx([2 / 3, 0.8])


@pytest.mark.parametrize("failure", [ConnectionError, CancelledError, ValueError])
@pytest.mark.parametrize("workers", [1, 4])
def test_an_outage_leaves_no_mark_on_a_table(failure, workers):
    calls = itertools.count()

    def score(arm, item):
        if 20 <= next(calls) < 60:
            raise failure
        return 1 - 0.2 * arm

    job = fp.Evaluation(2, score, items=50, failure_score=0, retries=0, workers=workers)
    result = job.leaderboard(0)
    assert (result.certified, result.notices, result.failures) == (True, (), 40)
    assert result.means == pytest.approx([1, 0.8])


@pytest.mark.parametrize("trouble", service.TROUBLES[1::4], ids=lambda trouble: trouble.name)
def test_a_troubled_server_gets_few_more_requests(trouble):
    assert service.requests_made(trouble, 0) < 1000


def test_a_call_that_timed_out_is_not_drawn_again_after_an_error_and_a_resume(tmp_path):
    calls = itertools.count()

    def score(arm):
        if next(calls) == 3:
            raise CallTimeoutError(1)
        return arm

    job = {"noisy": True, "retries": 0, "journal": tmp_path / "j"}
    with pytest.raises(fp.EvaluationError):
        fp.select_best(2, score, **job)
    assert "worst case for 1 evaluation" in str(fp.select_best(2, score, **job))
