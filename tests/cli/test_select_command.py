import os
import select
import shutil
import subprocess
import sys

import pytest

from fastpac_cli.scorer import split_command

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
    assert (again["evaluations"], again["repeats"], again["samples"]) == (12, 12, first["samples"])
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
    assert "from an epsilon and a delta" in cli_error(*job, "--algorithm", "known-gaps")


@pytest.mark.parametrize("edit", ["text", "script", "named file"])
def test_another_command_is_refused_until_told_what_to_do(cli_json, cli_error, tmp_path, edit):
    (tmp_path / "settings").write_text("a")
    job = ("select", "x", "y z", "--items", "items", "--journal", "j.db", "--command")
    command = "sh score {candidate} {item} --config=settings"
    first = cli_json(*job, command)
    assert cli_json(*job, command.replace(" ", " \\\n "))["notices"] == first["notices"] == []
    if edit == "text":
        command += " --fast"
    else:
        with open("score" if edit == "script" else "settings", "a") as file:
            file.write("\n# b")
    assert "--no-reuse to score again, or --reuse to keep" in cli_error(*job, command)
    kept = cli_json(*job, command, "--reuse")
    assert (kept["evaluations"], "scorer has changed" in kept["notices"][0]) == (0, True)
    again = cli_json(*job, command, "--no-reuse")
    assert again["evaluations"] - again["repeats"] == again["samples"]


@pytest.mark.parametrize(
    ("word", "new", "old"),
    [("{candidate}", "new.txt", "old.txt"), ("{candidate}.txt", "new", "old")],
)
def test_a_gate_sees_an_edited_prompt(cli_json, tmp_path, word, new, old):
    (tmp_path / "score").write_text('cat "$1"')
    (tmp_path / "old.txt").write_text("0.6")
    job = ("compare", new, old, "--command", f"sh score {word} {{item}}", "--items", "items")
    for text, status in (("0.9", 0), ("0.1", 4), ("0.9", 0)):
        (tmp_path / "new.txt").write_text(text)
        report = cli_json(*job, "--journal", "j.db", status=status)
    assert report["evaluations"] == report["repeats"]


@pytest.mark.parametrize("edited", ["scorer.py", "helper.py", "prompts/system.txt"])
def test_what_a_script_names_is_watched_too(cli_json, cli_error, tmp_path, edited):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/system.txt").write_text("")
    (tmp_path / "helper.py").write_text("FOLDER = 'prompts/'")
    (tmp_path / "scorer.py").write_text("import sys, helper; print(sys.argv[1])")
    (tmp_path / "wrapper").write_text(f'{sys.executable} -S -m scorer "$1"')
    (tmp_path / "items").write_text("a")
    job = ("select", 0, 1, "--items", "items", "--journal", "j.db", "--no-noisy")
    job += ("--command", "sh wrapper {candidate} {item}")
    cli_json(*job)
    with open("helper.py", "a") as file:
        file.write("  # a comment")
    cli_json(*job)
    with open(edited, "a") as file:
        file.write("\nx = 1")
    assert f"has changed, in {edited}" in cli_error(*job)


def test_a_command_that_never_varies_needs_to_say_so(cli):
    job = ("compare", 0.9, 0.5, "--command", "echo {candidate}")
    status, out, _ = cli(*job)
    assert (status, "say --noisy; " in out, "--no-noisy" in out) == (3, True, True)
    assert cli(*job, "--no-noisy", "--rate", 1000)[0] == 0


@pytest.mark.parametrize("broken", ["false {candidate} {item}", "sh half {candidate} {item}"])
def test_a_mended_command_finds_the_right_winner(cli, cli_json, tmp_path, broken):
    (tmp_path / "half").write_text('[ "$1" = x ] && echo 0.5')
    job = ("select", "x", "y z", "--items", "items", "--journal", "j.db", "--retries", 0)
    job += ("--failure-score", 0, "--workers", 8, "--command")
    for _ in range(2):
        status, out, _ = cli(*job, broken)
        if broken.startswith("false"):
            assert (status, "not certified: every evaluation failed" in out) == (3, True)
        else:
            assert (status, "'y z' fails on every call" in out) == (3, True)
    assert cli_json(*job, "sh score {candidate} {item}", "--reuse")["best"] == "y z"


