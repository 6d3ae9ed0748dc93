import os

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="runs a shell script")


@pytest.fixture(autouse=True)
def scorer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = (
        'echo log; case "$1" in slow) sleep 60;; bad) exit 4;; *" "*) echo 1;; *) echo 0;; esac'
    )
    (tmp_path / "score").write_text(script)
    (tmp_path / "items").write_text("\n".join(f"item {index}" for index in range(30)))


def test_names_are_single_arguments_and_a_journal_resumes(cli_json, tmp_path):
    job = (
        "select",
        "plain",
        "a; touch {item} $(touch x)",
        "--command",
        "sh score {candidate} {item}",
    )
    job += ("--items", "items", "--journal", "j.db", "--workers", 2)
    first, again = cli_json(*job), cli_json(*job)
    assert (first["arm"], first["certified"], first["scope"]) == (1, True, "items")
    assert (again["evaluations"], again["samples"]) == (0, first["samples"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["items", "j.db", "score"]


@pytest.mark.parametrize(("candidate", "cause"), [("bad", "exit status 4"), ("slow", "no answer")])
def test_a_failing_command_is_named(cli, candidate, cause):
    status, _, err = cli(
        "select",
        "x",
        candidate,
        "--command",
        "sh score {candidate}",
        "--timeout",
        0.5,
        "--retries",
        0,
    )
    assert (status, cause in err, candidate in err) == (1, True, True)


def test_a_spent_budget_exits_with_3(cli):
    status, out, _ = cli(
        "select", "x", "y", "--command", "sh score {candidate}", "--max-samples", 6
    )
    assert (status, "not certified" in out, "rival" in out) == (3, True, True)


def test_a_finished_table_is_replayed_by_item(cli_json, tmp_path):
    rows = [f"a,{i},{i % 2}" for i in range(200)] + [
        f"b,{i},{i % 2 * 0.8}" for i in reversed(range(200))
    ]
    (tmp_path / "long.csv").write_text("candidate,item,score\n" + "\n".join(rows))
    report = cli_json("select", "--scores", "long.csv", "--seed", 0)
    assert (report["best"], report["scope"], report["full_table"]) == ("a", "items", 400)
    assert report["samples"] < 120


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--command"),
        (["a", "a", "--command", "sh {candidate}"], "twice"),
        (["a", "--command", "sh score"], "{candidate}"),
        (["a", "--command", "no-such-program {candidate}"], "not a program"),
    ],
)
def test_bad_input_is_one_line(cli_error, arguments, cause):
    assert cause in cli_error("select", *arguments)


def test_termination_ends_the_commands_too(cli, tmp_path):
    (tmp_path / "fatal").write_text("echo $$ > pid; sleep 1; kill -TERM $PPID; exec sleep 60")
    assert cli("select", "a", "b", "--command", "sh fatal {candidate}")[0] == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_an_algorithm_that_takes_no_epsilon_is_refused(cli_error):
    job = ["select", "a", "b", "--command", "echo {candidate}"]
    assert "from epsilon= and delta=" in cli_error(*job, "--algorithm", "known-gaps")
