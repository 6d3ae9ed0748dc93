import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import fastpac as fp
from tests.evaluation.test_questions import CLEAR, Problem, ask, each_question, each_scope

needs_a_shell = pytest.mark.skipif(os.name != "posix", reason="runs a shell script")
TABLE = ("--scores", "t.csv")
LIVE = ("--command", "sh score {candidate} {item}", "--items", "items")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(Problem(CLEAR, "items", n_items=400).table.T, columns=[*"abcde"])
    frame.to_csv("t.csv", index=False)
    Path("score").write_text('echo "$1"')
    Path("items").write_text("\n".join(map(str, range(24))))
    Path("groups").write_text("\n".join(f"g{k // 3}" for k in range(24)))


def test_select_asks_the_other_questions(cli_json, cli_error):
    job = ("select", *TABLE, "--epsilon", 0.1, "--seed", 0)
    assert cli_json(*job, "--top", 2)["chosen"] == ["d", "c"]
    assert cli_json(*job, "--above", 0.5, "--plot", "p.png")["chosen"] == ["d", "c", "e"]
    for costs in ("1,2,3,4,5", "e=5,d=4,c=3,b=2,a=1"):
        report = cli_json(*job, "--cheapest", "--costs", costs)
        assert (report["best"], report["spent"] > report["samples"]) == ("c", True)
    assert "--costs" in cli_error(*job, "--cheapest")
    assert "nothing for 'b'" in cli_error(*job, "--cheapest", "--costs", "a=1")
    assert "at most one" in cli_error(*job, "--cheapest", "--top", 0)


def test_compare_gates_by_its_exit_status(cli, cli_json, cli_error):
    assert cli_json("compare", "d", "e", *TABLE)["verdict"] == "pass"
    assert cli_json("compare", "e", "d", *TABLE, "--margin", 0.1, status=4)["verdict"] == "fail"
    status, out, _ = cli("compare", "c", "d", *TABLE, "--population")
    assert status == 3
    assert "more items would settle it" in out
    assert "not one of the candidates" in cli_error("compare", "z", "d", *TABLE)
    assert "no file z" in cli_error("compare", "z", "d")


def test_compare_takes_two_files(cli_json):
    frame = pd.read_csv("t.csv").rename_axis("doc_id")
    for name in "de":
        os.mkdir(name)
        frame[name].rename("acc").reset_index().to_json(
            f"{name}/log.jsonl", orient="records", lines=True
        )
    report = cli_json("compare", "d/log.jsonl", "e/log.jsonl", "--population")
    assert report["low"] < 0.25 < report["high"]


def test_rank(cli, cli_json):
    status, out, _ = cli("rank", *TABLE, "--population", "--out", "o.csv", "--plot", "p.svg")
    assert (status, "best rank" in out) == (0, True)
    assert pd.read_csv("o.csv")["worst_rank"].tolist() == [2, 2, 3, 4, 5]
    assert cli_json("rank", *TABLE)["epsilon"] == 0
    assert not cli_json("rank", *TABLE, "--population", "--epsilon", 0.01, status=3)["certified"]


@needs_a_shell
def test_live_questions_share_a_journal(cli_json, cli_error):
    job = (*LIVE, "--journal", "j.db", "--groups", "groups", "--no-noisy", "--reuse")
    paid = cli_json("rank", "0.2", "0.9", "0.5", *job, "--epsilon", 0)["evaluations"]
    top = cli_json("select", "0.2", "0.9", "0.5", *job, "--top", 2)
    gate = cli_json("compare", "0.5", "0.9", *job, status=4)
    assert (paid, top["evaluations"], gate["evaluations"], top["chosen"]) == (
        72,
        0,
        0,
        ["0.9", "0.5"],
    )
    assert cli_json("show", "j.db")["verdict"] == "fail"
    assert cli_json("show", "j.db", "--question", 2)["chosen"] == top["chosen"]
    Path("groups").write_text("\n".join(f"{k},g{k // 3}" for k in range(24)))
    assert "24 different labels" in cli_error("rank", "0.2", *job)
    assert "from 1 to 3" in cli_error("show", "j.db", "--question", 4)


@each_question
@each_scope
def test_show_gives_the_standing_and_changes_nothing(question, scope, cli_json, tmp_path):
    os.mkdir("own")
    job, seen = Problem(CLEAR, scope), []

    def look(race):
        if job.paid.total() == 10 and not seen:
            seen.append(cli_json("show", "own/j"))

    options = {"items": None if scope == "calls" else job.table.shape[1], "costs": range(5)}
    evaluation = fp.Evaluation(
        5, job.score, population=scope == "population", journal="own/j", progress=look, **options
    )
    result = ask(question, evaluation, seed=0)
    assert (seen[0]["stop_reason"], seen[0]["samples"]) == (
        "unfinished",
        7 if scope == "items" else 10,
    )
    before = {path: path.read_bytes() for path in Path("own").iterdir()}
    report = cli_json("show", "own/j", "--export", "s.csv")
    assert {path: path.read_bytes() for path in Path("own").iterdir()} == before
    assert (report["certified"], report["samples"]) == (True, result.samples)
    assert report["lows"] == pytest.approx(result.lows)
    assert len(pd.read_csv("s.csv")) == result.evaluations - result.repeats


