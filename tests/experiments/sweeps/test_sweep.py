"""What a sweep computes, and what it refuses."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pandas as pd
import pytest

import fastpac as fp
from tests.experiments.sweeps.users import Fixed, pair

ARMS = fp.BernoulliArms([0.5, 0.45, 0.4])
STUDY = {
    "algorithms": ["successive", "known-gaps", "certified", {"name": "r-max", "max_samples": 300}],
    "problems": [ARMS, "forest"],
    "parameters": {"epsilon": [0.5, 0.3], "gamma": 0.5},
    "runs": 6,
    "seed": 1,
}


def results(table):
    return table.drop(columns="seconds").sort_values(["algorithm", "epsilon"], ignore_index=True)


def test_a_cell_is_its_replicate_call():
    row = fp.sweep("successive", ARMS, {"epsilon": 0.02, "delta": 0.4}, runs=200, seed=3).iloc[0]
    algorithm = fp.SuccessiveElimination(epsilon=0.02, delta=0.4)
    study = fp.replicate(algorithm, ARMS, 200, seed=3)
    assert row["samples"] == study.samples.mean()
    band = np.quantile(study.samples, [0.05, 0.95], method="inverted_cdf")
    assert [row["samples_low"], row["samples_high"]] == band.tolist()
    assert (row["failure_rate_low"], row["failure_rate_high"]) == study.failure_interval
    assert row["upper_bound"] == fp.theory.sample_bound(algorithm, ARMS).samples
    assert row["lower_bound"] == fp.theory.best_lower_bound(ARMS, epsilon=0.02, delta=0.4)
    assert (row["seed"], row["fastpac"], row["n_arms"]) == (3, fp.__version__, 3)


def test_rows_for_each_run():
    table = fp.sweep(**STUDY, per_run=True)
    runs = table[(table["algorithm"] == "certified") & (table["epsilon"] == 0.3)]
    study = fp.replicate(fp.CertifiedLearner(gamma=0.5, epsilon=0.3), fp.models.forest(), 6, seed=1)
    assert len(table) == 7 * 6
    assert runs["run"].tolist() == list(range(6))
    assert runs["samples"].tolist() == study.samples.tolist()
    assert runs["error"].tolist() == study.errors.tolist()


def test_results_depend_on_the_seed_and_the_cell_alone():
    whole = results(fp.sweep(**STUDY, workers=1))
    backwards = STUDY | {"algorithms": STUDY["algorithms"][::-1]}
    with ThreadPoolExecutor(3) as executor:
        for options in ({"workers": 2}, {"workers": 20}, {"executor": executor}):
            pd.testing.assert_frame_equal(results(fp.sweep(**backwards, **options)), whole)
    alone = fp.sweep("certified", "forest", {"epsilon": 0.3, "gamma": 0.5}, runs=6, seed=1)
    assert alone["samples"][0] == whole["samples"][0]
    assert not results(fp.sweep(**STUDY | {"seed": 2}))["samples"].equals(whole["samples"])


def test_a_parameter_goes_only_to_what_takes_it():
    table = fp.sweep(
        {"free": Fixed, "pinned": {"name": Fixed, "pulls": 7}, "naive": {"epsilon": 0.5}},
        [pair],
        [{"pulls": [1, 2], "gap": 0.1}, {"pulls": np.array([2]), "gap": [0.1, 0.2]}],
        runs=1,
    )
    assert table[["algorithm", "pulls", "gap", "samples"]].fillna(0).to_numpy().tolist() == [
        ["free", 1, 0.1, 2],
        ["free", 2, 0.1, 4],
        ["free", 2, 0.2, 4],
        ["pinned", 7, 0.1, 14],
        ["pinned", 7, 0.2, 14],
        ["naive", 0, 0.1, 142],
        ["naive", 0, 0.2, 142],
    ]


def test_every_form_of_entry():
    forms = [
        fp.Naive(epsilon=0.9, tight=True),
        functools.partial(fp.Naive, tight=True),
        lambda **settings: fp.Naive(tight=True, **settings),
        {"name": "NAIVE", "tight": True},
        {"name": "fastpac:Naive", "tight": True, "label": "imported"},
    ]
    table = fp.sweep(forms, [ARMS, ARMS], {"epsilon": 0.1}, runs=1)
    assert table["samples"].tolist() == [3 * 410] * 10
    assert table["algorithm"][:2].tolist() == ["Naive, tight=True", "Naive, tight=True (2)"]
    assert table["problem"].unique().tolist() == ["BernoulliArms", "BernoulliArms (2)"]


def test_regret_on_the_lock_is_the_steps_before_it_opens():
    grid = {"gamma": 0.9, "m_known": 1, "length": 5, "problem_seed": [3], "max_samples": 100}
    row = fp.sweep("r-max", "combination_lock", grid, runs=1, seed=0).iloc[0]
    lock = fp.models.combination_lock(5, seed=3)
    paid = fp.RMax(gamma=0.9, m_known=1).run(lock, seed=0, max_samples=100).total_reward
    assert 0 < paid < 100
    assert (row["regret"], row["reward"]) == pytest.approx((100 - paid, paid / 100))


def test_environments_are_stepped_or_read_as_each_learner_needs():
    learners = ["certified", {"name": "r-max", "max_samples": 200}]
    grid = {"gamma": 0.5, "epsilon": 0.5, "m_known": 20, "is_slippery": [True, False]}
    table = fp.sweep(learners, "gym:FrozenLake-v1", grid, runs=1, seed=0, workers=4)
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    direct = fp.RMax(gamma=0.5, epsilon=0.5).run(env, seed=0, max_samples=200)
    assert table["n_states"].tolist() == [16] * 4
    assert table["reward"].isna().tolist() == [True, True, False, False]
    assert table["reward"][3] == direct.average_reward


@pytest.mark.parametrize("options", [{}, {"workers": 8}, {"executor": ThreadPoolExecutor(2)}])
def test_a_failing_cell_loses_no_other(monkeypatch, options):
    monkeypatch.setenv("FAIL_AT", "2")
    with pytest.warns(RuntimeWarning, match="1 of 3 cells failed.*pulls=2.*on fire"):
        table = fp.sweep(Fixed, ARMS, {"pulls": [1, 2, 3]}, runs=2, **options)
    assert table["samples"].fillna(0).tolist() == [3, 0, 9]
    assert table["exception"].isna().tolist() == [True, False, True]
    assert table["exception"][1].startswith("OSError: the disk is on fire (users.py, line ")


@pytest.mark.parametrize(
    ("algorithm", "problem", "parameters", "cause"),
    [
        ("niave", ARMS, {}, "algorithms, entry 2: unknown algorithm 'niave'"),
        ("naive", ARMS, {}, r"algorithms\['naive'\]: naive needs epsilon"),
        ({"name": "median", "tihgt": 1}, ARMS, {"epsilon": 0.1}, "median takes no tihgt"),
        ({"tight": True}, ARMS, {}, "entry 2: it needs a name"),
        ({"name": "naive", "label": "Fixed"}, ARMS, {}, "already taken"),
        ("no_such_module:Mine", ARMS, {}, "cannot import no_such_module:Mine"),
        (3, ARMS, {}, "3 is not a Python class"),
        (lambda: 3, ARMS, {}, "3 is not a bandit algorithm"),
        ("naive", ARMS, {"epsilon": [0.1, -1]}, "at epsilon=-1: epsilon must be"),
        ("naive", ARMS, {"epsilon": [0.1, 2]}, "at epsilon=2: .*whole range"),
        ("naive", ARMS, {"epsilon": []}, "parameters.epsilon has no values"),
        ("successive", ARMS, {"epsilom": 0.1}, "parameters.epsilom: nothing here takes it"),
        ("successive", ARMS, {"runs": [1, 0]}, "runs must be at least 1"),
        ("successive", ARMS, {"epsilon": range(400), "delta": range(400)}, "number of cells"),
        ("successive", ARMS, 5, "parameters must map"),
        ("successive", "bernouli", {}, "problems, entry 2: 'bernouli' is not a file"),
        ("successive", pair, {"gap": [0.1, 0.9]}, r"problems\['pair'\] at gap=0.9: means\[1\]"),
        ("successive", pair, {"gap": "wide"}, "at gap='wide': TypeError"),
        ("successive", np.ones(3), {}, "is not arms, an MDP"),
        ("successive", "forest", {}, r"problems\['forest'\] has no partner"),
        ("e3", ARMS, {"gamma": 0.9}, r"algorithms\['e3'\] has no partner"),
        ("r-max", "forest", {"gamma": 0.9}, "on problems.*pass max_samples"),
        ("successive", lambda samples: ARMS, {"samples": 1}, "parameters.samples: the table"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(
    tmp_path, monkeypatch, algorithm, problem, parameters, cause
):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    with pytest.raises(fp.FastpacError, match=cause):
        fp.sweep([Fixed, algorithm], [ARMS, problem], parameters, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_columns_hold_what_each_side_really_had():
    def problem(delta, gap=0.25):
        return pair(gap)

    grids = [{"delta": [0.2, 0.4]}, {"delta": 0.2, "gap": [0.25, 0.5]}]
    table = fp.sweep({"name": "successive", "delta": 0.05}, problem, grids, runs=1)
    assert table[["delta", "problem_delta", "gap"]].to_numpy().tolist() == [
        [0.05, 0.2, 0.25],
        [0.05, 0.4, 0.25],
        [0.05, 0.2, 0.5],
    ]


def test_idle_threads_join_the_last_cell():
    """Each pull waits for another thread's, so one thread alone would fail the cell."""
    meeting = threading.Barrier(2)
    arms = fp.CallableArms(lambda arm, rng: meeting.wait(timeout=30), 1)
    assert fp.sweep(Fixed(pulls=1), arms, runs=2, workers=2)["samples"].tolist() == [1]
