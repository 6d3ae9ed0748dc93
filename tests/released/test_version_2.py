"""The files in v2/ were made by commit 65cdeac, and must never be made again."""

import os
import shutil
from pathlib import Path

import pytest

import fastpac as fp
from fastpac.evaluation.journal.terms import kind_stored_as
from tests.pinned.evaluations import QUESTIONS, evaluation


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v2"), tmp_path / "v2"))


@pytest.mark.parametrize(
    ("question", "setting", "samples"),
    [
        ("best", "few", 24),
        ("best", "many", 264),
        ("best", "no items", 90),
        ("best", "sigma", 53),
        ("top", "many", 278),
        ("above", "no items", 138),
        ("cheapest", "groups", 530),
        ("compare", "population", 43),  # 30 then, when the lost score was drawn again
        ("leaderboard", "sigma items", 217),
    ],
)
def test_a_stopped_race_ends_as_it_did_in_that_release(question, setting, samples, cli_json):
    """Each was stopped with 19 scores in, and one in flight."""
    journal = f"{question} {setting}.db".replace(" ", "-")
    assert cli_json("show", journal)["samples"] == 19
    result = QUESTIONS[question](evaluation(setting, seed=1, journal=journal), seed=1)
    assert (result.samples, result.evaluations - result.repeats) == (samples, samples - 19)
    # Without bounds there is no worst case for the lost score.
    assert result.certified == cli_json("show", journal)["certified"] == (setting != "sigma")


@pytest.mark.parametrize(
    "name",
    [
        *("Above", "Best", "Cheapest", "Compare", "Rank", "Top", "ImportanceBetting", "KLLUCB"),
        *("KnownGapsElimination", "LilUCB", "MedianElimination", "Naive", "PairedBetting"),
        *("SequentialHalving", "SuccessiveElimination", "SuccessiveRejects", "TopTwo"),
        "TrackAndStop",
    ],
)
def test_every_name_that_a_journal_may_hold_is_still_known(name):
    assert kind_stored_as(name) is not None


@pytest.mark.skipif(os.name != "posix", reason="runs a shell script")
def test_a_finished_gate_answers_only_for_its_own_command(cli_json, cli_error):
    Path("items").write_text("\n".join(map(str, range(30))))
    Path("score").write_text('echo "$1"')
    job = ("compare", 0.9, 0.5, "--items", "items", "--journal", "command.db", "--command")
    assert "has changed, in the command" in cli_error(*job, "sh score {candidate} {item} more")
    shutil.copy("command.db", "copy.db")
    report = cli_json(*job, "sh score {candidate} {item}")
    assert (report["verdict"], report["evaluations"], report["repeats"]) == ("pass", 12, 12)
    shutil.copy("copy.db", "command.db")
    Path("score").write_text("echo 0.1")
    assert "no longer gives the journal's scores" in cli_error(*job, "sh score {candidate} {item}")


def test_a_model_keeps_its_names_and_values():
    model = fp.read_mdp("model.umb")
    assert (model.states, model.actions) == (("dry", "wet"), ("wait", "water"))
    assert model.start.tolist() == [0, 1]
    assert fp.solve(model, 0.5).values == pytest.approx([13 / 3, 67 / 9])