@pytest.mark.parametrize("way", ["", "timeout 60", "setsid", "timeout 60 env -i"])
def test_what_a_command_leaves_running_is_ended(cli_json, tmp_path, way):
    if way and not shutil.which(way.split()[0]):
        pytest.skip(f"needs {way}")
    os.mkfifo("alive")
    reader = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    (tmp_path / "parent").write_text(f"exec 3> alive; {way} sleep 60 & sleep 0.02; echo $1")
    job = ("select", 0, 1, "--no-noisy", "--command", "sh parent {candidate}")
    assert cli_json(*job)["best"] == "1"
    assert select.select([reader], [], [], 20)[0], "a child still holds the pipe"
    assert os.read(reader, 1) == b""
    os.close(reader)


def test_errors_name_flags_and_leave_the_users_text_alone(cli, tmp_path):
    (tmp_path / "rude").write_text("echo 'max_samples is bad' >&2; exit 1")
    _, _, err = cli("select", "failure_score", "--command", "sh rude {candidate}", "--retries", 0)
    assert "('failure_score')" in err
    assert "'max_samples is bad'" in err
    assert err.endswith("give failures a --failure-score\n")


def test_backslashes_are_part_of_a_path_on_windows():
    command = r"""C:\tools\score.exe "D:\my data\" {candidate}"""
    words = [r"C:\tools\score.exe", "D:\\my data\\", "{candidate}"]
    assert split_command(command, windows=True) == words


@pytest.mark.parametrize(
    "text",
    [
        "a \\\n  --model b",
        "a\\\nb 'c\\\nd' \"e\\\nf\"",
        r"""a\ b '' "" c#d 'it'\''s' # a comment""",
        r""""\$x \` \" \\ \n" \$ \\ '\' "'" '|' \;""",
        " \ta\t\tb\u00a0c ",
    ],
)
def test_a_command_is_split_as_by_a_shell(text):
    printed = subprocess.run(["sh", "-c", f"printf '%s\\0' {text}"], capture_output=True, text=True)
    assert split_command(text, windows=False) == printed.stdout.split("\0")[:-1]


@pytest.mark.parametrize("end", ["| tail -1", "2>/dev/null", "&& b", "'open", '"open\\"'])
def test_what_only_a_shell_could_run_is_refused(cli_error, end):
    assert "cannot be split" in cli_error("select", "a", "--command", f"echo {{candidate}} {end}")


def test_a_batch_is_one_command(cli_json, cli, tmp_path):
    script = 'echo $(($# - 1)) >> sizes; echo log; good=$1; shift; for _; do echo "$good"; done'
    (tmp_path / "batch").write_text(script)
    job = ("select", "0", "1", "0.5", "--items", "items", "--batch-size", 8, "--no-noisy")
    for word in ("{item}", "{items}", "--id={item}"):
        report = cli_json(*job, "--command", f"sh batch {{candidate}} {word}")
        assert (report["arm"], report["certified"]) == (1, True)
    assert set((tmp_path / "sizes").read_text().split()) <= {"8", "6"}
    status, _, err = cli(*job, "--command", "sh score {candidate} {item}")
    assert status == 2
    assert "has 8 items and needs a score for each, in order, but got 1 score" in err


def test_budget_estimates_from_a_guess_or_a_pilot(cli, cli_json, cli_error, tmp_path):
    guess = ("budget", "--candidates", 6, "--items", 40, "--mean-range", 0.3, 0.8)
    status, out, _ = cli(*guess)
    assert status == 0
    assert "These are estimates" in out
    rows = cli_json(*guess)["estimates"]
    assert [row["epsilon"] for row in rows] == [0.05, 0.02, 0.01]
    assert all(0 < row["typical"] <= row["high"] <= 240 for row in rows)
    (tmp_path / "pilot.csv").write_text("a,b,c\n" + "1,0,0\n1,1,0\n1,0,1\n" * 4)
    (row,) = cli_json("budget", "--scores", "pilot.csv", "--items", 500, "--epsilon", 0.1)[
        "estimates"
    ]
    assert row["high"] < 300 < row["whole_table"] == 1500
    assert "--mean-range" in cli_error("budget", "--candidates", 6, "--items", 40)
