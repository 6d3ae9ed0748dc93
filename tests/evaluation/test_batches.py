"""Batches, async scoring, and the estimate of what a selection costs."""

import asyncio
import collections
import signal
import threading

import numpy as np
import pandas as pd
import pytest

import fastpac as fp
from tests.evaluation.test_importance import TRUSTING, graded

pytestmark = pytest.mark.usefixtures("brief_waits")

TABLE = graded(12, 100)
TABLE[-1, ::2] = 1
JOB = {"items": 100, "seed": 0} | TRUSTING
RULES = [
    {"algorithm": fp.ImportanceBetting},
    {"algorithm": fp.PairedBetting},
    {"population": True, "epsilon": 0.3},
]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("workers", [1, 3])
def test_batches_are_full_except_at_the_end_of_the_items(rule, workers, tmp_path):
    batches, job = collections.defaultdict(list), JOB | rule | {"journal": tmp_path / "j"}

    def evaluate(arm, items):
        batches[arm].append(items)
        return TABLE[arm, items]

    result = fp.select_best(12, evaluate, batch_size=16, workers=workers, **job)
    assert (result.best, result.certified) == (11, True)
    for own in batches.values():
        items = [item for batch in own for item in batch]
        assert len(set(items)) == len(items)
        assert sorted(map(len, own)) == [4] * (len(items) == 100) + [16] * (len(items) // 16)
    assert result.evaluations == sum(len(batch) for own in batches.values() for batch in own)
    assert fp.select_best(12, pytest.fail, batch_size=7, **job).best == 11


@pytest.mark.parametrize("rule", RULES)
def test_a_budget_cuts_the_last_batch(rule):
    job = JOB | rule | {"batch_size": 16, "max_samples": 40}
    result = fp.select_best(12, lambda arm, items: TABLE[arm, items], **job)
    assert (result.evaluations, result.stop_reason) == (40, "budget")


@pytest.mark.parametrize("rule", RULES[:2])
@pytest.mark.parametrize("fault", ["raise", None, float("nan")])
def test_one_bad_item_loses_no_other(rule, fault):
    scored = []

    def evaluate(arm, items):
        if fault == "raise" and 7 in items:
            raise OSError("too long")
        scored.extend((arm, item) for item in items if item != 7)
        return [fault if item == 7 else item % 2 for item in items]

    job = {"items": 20, "seed": 0, "batch_size": 10} | rule | TRUSTING
    result = fp.select_best(3, evaluate, failure_score=0, **job)
    assert result.certified
    assert len(set(scored)) + result.repeats == len(scored) == result.evaluations > 50
    assert result.repeats <= 3
    with pytest.raises(fp.EvaluationError, match="on item 7 failed 3 times"):
        fp.select_best(3, evaluate, **job)


def test_a_batch_that_fails_once_is_retried_whole():
    calls = []

    def evaluate(arm, items):
        calls.append(items)
        return TABLE[arm, items] if len(calls) > 1 else 1 / 0

    assert fp.select_best(12, evaluate, batch_size=10, **JOB).failures == 1
    assert calls[0] == calls[1]


@pytest.mark.parametrize(
    "answer", [0.5, [1] * 3, [1] * 5, [], "0101", {0: 1, 1: 1, 2: 1, 3: 1}, iter(int, 1)]
)
def test_an_answer_of_the_wrong_length_is_an_error(answer):
    with pytest.raises(fp.InputError, match="has 4 items and needs a score for each"):
        fp.select_best(12, lambda arm, items: answer, batch_size=4, **JOB)


@pytest.mark.parametrize(
    "options", [{"batch_size": 0, "items": 5}, {"batch_size": 2}, {"batch_size": 2.5, "items": 5}]
)
def test_a_bad_batch_size_is_named(options):
    with pytest.raises(fp.FastpacError, match="batch_size"):
        fp.select_best(3, pytest.fail, **options)


def test_a_batch_sorted_in_place_is_refused():
    with pytest.raises(fp.InputError, match="reordered in place"):
        fp.select_best(
            12, lambda arm, items: items.sort() or TABLE[arm, items], batch_size=9, **JOB
        )


@pytest.mark.parametrize("wrap", [pd.DataFrame, lambda row: pd.Series(row, dtype="boolean")])
def test_pandas_answers_and_their_missing_values(wrap):
    def evaluate(arm, items):
        return wrap([None if item == 3 else bool(TABLE[arm, item]) for item in items])

    assert fp.select_best(12, evaluate, batch_size=9, failure_score=0, **JOB).best == 11


def test_a_service_that_is_down_is_soon_reported():
    calls = []
    with pytest.raises(fp.EvaluationError, match="TimeoutError; mend it"):
        fp.select_best(12, lambda *cells: calls.append(1) or raising(), batch_size=64, **JOB)
    assert len(calls) < 15


def raising():
    raise TimeoutError


def test_ctrl_c_stops_a_selection_inside_asyncio_run():
    async def main():
        return fp.select_best(12, lambda *cell: signal.raise_signal(signal.SIGINT) or 1, **JOB)

    assert asyncio.run(main()).stop_reason == "interrupted"


def test_an_async_selection_inside_another_is_refused():
    async def evaluate(arm, item):
        return fp.select_best(12, Service(), **JOB).value

    with pytest.raises(fp.EvaluationError, match="cannot itself run a selection"):
        fp.select_best(12, evaluate, **JOB)


class Service:
    def __init__(self):
        self.in_flight, self.most, self.threads, self.calls = 0, 0, set(), 0

    async def __call__(self, arm, item):
        self.in_flight, self.calls = self.in_flight + 1, self.calls + 1
        self.most, fails = max(self.most, self.in_flight), self.calls == 9
        self.threads.add(threading.get_ident())
        await asyncio.sleep(0.02)
        self.in_flight -= 1
        return 1 / 0 if fails else TABLE[arm, item]


@pytest.mark.parametrize("in_a_loop", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_async_calls_share_one_thread(in_a_loop, wrapped):
    service = Service()
    evaluate = (lambda arm, item: service(arm, item)) if wrapped else service

    def select():
        return fp.select_best(12, evaluate, workers=24, **JOB)

    async def notebook():
        return select()

    result = asyncio.run(notebook()) if in_a_loop else select()
    assert (result.best, result.certified, result.failures) == (11, True, 1)
    assert (len(service.threads), service.in_flight) == (1, 0)
    assert 12 < service.most <= 24


def test_async_batches():
    async def evaluate(arm, items):
        return TABLE[arm, items]

    assert fp.select_best(12, evaluate, batch_size=8, workers=4, **JOB).best == 11


def test_an_estimate_is_near_the_real_cost():
    table = graded(20, 150)
    loose, tight = fp.estimate_evaluations(table, epsilons=[0.2, 0.02])
    real = fp.select_best(20, table.item, items=150, epsilon=0.02, seed=5).samples
    assert loose.typical < tight.typical <= tight.high < tight.whole_table == table.size
    assert tight.typical == pytest.approx(real, rel=0.4)
    (guessed,) = fp.estimate_evaluations(table.mean(axis=1), items=150, epsilons=[0.02])
    assert guessed.typical == pytest.approx(real, rel=0.5)


@pytest.mark.parametrize(
    ("pilot", "options"),
    [([0.5, 2], {"items": 9}), ([0.5], {}), ([[np.nan]], {}), ([], {"items": 9})],
)
def test_a_bad_pilot_is_refused(pilot, options):
    with pytest.raises(fp.FastpacError, match=r"pilot|items|guessed mean"):
        fp.estimate_evaluations(pilot, **options)
