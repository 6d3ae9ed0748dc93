"""Where a live run could part from what the proof assumes."""

import decimal
import fractions
import functools
import heapq
import itertools
import os
import pickle
import signal
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest

import fastpac as fp
from fastpac.evaluation import loop


def graded(quality, item):
    return item % 10 < 10 * quality


DRAWS = np.random.default_rng(0)


def coin(chance):
    return float(DRAWS.random() < chance)


class Merging(Executor):
    """Runs calls that pickle alike only once."""

    def __init__(self):
        self.futures = {}

    def submit(self, *call):
        if (key := pickle.dumps(call)) not in self.futures:
            function, *arguments = pickle.loads(key)
            assert function is coin
            self.futures[key] = Future()
            self.futures[key].set_result(function(*arguments))
        return self.futures[key]

    _max_workers = property(pytest.fail)


def test_every_pull_is_a_call_of_its_own():
    result = fp.select_best([0.3, 0.7], coin, executor=(executor := Merging()))
    assert len(executor.futures) >= result.evaluations > 20


def test_dask_does_not_merge_pulls(tmp_path):
    from distributed import Client

    def score(chance, log=tmp_path / "calls"):
        with open(log, "a") as file:
            file.write("x")
        return chance * np.random.default_rng().random()

    local = {"dashboard_address": None, "local_directory": tmp_path}
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, host="127.0.0.1", scheduler_kwargs=scheduler, **local) as client:
        result = fp.select_best([0.1, 1], score, executor=client.get_executor())
    assert len((tmp_path / "calls").read_text()) == result.evaluations


def run_with_a_kill(seed, journal):
    """The worse candidate's zeros are slow, so they are what is in flight at the kill."""
    rng = np.random.default_rng(seed)
    for deadline in (50, np.inf):
        with fp.PairedBetting(epsilon=0.02).start(["steady", "flaky"], journal=journal) as race:
            now, flight = 0, []
            while True:
                for pull in race.ask(32 - len(flight)):
                    score = 0.5 if pull.arm == 0 else float(rng.random() < 0.4)
                    heapq.heappush(flight, (now + (1 if score else 100), pull.id, score))
                if race.done:
                    return race.result
                now, pull_id, score = heapq.heappop(flight)
                if now > deadline:
                    break
                race.tell(pull_id, score)
    return None


def test_slow_scores_lost_at_a_kill_do_not_mislead(tmp_path):
    results = [run_with_a_kill(seed, tmp_path / f"{seed}.db") for seed in range(12)]
    assert all(result.certified and result.best == "steady" for result in results)
    assert all("worst case" in str(result) for result in results)


@pytest.mark.parametrize("n_arms", [2, 8])
def test_a_lost_pull_counts_as_the_worst_for_the_leader(n_arms, tmp_path):
    def finish(race):
        while pulls := race.ask():
            race.tell(pulls[0], pulls[0].arm == 0)
        return race.result

    start = functools.partial(fp.PairedBetting().start, n_arms, noisy=True)
    with start(journal=tmp_path / "j") as race:
        lost = race.ask(2 * n_arms)
    with start(journal=tmp_path / "j") as race:
        result = finish(race)
    clean = finish(start())
    assert (result.best, result.certified, result.samples > clean.samples) == (0, True, True)
    assert result.means.tolist() == clean.means.tolist()
    assert f"{len(lost)} evaluations" in result.notices[-1]
    with start(journal=tmp_path / "j") as race:
        assert race.result == result


def test_a_score_told_late_takes_its_place(tmp_path):
    start = functools.partial(fp.PairedBetting().start, 2, journal=tmp_path / "j")
    with start() as race:
        early = race.ask(6)
    with start() as race:
        (fresh,) = race.ask()
        assert (fresh.id, race.result.samples) == (6, 0)
        for pull in early:
            race.tell(pull.id, pull.id / 10)
        result = race.result
    assert (result.samples, result.notices) == (6, ())
    assert result.means @ result.samples_per_arm == pytest.approx(1.5)
    with start() as race:
        assert race.result == result


@pytest.mark.parametrize("kind", [fp.KLLUCB, fp.TrackAndStop, fp.SuccessiveElimination])
def test_other_rules_are_not_certified_after_such_a_resume(kind, tmp_path):
    job = {"algorithm": kind, "epsilon": 0.2, "journal": tmp_path / "j"}
    with kind(epsilon=0.2).start([0.1, 0.9], journal=job["journal"]) as race:
        first, _ = race.ask(2)
        race.fail(first)
    for _ in range(2):
        result = fp.select_best([0.1, 0.9], lambda x: x + coin(0.5) / 10, **job)
        assert (result.certified, result.stop_reason) == (False, "redrawn")
        assert result.notices[-1].startswith("1 evaluation ")


