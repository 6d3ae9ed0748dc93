import subprocess
import sys

import pytest

import fastpac as fp
from fastpac.core import registry
from fastpac_cli import lineup
from fastpac_cli.main import fastpac

MEANS = ("--means", "0.5,0.45,0.3")


def test_bandit_reports_what_the_library_finds(cli_json):
    report = cli_json("bandit", *MEANS, "--epsilon", 0.02, "--runs", "1e2", "--seed", 3)
    rows = {row["algorithm"]: row for row in report["algorithms"]}
    arms = fp.BernoulliArms([0.5, 0.45, 0.3])
    study = fp.replicate(fp.SuccessiveElimination(epsilon=0.02), arms, 100, seed=3)
    assert tuple(rows) == lineup.BY_DEFAULT
    assert sorted(lineup.NAMES.split(", ")) == registry.names(registry.BANDIT)
    assert rows["successive"]["mean_samples"] == study.samples.mean()
    assert report["lower_bound"] == fp.theory.best_lower_bound(arms, epsilon=0.02)


def test_names_from_a_file_stay_text(cli, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("candidate,score\n[bold]x\x1b[2J,3\ny,1\n")
    status, out, _ = cli("bandit", "--scores", path, "--bounds", 1, 3, "--epsilon", 0.1)
    assert status == 0
    assert r"[bold]x\x1b[2J" in out
    assert "lower bound" in out


def test_ties_say_what_was_left_out_or_not_certified(cli, cli_json):
    out = cli("bandit", "--means", "0.5,0.5", "--runs", 2)[1]
    for words in ("Left out naive", "Left out known-gaps", "Not certified", "infinite"):
        assert words in out
    assert cli_json("bandit", "--means", "0.5,0.5", "--runs", 2)["lower_bound"] is None


def test_budget(cli, cli_json):
    report = cli_json("budget", "--arms", 1000, "--epsilon", 0.1, "--algorithm", "median")
    assert report["algorithms"] == [{"algorithm": "median", "samples": 292413671, "kind": "exact"}]
    assert "e+40" in cli("budget", "--arms", 3, "--epsilon", 1e-200)[1]
    assert "these arms" in cli("budget", "--means", "2,3", "--bounds", 1, 5)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bandit"], "--means or --scores"),
        (["bandit", "--means", ""], "no arms"),
        (["bandit", "--means", "a,b"], "list of numbers"),
        (["bandit", "--means", "0.5,nan"], "means[1]"),
        (["bandit", "--scores", "absent.csv"], "cannot read"),
        (["bandit", *MEANS, "--delta", 1], "delta"),
        (["bandit", *MEANS, "--epsilon", 2], "epsilon"),
        (["bandit", *MEANS, "--runs", 0], "runs"),
        (["bandit", *MEANS, "--algorithm", "naive"], "naive: --epsilon"),
        (["bandit", *MEANS, "--algorithm", "best"], "choose from"),
        (["budget", "--arms", 0, "--epsilon", 0.1], "arms"),
        (["budget", "--arms", 5], "--epsilon"),
        (["nonsense"], "No such command"),
    ],
)
def test_bad_input_is_one_line(cli_error, arguments, cause):
    assert cause in cli_error(*arguments)


def test_ctrl_c_exits_with_130(cli, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(fp, "replicate", interrupt)
    assert cli("bandit", *MEANS)[0] == 130


@pytest.mark.parametrize("command", fastpac.commands)
def test_help_has_an_example_and_json(cli, command):
    status, out, _ = cli(command, "--help")
    assert (status, f"  fastpac {command}" in out, "--json" in out) == (0, True, True)


def test_help_loads_nothing_heavy():
    program = "import sys; from fastpac_cli.main import main; main(['-h']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "numba", "rich", "pandas"} & set(loaded)
