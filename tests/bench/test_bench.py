import copy
import dataclasses
import json
import os

import pandas as pd
import pytest

import fastpac as fp
from fastpac_bench import history, runner
from fastpac_bench.comparison import ONE_THREAD, OURS


def timings(**seconds):
    rows = [
        {"group": name, "extra_info": {"contender": OURS, "units": 1}, "stats": {"min": time}}
        for name, time in seconds.items()
    ]
    return {"benchmarks": rows}


def spoiled(result):
    """A wrong result of the same kind."""
    if isinstance(result, list):
        return [dataclasses.replace(each, arm=each.arm + 1) for each in result]
    if isinstance(result, fp.LearningStudy):
        return dataclasses.replace(result, errors=result.errors + 1)
    if isinstance(result, fp.BanditStudy):
        return dataclasses.replace(result, arms=0 * result.arms)
    if isinstance(result, fp.OnlineResult):
        return dataclasses.replace(result, policy=0 * result.policy, known_at=0 * result.known_at)
    if isinstance(result, fp.Solution):
        return dataclasses.replace(result, values=result.values * 1.0001, converged=False)
    if isinstance(result, fp.Selection):
        return dataclasses.replace(result, certified=False)
    if isinstance(result, fp.TableArms):
        return fp.TableArms([result.means / 2])
    if isinstance(result, pd.DataFrame):
        return result.assign(samples=result["samples"] + 1)
    return 1.5 * result + 1


@pytest.mark.parametrize("comparison", runner.COMPARISONS, ids=lambda each: each.name)
def test_every_benchmark_checks_its_result_and_would_notice_a_wrong_one(comparison):
    contest = comparison.prepare(True)
    results = {name: contest.call(name) for name in contest.contenders}
    ours = results.pop(OURS)
    alone = results.pop(ONE_THREAD, ours)
    assert set(results) <= set(comparison.baselines)
    if os.environ.get("FASTPAC_REQUIRE_PEERS"):
        assert set(results) == set(comparison.baselines)
    checks = [lambda own, theirs=theirs: contest.agree(own, theirs) for theirs in results.values()]
    checks += [contest.is_right] if contest.is_right else []
    assert checks
    assert all(check(ours) and check(alone) for check in checks)
    assert not any(check(spoiled(ours)) for check in checks)


def test_a_folder_of_models(cli_json, cli_error, tmp_path):
    assert "no .umb file" in cli_error("bench", "--models", tmp_path)
    fp.models.forest().to_umb(tmp_path / "forest.total-max.umb", sets={"goal": [0]})
    report = cli_json("bench", "--models", tmp_path, "--quick")
    assert [row["work"] for row in report["benchmarks"]] == ["total-max", "discounted-max"]
    (tmp_path / "forest.total-max.umb").rename(tmp_path / "forest.umb")
    assert "does not say its question" in cli_error("bench", "--models", tmp_path)


def test_comparing_finds_regressions_and_vanished_benchmarks_within_the_filter():
    before, after = timings(a1=1, a2=1, a3=1, b=1), timings(a1=1.2, a2=2, a4=9)
    verdict = history.compare(before, after, "a", 0.3)
    assert (verdict["regressions"], verdict["vanished"]) == (["a2"], ["a3"])


def test_save_and_compare_in_a_folder_with_its_own_pytest_setup(
    cli, cli_json, tmp_path, monkeypatch
):
    for name in ("conftest.py", "pytest.py"):
        (tmp_path / name).write_text("raise SystemExit(9)")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-flag")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--no-such-flag")
    monkeypatch.chdir(tmp_path)
    report = cli_json("bench", "threads", "--quick", "--save", "base")
    assert report["benchmarks"][0]["baselines"][0]["name"] == "one thread"

    saved = json.loads((tmp_path / ".benchmarks" / "base.json").read_text())
    assert saved["fastpac_format"] == 1
    slower = copy.deepcopy(saved)
    slower["benchmarks"][0]["stats"]["min"] *= 2
    for rerun, status, words in [
        (saved, 0, "+0%"),
        (slower, 1, "Regression"),
        (timings(), 1, "Vanished"),
    ]:
        monkeypatch.setattr(runner, "run", lambda pattern, rerun=rerun, **options: rerun)
        actual, out, _ = cli("bench", "--quick", "--compare", "base")
        assert (actual, words in out) == (status, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "damaged"),
        ('{"fastpac_format": 2}', "newer"),
        ('{"fastpac_format": 1, "quick": true, "benchmarks": []}', "with --quick"),
    ],
)
def test_unusable_saved_timings(cli_error, tmp_path, content, cause):
    (tmp_path / "old.json").write_text(content)
    assert cause in cli_error("bench", "--compare", "old", "--storage", tmp_path)


def test_bad_names(cli_error, tmp_path):
    assert "no benchmark matches" in cli_error("bench", "zzz")
    assert "cannot name" in cli_error("bench", "--save", "../up")
    assert "--save absent" in cli_error("bench", "--compare", "absent", "--storage", tmp_path)