@pytest.mark.parametrize("ending", [lambda: 1 / 0, lambda: 0.0])
@pytest.mark.parametrize("workers", [1, 2])
def test_an_evaluation_that_ctrl_c_cut_short_is_asked_again(ending, workers, tmp_path):
    def dies_with_its_child(name, item):
        try:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.02)
        except KeyboardInterrupt:
            pass
        return ending()

    job = {"items": 2, "journal": tmp_path / "j", "retries": 0, "failure_score": 0}
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    once = threading.Lock()
    try:
        first = fp.select_best(
            2,
            lambda *cell: dies_with_its_child(*cell) if once.acquire(False) else time.sleep(0.5),
            workers=workers,
            **job,
        )
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (first.stop_reason, first.samples) == ("interrupted", 0)
    assert fp.select_best(2, lambda arm, item: 1, **job).means.tolist() == [1, 1]


def test_half_a_second_of_outage_costs_nothing():
    calls, down_until = itertools.count(), [0.0]

    def score(quality, item):
        if next(calls) == 20:
            down_until[0] = time.monotonic() + 0.5
        if time.monotonic() < down_until[0]:
            raise ConnectionError
        return graded(quality, item)

    hit, clean = (
        fp.select_best([0.5, 0.8], each, items=300, seed=0, failure_score=0)
        for each in (score, graded)
    )
    assert (hit.means.tolist(), hit.samples) == (clean.means.tolist(), clean.samples)
    assert hit.failures > 0


def test_waits_grow_and_hold_no_worker(monkeypatch):
    monkeypatch.setattr(loop, "FIRST_WAIT", 0.1)
    calls = []

    def score(arm, item):
        calls.append((arm, item, time.monotonic()))
        return None if (arm, item) in [call[:2] for call in calls[:2]] else 0.5

    with ThreadPoolExecutor(1) as pool:
        fp.select_best(2, score, items=6, executor=pool, workers=2, failure_score=0.5, noisy=False)
    first, second, third = (call[2] for call in calls if call[:2] == calls[0][:2])
    assert (second - first >= 0.1, third - second >= 0.3) == (True, True)
    assert calls[2][:2] not in (calls[0][:2], calls[1][:2])


@pytest.mark.parametrize("items", [5, None])
def test_a_run_of_nothing_but_failures_is_not_certified(items, tmp_path):
    job = {"items": items, "epsilon": 0.5, "retries": 0, "failure_score": 0, "workers": 4}
    job["journal"] = tmp_path / "j"
    result = fp.select_best([0, 1], lambda *cell: None, **job)
    assert (result.certified, result.stop_reason, result.epsilon) == (False, "all_failed", 1)
    mended = fp.select_best(
        [0, 1], lambda arm, *item: 0.9 * arm + 0.1 * coin(0.5), max_samples=99, **job
    )
    assert (mended.best, mended.certified) == (1, True)


@pytest.mark.parametrize("kind", [fp.PairedBetting, fp.KLLUCB, fp.TrackAndStop, fp.Naive])
@pytest.mark.parametrize("seed", range(4))
def test_watching_does_not_change_a_run(kind, seed):
    table = np.random.default_rng(seed).random((4, 400)) < [[0.6], [0.42], [0.4], [0.5]]
    job = {"items": 400, "epsilon": 0.15, "seed": seed, "algorithm": kind}
    looks = itertools.cycle([True, False, False])
    watched = fp.select_best(
        4, table.item, progress=lambda race: next(looks) and race.result, **job
    )
    assert watched == fp.select_best(4, table.item, **job)


@pytest.mark.parametrize(
    "one",
    [1 + 2**-52, np.float32(1 + 2**-23), np.array(1.0), np.ones(1), decimal.Decimal(1), np.True_],
)
def test_any_real_number_is_a_score(one):
    result = fp.select_best([fractions.Fraction(0), one], lambda score, item: score, items=9)
    assert result.means.tolist() == [0, 1]


@pytest.mark.parametrize("odd", [1.01, "1", 1j, [1, 1], 10**400, ZeroDivisionError()])
def test_every_error_carries_the_standing(odd):
    calls = itertools.count()

    def watch(race):
        if isinstance(odd, Exception) and race.result.samples == 10:
            raise odd

    with pytest.raises((fp.FastpacError, ZeroDivisionError)) as caught:
        fp.select_best(
            2,
            lambda *cell: odd if next(calls) == 10 else 0.5,
            items=99,
            noisy=False,
            progress=watch,
        )
    assert (caught.value.result.samples, caught.value.result.certified) == (10, False)
