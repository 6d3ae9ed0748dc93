import collections
import itertools
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import fastpac as fp
from fastpac_kernels.bandits import run as boards

pytestmark = pytest.mark.usefixtures("brief_waits")

TABLE = 1.0 * (
    np.random.default_rng(0).random((5, 300)) < np.array([[0.3], [0.5], [0.8], [0.72], [0.4]])
)
KINDS = [fp.PairedBetting, fp.KLLUCB, fp.TrackAndStop, fp.SuccessiveElimination]


class Counted:
    def __init__(self, interrupt_at=None):
        self.calls, self.interrupt_at = [], interrupt_at

    def __call__(self, arm, item=None):
        if len(self.calls) == self.interrupt_at:
            raise KeyboardInterrupt
        self.calls.append((arm, item))
        return TABLE[arm, len(self.calls) * 7 % 300 if item is None else item]


def test_all_candidates_see_the_same_items_in_one_order_and_none_twice():
    result = fp.select_best(5, evaluate := Counted(), items=300, seed=0, noisy=False)
    orders = [[item for arm, item in evaluate.calls if arm == each] for each in range(5)]
    longest = max(orders, key=len)
    assert all(order == longest[: len(order)] for order in orders)
    assert sorted(set(longest)) == sorted(longest) != longest
    assert (result.best, result.certified, result.scope, result.rivals) == (2, True, "items", [])
    assert result.samples == result.evaluations == len(evaluate.calls) < TABLE.size
    assert "on these items" in str(result)


@pytest.mark.parametrize("seed", range(10))
def test_a_small_test_set_is_decided_exactly_but_its_population_is_not(seed):
    table = np.random.default_rng(seed).integers(4, size=(6, 7)) / 3
    result = fp.select_best(6, table.item, items=7, seed=seed)
    assert (result.certified, table[result.best].sum()) == (
        True,
        pytest.approx(table.sum(axis=1).max()),
    )
    sample = fp.select_best(6, table.item, items=7, population=True, seed=seed)
    assert (sample.stop_reason, sample.scope, sample.epsilon > 0.3) == ("items", "population", True)


@pytest.mark.parametrize("kind", KINDS)
def test_workers_executors_names_and_minimizing(kind):
    losses = {name: 10 - 10 * row for name, row in zip("abcde", TABLE, strict=True)}
    options = {
        "items": 300,
        "bounds": (0, 10),
        "minimize": True,
        "epsilon": 0.5,
        "algorithm": kind,
        "seed": 0,
    }
    with ThreadPoolExecutor(3) as pool:
        for how in ({"workers": 4}, {"executor": pool}):
            result = fp.select_best(losses, np.ndarray.item, **options, **how)
            assert (result.best, result.certified) == ("c", True)
            assert result.value == result.means[2] == pytest.approx(2, abs=1.5)


@pytest.mark.parametrize("stop", ["budget", "interrupted"])
def test_cut_short_it_reports_the_standing(stop):
    options = {"max_samples": 80} if stop == "budget" else {}
    result = fp.select_best(
        5, Counted(80 if stop == "interrupted" else None), items=300, seed=0, **options
    )
    assert (result.certified, result.stop_reason, result.evaluations) == (False, stop, 80)
    assert TABLE.mean(axis=1).max() - TABLE[result.best].mean() <= result.epsilon < 0.6
    assert (3 in result.rivals, result.best in result.rivals) == (True, False)


def test_failures_are_retried_and_never_scored():
    attempts = collections.defaultdict(itertools.count)

    def flaky(arm, item):
        faults = [lambda: 1 / 0, lambda: np.nan, lambda: None]
        return [*faults, lambda: TABLE[arm, item]][next(attempts[arm, item])]()

    result = fp.select_best(5, flaky, items=40, seed=0, retries=3, noisy=False)
    scored = [cell for cell, count in attempts.items() if next(count) == 4]
    assert (result.certified, result.best) == (True, TABLE[:, :40].sum(axis=1).argmax())
    assert (result.evaluations, result.failures >= 3 * len(scored)) == (len(scored), True)