def test_show_reads_released_journals_and_keeps_names_as_text(cli, cli_error):
    for name in ("finished.db", "betting.db", "lucb.db"):
        shutil.copy(Path(__file__).parents[1] / "released" / "v1" / name, name)
        before = Path(name).read_bytes()
        status, out, _ = cli("show", name)
        assert (status, Path(name).read_bytes()) == (0, before)
        assert ("plain means" if name == "finished.db" else "rival") in out
    fp.select_best(["=a", "\x1b[2J"], lambda *cell: 1, items=["@x", ["y", 1]], journal="j")
    assert "\x1b" not in cli("show", "j", "--export", "s.csv")[1]
    assert {*pd.read_csv("s.csv")["item"]} == {"'@x", '["y", 1]'}
    assert "No such file" in cli_error("show", "none.db")
    assert "not a database" in cli_error("show", "t.csv")
    assert "overwrite the input" in cli_error("show", "j", "--export", "j")


@pytest.mark.filterwarnings("ignore::fastpac.InputWarning")
def test_an_export_reads_back_under_the_same_names(cli):
    names = ["+rag", "-rag", "=1", "'tis", "'+rag", " padded", "plain"]
    fp.select_best(names, lambda *cell: 1, items=["@a", "b"], journal="names.db")
    cli("show", "names.db", "--export", "names.csv")
    assert set(fp.read_scores("names.csv").reading.candidates) == set(names)
    Path("own.csv").write_text("candidate,item,score\n'tis,1,0\n'+a,1,1\n")
    assert fp.read_scores("own.csv").reading.candidates == ("'tis", "'+a")


def test_known_scores_go_with_a_command(cli, cli_json, tmp_path):
    (old := tmp_path / "old.csv").write_text(
        "task,a,b\n" + "".join(f"{k},0.2,0.7\n" for k in range(9))
    )
    given = "--command", "sh -c 'echo $0' {candidate} {item}", "--scores", old, "--no-noisy"
    result = cli_json("compare", "0.9", "b", *given)
    assert (result["verdict"], result["known"], result["samples_per_arm"][1]) == ("pass", 9, 0)
    status, out, _ = cli("select", "0.5", *given)
    assert (status, "'b', mean 0.7" in out, "of the unknown 9" in out) == (0, True, True)


@pytest.mark.parametrize(
    ("name", "start"), [("a.md", "# Which"), ("a.HTML", "<!doctype"), ("a.txt", "candidate,")]
)
def test_the_name_of_the_output_says_its_format(cli, tmp_path, name, start):
    (table := tmp_path / "t.csv").write_text("task,a,b\n1,0,1\n")
    assert cli("select", "--scores", table, "--out", tmp_path / name)[0] == 0
    assert (tmp_path / name).read_text().startswith(start)
    assert cli("select", "--scores", table, "--out", tmp_path / "a.pdf")[0] == 2


@pytest.mark.parametrize(
    ("flags", "ask"),
    [
        ("--top 2 --epsilon 0.1", lambda job: job.top(2, 0.1)),
        ("--above 0.5 --epsilon 0.1", lambda job: job.above(0.5, 0.1)),
        ("--cheapest --costs a=1,b=2,c=3 --epsilon 0.1", lambda job: job.cheapest(0.1)),
        ("--compare c a --margin 0.1", lambda job: job.compare(2, 0, 0.1)),
        ("--rank --epsilon 0.1", lambda job: job.leaderboard(0.1)),
    ],
)
def test_budget_forecasts_every_question(cli_json, cli_error, tmp_path, flags, ask):
    means = [0.1, 0.7, 0.9]
    (pilot := tmp_path / "t.csv").write_text("task,a,b,c\n1,0.1,0.7,0.9\n")
    given = "budget", "--scores", pilot, "--items", 60, *flags.split()
    job = fp.Evaluation(3, lambda arm, item: means[arm], items=60, noisy=False, costs=[1, 2, 3])
    (estimate,) = cli_json(*given)["estimates"]
    assert estimate["typical"] == pytest.approx(ask(job).evaluations, rel=0.1)
    assert "one question" in cli_error(*given, *(["--top", 1] if "rank" in flags else ["--rank"]))
