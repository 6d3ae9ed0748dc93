"""A sweep's folder: what is kept, found again and written."""

import functools
import json
import sys
import threading
import types
from dataclasses import dataclass

import gymnasium
import numba
import numpy as np
import pandas as pd
import pytest

import fastpac as fp
from fastpac.experiments.sweeps.fingerprint import fingerprint
from tests.experiments.sweeps.users import Fixed

ARMS = fp.BernoulliArms([0.5, 0.25])
FORMAT_1_NAMES = [
    "8e1d631323a0926a4378a4fabff123fb",
    "14c42e2fe314c2219e2c5fbca50d4df5",
    "788bc7b0374ebd83409912093a11dbf6",
    "044f3e99558da072f1c8a36d9f522b48",
]


@pytest.fixture
def ran(tmp_path, monkeypatch):
    """Sweep into one folder, and return the table and the pulls of the cells that really ran."""
    log = tmp_path / "log"
    monkeypatch.setenv("LOG", str(log))

    def sweep(pulls, problem=ARMS, runs=1, **options):
        log.write_text("")
        table = fp.sweep(
            Fixed, problem, {"pulls": pulls}, runs=runs, out=tmp_path / "out", **options
        )
        return table, sorted(set(map(int, log.read_text().split())))

    return sweep


def test_only_missing_cells_run(ran):
    first, _ = ran([1, 2])
    again, fresh = ran([1, 2])
    assert fresh == []
    pd.testing.assert_frame_equal(again, first)
    assert ran([3, 2, 1])[1] == [3]
    assert ran([1], runs=2)[1] == [1]
    assert ran([1], fp.BernoulliArms([0.5, 0.3]))[1] == [1]
    assert ran([1], max_samples=9)[1] == [1]
    assert ran([1], seed=5)[1] == [1]
    assert ran([1], seed=int(first["seed"][0]))[1] == []


def test_an_interrupted_sweep_keeps_its_cells(ran, monkeypatch, tmp_path):
    monkeypatch.setenv("INTERRUPT_AT", "3")
    with pytest.raises(KeyboardInterrupt):
        ran([1, 2, 3, 4], workers=1)
    assert pd.read_csv(tmp_path / "out" / "results.csv")["pulls"].tolist() == [1, 2]
    monkeypatch.delenv("INTERRUPT_AT")
    assert ran([1, 2, 3, 4])[1] == [3, 4]


def test_failed_and_damaged_cells_run_again(ran, monkeypatch, tmp_path):
    monkeypatch.setenv("FAIL_AT", "2")
    with pytest.warns(RuntimeWarning):
        table, _ = ran([1, 2, 3])
    monkeypatch.delenv("FAIL_AT")
    damaged = tmp_path / "out" / "cells" / f"{table['cell'][2]}.npz"
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert ran([1, 2, 3])[1] == [2, 3]


def test_counts_past_two_to_the_63_are_kept_exactly(tmp_path):
    arms, study = (
        fp.BernoulliArms(np.full(2000, 0.5)),
        {"runs": 1, "out": tmp_path, "per_run": True},
    )
    exact = fp.theory.sample_bound(fp.Naive(epsilon=8e-8), arms).samples
    assert exact > 2**63
    for _ in range(2):
        assert fp.sweep("naive", arms, {"epsilon": 8e-8}, **study)["samples"][0] == exact
    assert f",{exact}," in (tmp_path / "runs.csv").read_text()


def test_the_csv_has_the_seed_and_versions_and_no_formula(tmp_path):
    table = fp.sweep({"=1+1": "successive"}, ARMS, runs=3, out=tmp_path)
    row = pd.read_csv(tmp_path / "results.csv").iloc[0]
    assert (row["algorithm"], row["seed"], row["fastpac_format"]) == ("'=1+1", table["seed"][0], 1)
    assert (row["fastpac"], row["numba"]) == (fp.__version__, numba.__version__)