def test_what_keeps_failing_is_named_or_given_its_score(tmp_path):
    def broken(name, item):
        return 1 / 0 if (name, item) == ("b", 3) else name == "a"

    job = {
        "candidates": ["a", "b"],
        "evaluate": broken,
        "items": 4,
        "population": True,
        "journal": tmp_path / "j",
    }
    with pytest.raises(
        fp.EvaluationError, match=r"'b'.* on item 3 failed 3 times.*ZeroDivision"
    ) as caught:
        fp.select_best(**job)
    result = fp.select_best(**job, failure_score=0)
    assert result.evaluations - result.repeats == 8 - caught.value.result.evaluations - 1
    for other in (1, None):
        with pytest.raises(ValueError, match="failure_score was 0"):
            fp.select_best(**job, failure_score=other)
    with pytest.raises(ValueError, match="outside bounds"):
        fp.select_best(2, lambda arm: 7)


@pytest.mark.parametrize("items", [300, None])
@pytest.mark.parametrize("kind", KINDS)
def test_a_journal_resumes_and_repeats_nothing(kind, items, tmp_path):
    job = {"items": items, "epsilon": 0.1, "algorithm": kind, "journal": tmp_path / "j.db"}
    job |= {"noisy": False, "reuse": True}
    first = fp.select_best(5, before := Counted(interrupt_at=60), **job)
    fp.select_best(5, middle := Counted(), max_samples=first.samples + 50, **job)
    last = fp.select_best(5, after := Counted(), workers=3, **job)
    calls = before.calls + middle.calls + after.calls
    assert (last.certified, last.seed) == (True, first.seed)
    assert (
        len(set(calls)) == len(calls) if items else last.samples <= len(calls) < last.samples + 20
    )
    again = fp.select_best(5, pytest.fail, **job)
    assert (again.best, again.samples, again.evaluations) == (last.best, last.samples, 0)


KILLED = """
import os, sys, fastpac as fp
race = fp.PairedBetting().start(3, items=500, journal=sys.argv[1], seed=0, noisy=False)
pulls = race.ask(20)
for pull in pulls[5:]:
    race.tell(pull, pull.arm == 1)
print([(pull.arm, pull.item) for pull in pulls[:5]], flush=True)
os._exit(9)
"""


def test_after_a_kill_what_was_in_flight_is_asked_again(tmp_path):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, tmp_path / "j"], capture_output=True, text=True
    )
    with fp.PairedBetting().start(3, items=500, journal=tmp_path / "j", noisy=False) as race:
        pulls = race.ask(5)
        assert str([(pull.arm, pull.item) for pull in pulls]) == killed.stdout.strip()
        with pytest.raises(ValueError, match="another race has it open"):
            fp.PairedBetting().start(3, items=500, journal=tmp_path / "j")
        for pull in pulls:
            race.tell(pull, pull.arm == 1)
        assert race.result.samples == 20


def test_a_new_question_reuses_scores_in_a_fresh_order(tmp_path):
    job, evaluate = {"items": 300, "journal": tmp_path / "j", "seed": 0}, Counted()
    job |= {"noisy": False, "reuse": True}
    fp.select_best(4, evaluate, **job)
    paid = len(evaluate.calls)
    result = fp.select_best(5, evaluate, epsilon=0.01, **job)
    assert (
        len(set(evaluate.calls))
        == len(evaluate.calls)
        == paid + result.evaluations
        < paid + result.samples
    )
    assert [item for arm, item in evaluate.calls if arm == 4][:5] != [
        i for a, i in evaluate.calls if a == 0
    ][:5]


@pytest.mark.parametrize(
    "change",
    [{"epsilon": 0.2}, {"candidates": 4}, {"bounds": (0, 2)}, {"minimize": True}, {"seed": 1}],
)
def test_a_change_that_voids_the_guarantee_is_named(change, tmp_path):
    job = {
        "candidates": 3,
        "evaluate": Counted(),
        "epsilon": 0.1,
        "seed": 0,
        "journal": tmp_path / "j",
    }
    fp.select_best(**job)
    with pytest.raises(ValueError, match=f"{next(iter(change))}.*void the guarantee"):
        fp.select_best(**job | change)


