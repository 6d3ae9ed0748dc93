"""The files in v1/ were made by commit db62f77, and must never be made again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import fastpac as fp


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v1"), tmp_path / "v1"))


def test_a_finished_journal_resumes_whole_and_then_notices_edits():
    job = {"items": 200, "journal": "finished.db", "failure_score": 0}

    def score(text, item):
        return text != "weak"

    # Its one stand-in no longer counts as evidence, so the proof needs a pair more.
    for paid in (2, 0):
        result = fp.select_best({"a": "weak", "b": "strong"}, score, reuse=True, **job)
        assert (result.best, result.certified, result.samples) == ("b", True, 38)
        assert result.evaluations - result.repeats == paid
    assert fp.select_best({"a": "best", "b": "strong"}, score, reuse=True, **job).best == "a"


@pytest.mark.parametrize(("kind", "file"), [(fp.PairedBetting, "betting"), (fp.KLLUCB, "lucb")])
def test_a_journal_with_pulls_in_flight_goes_on(kind, file):
    with kind(epsilon=0.1).start(["a", "b"], journal=f"{file}.db", noisy=True) as race:
        assert race.result.samples == 9
        while pulls := race.ask():
            race.tell(pulls[0], pulls[0].arm)
        assert (race.result.best, race.result.certified) == ("b", kind is fp.PairedBetting)
        assert "3 evaluations" in race.result.notices[-1]


def test_a_model_keeps_its_labels():
    model = fp.read_mdp("model.csv")
    assert (model.states, model.actions) == (("1,0", "0,0", "2.0"), ("1.0", "0.0"))
    assert model.start.tolist() == [0, 1, 0]


def test_a_sweep_keeps_its_cells(cli_json):
    before = pd.read_csv("sweep/results.csv")
    report = cli_json("sweep", "study.toml", "--out", "sweep")
    assert report["reused"] == len(before) == 10
    assert [cell["samples"] for cell in report["cells"]] == pytest.approx(
        before["samples"].tolist()
    )