def test_a_folder_of_format_1_is_read_whole(tmp_path):
    """The names are those of the first release, and no run could have given these numbers."""
    (tmp_path / "cells").mkdir()
    (tmp_path / "sweep.json").write_text('{"fastpac_format": 1, "seed": 7}')
    about = {"fastpac_format": 1, "epsilon": 0.5, "seconds": 9.0, "versions": {"fastpac": "0.0"}}
    runs = np.array([(12345, True)], [("samples", "<i8"), ("certified", "?")])
    for name in FORMAT_1_NAMES:
        np.savez(tmp_path / "cells" / name, about=json.dumps(about), runs=runs)
    problems = [
        ARMS,
        fp.GaussianArms([0, 1], 2),
        fp.TableArms({"a": [0, 1], "b": [1]}),
        fp.models.two_state_chain(0.5),
    ]
    table = fp.sweep(
        ["naive", "e3"], problems, {"epsilon": 0.5, "gamma": 0.5}, runs=1, out=tmp_path
    )
    assert table["cell"].tolist() == FORMAT_1_NAMES
    assert table[["samples", "seed", "fastpac"]].to_numpy().tolist() == [[12345, 7, "0.0"]] * 4


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("results.csv", "mine", "no sweep wrote"),
        ("sweep.json", "[", "damaged"),
        ("sweep.json", '{"fastpac_format": 2}', "newer"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=cause):
        fp.sweep("successive", ARMS, out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


SOURCE = """
import fastpac as fp
SIZES = [10]
def helper(n):
    return n + 1
class Mine(fp.BanditAlgorithm):
    scale = 2
    def search(self, n_arms, rng):
        sums = yield range(n_arms), helper(SIZES[0]) * self.scale
        return sums.argmax(), 0.5
"""


def defined(source):
    namespace = {"__name__": "notebook"}
    exec(source, namespace)
    return fingerprint(namespace["Mine"]())


@pytest.mark.parametrize(
    "edit",
    [("argmax", "argmin"), ("0.5", "0.6"), ("n + 1", "n - 1"), ("[10]", "[11]"), ("= 2", "= 3")],
)
def test_an_edit_to_a_users_code_is_noticed(edit):
    assert defined(SOURCE) == defined(f"# moved down\n{SOURCE}\nunrelated = 1")
    assert defined(SOURCE) != defined(SOURCE.replace(*edit))


def test_problems_are_told_apart_by_what_they_hold():
    def closing_over(*held):
        return fp.CallableArms(lambda arm, rng: held, 2)

    def problems():
        loop = []
        loop.append(loop)
        return [
            *(closing_over(held) for held in (1, 2, "1", [1], {1}, {"a": 1}, {"a": 2}, loop)),
            *(closing_over(np.arange(size), threading.Lock()) for size in (0, 3)),
            *(closing_over(pd.DataFrame({"a": [value]})) for value in (1, 2)),
            *(gymnasium.make("FrozenLake-v1", is_slippery=flag) for flag in (True, False)),
            *(fp.GaussianArms([0, 1], sigma) for sigma in (1, 2, [1, 2])),
            *(fp.models.forest(fire=fire) for fire in (0.1, 0.2)),
            *(fp.Simulator(lambda state, action: (0, 0), 1, 1, (0, top)) for top in (1, 2)),
        ]

    digests = list(map(fingerprint, problems()))
    assert digests == list(map(fingerprint, problems()))
    assert len(set(digests)) == len(digests)


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ("@dataclass(frozen=True, slots=True)\nclass A:\n  x: int\nit = A(X)", 1, 2),
        ("@functools.cache\ndef f():\n  return X\nit = lambda: f()", 1, 2),
        ("class A:\n  def __getitem__(self, i):\n    return X\nit = A()", 1, 2),
        ("class A(dict):\n  def f(self):\n    return X\nit = A()", 1, 2),
        ("class A:\n  @property\n  def f(self):\n    return X\nit = A()", 1, 2),
        ("def it():\n  return it.p\nit.p = X", 1, 2),
        ("it = lambda X: 0", "a, b", "b, a"),
        ("it = np.ma.array([1, 2], mask=[0, X])", 0, 1),
        ("it = np.array(['X'], 'T')", 1, 2),
        ("it = {1: X}.values()", 1, 2),
        ("class A: pass\nit, b = A(), A()\nit.near, b.near, b.x = {b}, {it}, X", 1, 2),
    ],
)
def test_ordinary_python_is_read_whole(source, before, after):
    def digest(value):
        namespace = {"__name__": __name__, "np": np, "functools": functools, "dataclass": dataclass}
        exec(source.replace("X", str(value)), namespace)
        return fingerprint(namespace["it"])

    assert digest(before) == digest(before) != digest(after)


def test_what_cannot_be_read_is_never_taken_for_the_same():
    stream = (number for number in range(3))
    assert fingerprint(stream) != fingerprint(stream)


def test_a_global_that_numba_may_have_frozen_counts_as_neither_value():
    namespace = {"__name__": "notebook", "CHANCE": 0.1}
    pull = numba.njit(eval("lambda arm, rng: CHANCE", namespace))
    before = fingerprint(pull)
    namespace["CHANCE"] = 0.9
    assert len({before, fingerprint(pull), fingerprint(numba.njit(pull.py_func))}) == 3


@pytest.mark.parametrize(
    "source", ["import near\ndef it(): return near.K", "def it(): from near import K"]
)
def test_a_users_other_modules_count(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "near", near := types.ModuleType("near"))
    namespace, near.K = {"__name__": __name__}, 1
    exec(source, namespace)
    before = fingerprint(namespace["it"])
    assert fingerprint(namespace["it"]) == before
    near.K = 2
    assert fingerprint(namespace["it"]) != before