def test_candidates_that_python_calls_equal_stay_distinct(tmp_path):
    for _ in range(2):
        result = fp.select_best(
            [1, "1", True], lambda each, item: each is True, items=50, journal=tmp_path / "j"
        )
        assert result.best is True
    with pytest.raises(TypeError, match="JSON values"):
        fp.select_best([object()], float, journal=tmp_path / "other")


def test_other_files_are_left_alone(tmp_path):
    (tmp_path / "notes").write_text("my notes, which are not a database at all")
    fp.select_best(1, float, journal=tmp_path / "newer")
    for name, statement in (
        ("other", "CREATE TABLE mine (x)"),
        ("newer", "PRAGMA user_version = 99"),
    ):
        (connection := sqlite3.connect(tmp_path / name)).execute(statement)
        connection.close()
    for name, cause in (
        ("notes", "not a database"),
        ("other", "not a fastpac"),
        ("newer", "newer fastpac"),
    ):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=cause):
            fp.select_best(1, float, journal=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_format_1_resumes(tmp_path):
    connection = sqlite3.connect(tmp_path / "old.db")
    connection.executescript(Path(__file__).with_name("journal_format_1.sql").read_text())
    connection.close()
    algorithm = fp.PairedBetting(epsilon=0.1)
    with algorithm.start(["a", "b"], items=list("wxyz"), journal=tmp_path / "old.db") as race:
        (pull,) = race.ask(1)
        assert (pull.candidate, pull.item, race.result.samples) == ("a", "w", 3)
        assert race.result.means.tolist() == [0, 0.75]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("items", [1, 20])
def test_more_workers_than_cells_to_evaluate(kind, items):
    result = fp.select_best(
        [0.3, 0.6], lambda mean, item: mean, items=items, algorithm=kind, workers=4
    )
    assert (result.best, result.certified) == (0.6, True)
    assert result.evaluations - result.repeats <= 2 * items


def test_ctrl_c_cannot_tear_the_counting_of_a_score(monkeypatch):
    book = boards.book

    def interrupted(board):
        book(board)
        if board.pulls.sum() == 2:
            signal.raise_signal(signal.SIGINT)

    vars(interrupted).update(vars(book))
    monkeypatch.setattr(boards, "book", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert fp.select_best([0.2, 0.9], lambda mean, item: mean, items=1).best == 0.9
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_pull_that_was_in_flight_can_be_told_after_a_resume(tmp_path):
    algorithm, options = fp.Naive(epsilon=0.5), {"journal": tmp_path / "race.db", "seed": 0}
    with algorithm.start(2, **options) as race:
        (early,) = race.ask()
    with algorithm.start(2, **options) as race:
        race.tell(early.id, 1.0)
        rest = race.ask(1000)
        for pull in rest:
            race.tell(pull, 0.0)
        assert (race.done, race.result.arm, race.result.samples) == (True, early.arm, len(rest) + 1)


@pytest.mark.parametrize("options", [{}, {"population": True}, {"sigma": 0.5}])
def test_the_best_is_an_answer_like_the_others(options):
    job = {"items": 300, "seed": 0, **options}
    cut, whole = (
        fp.select_best(5, TABLE.item, epsilon=0.2, max_samples=n, **job) for n in (9, None)
    )
    assert isinstance(cut, fp.Answer)
    assert isinstance(cut, fp.BanditResult)
    assert cut.undecided == sorted([cut.best, *cut.rivals]) != [cut.best]
    assert (whole.certified, whole.undecided, whole.rivals) == (True, [], [])


@pytest.mark.parametrize("ask", [lambda job: job.best, lambda job: partial(job.top, 1)])
def test_failures_prove_no_epsilon_of_unbounded_scores(ask, brief_waits):
    job = fp.Evaluation(3, lambda arm: None, sigma=0.4, retries=0, failure_score=0)
    result = ask(job)(0.1, max_samples=6)
    assert (result.stop_reason, result.epsilon) == ("all_failed", np.inf)
