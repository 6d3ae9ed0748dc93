"""No output overwrites an input."""

import os
from pathlib import Path

import pytest

import fastpac as fp

FILES = {
    "s.csv": "item,a,b\nq,0,1\nr,1,1\n",
    "one.csv": "item,score\nq,1\n",
    "m.csv": "state,action,next_state,probability,reward\ns,go,s,1,1\n",
    "l.csv": "state,action,reward,next_state\ns,go,1,s\n",
    "items.txt": "1\n2\n",
    "score.sh": "echo 1\n",
}
JOB = ("select", "0.2", "0.9", "--command", "echo {candidate}", "--no-noisy", "--epsilon", 0.3)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, text in FILES.items():
        Path(name).write_text(text)


def spelled(name, how):
    if how in ("symlink", "link"):
        getattr(os, how)(name, "other.csv")
        return "other.csv"
    return how.format(name=name, folder=Path.cwd().name)


@pytest.mark.parametrize("how", ["{name}", "~/{name}", "../{folder}/./{name}", "symlink", "link"])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("s.csv", ("select", "--scores", "s.csv")),
        ("s.csv", ("rank", "--scores", "s.csv")),
        ("s.csv", ("compare", "a", "b", "--scores", "s.csv")),
        ("one.csv", ("compare", "s.csv", "one.csv")),
        ("one.csv", ("select", "--scores", "a=one.csv", "--scores", "b=one.csv")),
        ("items.txt", (*JOB, "--items", "items.txt")),
        ("score.sh", ("select", "a", "b", "--command", "sh score.sh {candidate}")),
        ("m.csv", ("solve", "m.csv", "--gamma", 0.9)),
        ("m.csv", ("learn", "m.csv", "--gamma", 0.9)),
        ("l.csv", ("certify", "l.csv", "--gamma", 0.9, "--reward-bounds", 0, 1)),
    ],
)
def test_under_any_name(cli_error, name, command, how):
    assert "would overwrite the input" in cli_error(*command, "--out", spelled(name, how))
    assert Path(name).read_text() == FILES[name]


def test_a_journal_is_kept_from_its_first_run_on(cli, cli_error):
    assert "overwrite" in cli_error(*JOB, "--journal", "j.db", "--out", "j.db")
    assert not Path("j.db").exists()
    assert cli(*JOB, "--journal", "j.db")[0] == 0
    assert "overwrite" in cli_error("show", "j.db", "--export", "./j.db")
    assert "same file" in cli_error("show", "j.db", "--export", "x.csv", "--out", "./x.csv")


def test_one_commands_input_may_be_the_nexts_output(cli):
    assert cli("select", "--scores", "s.csv")[0] == 0
    assert cli("solve", "m.csv", "--gamma", 0.9, "--out", "s.csv")[0] == 0


def test_in_python():
    result = fp.Evaluation([0.2, 0.9], lambda score, item: score, items=5, journal="j.db").best(0.3)
    fp.read_scores("s.csv")
    for name in ("j.db", "s.csv"):
        with pytest.raises(fp.InputError, match="overwrite the input"):
            result.to_csv(name)
    fp.read_mdp("m.csv").to_csv("m.csv")
