"""A journal answers only for what it scored."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastpac as fp
from fastpac.evaluation.journal import sources

JOB = {"items": 60, "journal": "j.db", "noisy": False, "seed": 0}
SCRIPT = '''
import argparse, collections, functools, itertools, os, re, tempfile, time, uuid

PROMPT, LIMIT, API_KEY = "be brief", 100, "k1"
temperature, calls, log, ticks = 0.7, 0, [], itertools.count()
settings = {"model": "small", "tokens": 5}
args = argparse.Namespace(style="dry", turns=33, unused=1.0)
max_tokens, pattern, headers = 512, re.compile("yes"), {"Authorization": "Bearer k1"}
run_id, started, scratch = uuid.uuid4().hex, time.time(), tempfile.mkdtemp(dir=os.getcwd())
rows = {str(n): [n, "row"] for n in range(300)}

class Config:
    model_fields = {}
    def __init__(self):
        self.level, self.api_key = 41, "k1"

class Pipeline:
    def __init__(self):
        self.system = "kind"
    @functools.cached_property
    def ending(self):
        return "bye"

class Client:
    def __init__(self):
        self.session, self.requests = uuid.uuid4().hex, collections.Counter()
        self.model = "tiny"
    def ask(self, *parts):
        self.requests[self.session] += 1
        return self.model and len(parts) > 0

@functools.cache
def helper(text, repeat=2):
    return text.strip() * repeat

client, config = Client(), Config()

def score(arm, item, weight=1):
    """The docstring."""
    global calls
    calls += 1
    log.append(next(ticks))
    with open("calls.log", "a") as file, open("rules.txt") as rules:
        file.write(rules.read())
    client.ask(helper(PROMPT), LIMIT, API_KEY, temperature, settings, args.style, args.turns)
    client.ask(max_tokens, pattern, headers, run_id, started, scratch, rows, config)
    client.ask(Pipeline().ending, os.environ["MODEL"], os.path.exists(f"prompts/{arm}.txt"))
    if item < 0:
        import lazy
    return arm > 0.5

class Scorer:
    def __init__(self, text):
        self.text, self.count, self.client = text, 0, Client()
    def __call__(self, arm, item):
        self.count += 1
        return self.judge(arm, item)
    def judge(self, arm, item):
        return self.client.ask(self.text) and score(arm, item)

scorers = [score, Scorer("own"), Scorer("own").judge, functools.partial(score, weight=3)]
'''


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.txt").write_text("none")
    Path("calls.log").touch()
    monkeypatch.setenv("MODEL", "first")
    write("prompts/0.txt", "zero")
    write("lazy.py", "VALUE = 77")


def scorers(text):
    Path("script.py").write_text(text)
    exec(compile(text, os.path.abspath("script.py"), "exec"), names := {"__name__": "script"})
    return names["scorers"]


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("arm > 0.5", "arm >= 0.5", "code|score"),
        ("be brief", "be long", "PROMPT"),
        ("100", "200", "LIMIT"),
        ("0.7", "0.0", "temperature"),
        ('"tokens": 5', '"tokens": 6', "settings"),
        ("dry", "wet", "args.style"),
        ("text.strip()", "text.lower()", "helper"),
        ("repeat=2", "repeat=3", "repeat"),
        ("len(parts) > 0", "len(parts) > -1", "client.ask"),
        ("none", "some", "rules.txt"),
        ("zero", "nil", "0.txt"),
        ("77", "78", "lazy.py"),
        ("first", "second", "MODEL"),
        ("33", "34", "args.turns"),
        ("512", "16", "max_tokens"),
        ("yes", "no", "pattern"),
        ('"row"', '"line"', "rows"),
        ("41", "42", "config"),
        ("kind", "rude", "Pipeline"),
        ("bye", "ciao", "ending"),
        ("tiny", "huge", "client.model"),
    ],
)
def test_an_edited_scorer_is_refused(kind, old, new, named, monkeypatch):
    fp.select_best(2, scorers(SCRIPT)[kind], **JOB)
    monkeypatch.setenv("MODEL", "first".replace(old, new))
    for path in map(Path, ("rules.txt", "prompts/0.txt", "lazy.py")):
        path.write_text(path.read_text().replace(old, new))
    edited = scorers(SCRIPT.replace(old, new))[kind]
    for _ in range(2):
        with pytest.raises(fp.InputError, match=f"has changed, in .*({named}).*reuse=False"):
            fp.select_best(2, edited, **JOB)


@pytest.mark.parametrize(
    ("kind", "old", "new"), [(1, "own", "its"), (2, "own", "its"), (3, "=3", "=4")]
)
def test_so_are_its_own_attributes_and_arguments(kind, old, new):
    fp.select_best(2, scorers(SCRIPT)[kind], **JOB)
    with pytest.raises(fp.InputError, match="has changed"):
        fp.select_best(2, scorers(SCRIPT.replace(old, new))[kind], **JOB)


@pytest.mark.parametrize("kind", range(4))
def test_bookkeeping_comments_and_keys_are_no_change(kind):
    same = scorers(SCRIPT)[kind]
    first = fp.select_best(2, same, **JOB)
    assert fp.select_best(2, same, **JOB).samples == first.samples
    text = SCRIPT.replace("The docstring", "Another").replace("k1", "k2").replace("=1.0", "=2.0")
    again = fp.select_best(
        2, scorers(text.replace("    global", "    # why\n\n    global"))[kind], **JOB
    )
    assert (again.certified, again.evaluations, again.repeats) == (True, 12, 12)


def test_another_python_compares_the_source_alone(monkeypatch):
    fp.select_best(2, scorers(SCRIPT)[0], **JOB)
    monkeypatch.setattr(sys, "version", "3.99.0 (main)")
    monkeypatch.setattr(sources, "bytecode", lambda *code: ["other"])
    assert fp.select_best(2, scorers(SCRIPT)[0], **JOB).certified
    monkeypatch.setattr(sys, "version", "3.100.0 (main)")
    with pytest.raises(fp.InputError, match="has changed"):
        fp.select_best(2, scorers(SCRIPT.replace("arm > 0.5", "arm >= 0.5"))[0], **JOB)


@pytest.mark.parametrize("path", ["rules.txt", "j.db.prompt"])
def test_no_name_hides_a_prompt_file(path):
    def score(arm, item):
        return arm * len(Path(path).read_text())

    write(path, "a")
    fp.select_best(2, score, **JOB)
    write(path, "b")
    with pytest.raises(fp.InputError, match="has changed, in path"):
        fp.select_best(2, score, **JOB)


def test_code_without_a_file_is_compared_too():
    fp.select_best(2, eval("lambda arm, item: arm > 0"), **JOB)
    with pytest.raises(fp.InputError, match="has changed"):
        fp.select_best(2, eval("lambda arm, item: arm >= 0"), **JOB)


class Remote:
    """No digest sees its winner. It stops as by Ctrl-C once it has no calls `left`."""

    def __init__(self, winner):
        self.winner, self.left, self.cells = winner, None, []

    def __call__(self, arm, item):
        if len(self.cells) == self.left:
            raise KeyboardInterrupt
        self.cells.append((arm, item))
        return item % 5 < (4 if arm == self.winner else 1)


def test_a_remote_change_stops_every_run_until_told_what_to_do():
    assert fp.select_best(2, Remote(0), **JOB).best == 0
    for remote in (Remote(1), Remote(0)):
        with pytest.raises(fp.InputError, match=r"no longer gives the journal's scores.*reuse="):
            fp.select_best(2, remote, **JOB)
        assert len(remote.cells) <= 12
    shutil.copy("j.db", "kept.db")
    kept = fp.select_best(2, Remote(1), **JOB | {"journal": "kept.db", "reuse": True})
    assert (kept.best, kept.evaluations) == (0, 0)
    assert fp.select_best(2, Remote(1), reuse=False, **JOB).best == 1
    assert fp.select_best(2, Remote(1), **JOB).best == 1
    with contextlib.closing(sqlite3.connect("j.db")) as journal:
        assert journal.execute("SELECT count(*) FROM set_aside").fetchone() == (kept.samples,)


@pytest.mark.parametrize("reuse", [None, False])
def test_a_resume_after_a_kill_repeats_nothing(reuse):
    fp.select_best(2, Remote(0), **JOB | {"journal": "j.db" if reuse is False else None})
    remote = Remote(1)
    for remote.left in (7, 12, None):
        result = fp.select_best(2, remote, reuse=reuse, **JOB)
    assert (result.best, result.samples, result.repeats) == (1, len({*remote.cells}), 0)
    assert len(remote.cells) == result.samples
    again = fp.select_best(2, remote, reuse=reuse, **JOB)
    assert again.evaluations == (12 if reuse is None else again.samples)


def test_each_candidate_is_checked_once_for_all_questions():
    fp.Evaluation(4, Remote(0), items=20, journal="j.db", noisy=False).leaderboard(0)
    job = fp.Evaluation(4, Remote(0), items=20, journal="j.db", noisy=False)
    asked = [job.compare(0, 1), job.compare(1, 0), job.compare(2, 3), job.top(1)]
    assert [result.evaluations for result in asked] == [12, 0, 12, 0]


@pytest.mark.parametrize("batch_size", [None, 8])
def test_a_recheck_tells_noise_that_was_missed_from_a_change(batch_size):
    rng, mode = np.random.default_rng(0), 0

    def score(arm, items):
        return [np.full(np.shape(items), each) for each in (arm, 1 - arm, rng.random())][mode][()]

    job = JOB | {"noisy": None, "batch_size": batch_size}
    assert fp.select_best(2, score, **job).noisy is False
    shutil.copy("j.db", "other.db")
    mode = 1
    with pytest.raises(fp.InputError, match=r"scored (0, then 1|1, then 0)\).*reuse="):
        fp.select_best(2, score, **job)
    mode = 2
    assert fp.select_best(2, score, **job | {"journal": "other.db"}).noisy


def test_each_finished_race_with_scores_of_its_own_is_checked():
    rng, winner = np.random.default_rng(0), 0

    def answers():
        score = lambda arm: 0.8 * (arm == winner) + 0.2 * rng.random()  # noqa: E731
        job = fp.Evaluation(2, score, journal="j.db")
        return job.top(1, seed=0).chosen, job.above(0.5, seed=0).chosen

    assert answers() == ([0], [0])
    winner = 1
    assert answers() == ([1], [1])


def test_a_sampled_scorer_that_was_ruined_races_again():
    rng, percent = np.random.default_rng(0), 90

    def gate():
        score = lambda arm, item: 100 * rng.random() < (70 if arm else percent)  # noqa: E731
        return fp.Evaluation(2, score, items=500, journal="j.db").compare(0, 1, seed=0)

    first, same = gate(), gate()
    assert (bool(first), bool(same), same.evaluations) == (True, True, same.repeats)
    assert "shows only a large change" in str(same)
    percent = 20
    assert gate().verdict == "fail"


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def in_a_pipeline(alpha):
    return make_pipeline(StandardScaler(), Ridge(alpha))


def closed_over(text):
    return lambda: text


@pytest.mark.parametrize("journal", ["j.db", None])
@pytest.mark.parametrize(
    "wrap", [str, Path, lambda name: {"files": [name]}, lambda name: name.partition("/")[0]]
)
def test_a_file_that_a_candidate_names_is_part_of_it(journal, wrap):
    paid = set()

    def score(value, item):
        paid.add(name := "new" if "new" in str(value) else "old")
        return float(Path(name, "prompt").read_text())

    write("old/prompt", "0.6")
    names = {name: wrap(f"{name}/prompt") for name in ("new", "old")}
    job = fp.Evaluation(names, score, items=9, journal=journal, noisy=False)
    for text, passes, new in [("0.9", 1, {"new", "old"}), ("0.1", 0, {"new"}), ("0.9", 1, set())]:
        write("new/prompt", text)
        paid.clear()
        assert bool(job.compare("new", "old")) == passes
        assert paid - {"old"} == new - {"old"}


def test_so_is_a_file_that_an_item_names():
    def score(arm, path):
        return abs(arm - float(Path(path).read_text()))

    for text, best in (("0", 1), ("1", 0)):
        write("label", text)
        job = JOB | {"items": ["label"], "reuse": True}
        assert fp.select_best(2, score, **job).best == best


class Bot:
    def __init__(self, number):
        self.prompt, self.session = f"say {number}", os.urandom(4).hex()


class Model:
    model_fields = ()

    def __init__(self, number):
        self.number = number


@pytest.mark.parametrize(
    "make", [Ridge, in_a_pipeline, Bot, Model, lambda x: closed_over({"model": str(x)})]
)
def test_so_are_parameters_and_what_a_function_says(make):
    job = JOB | {"evaluate": lambda model, item: 0.5, "items": 3, "reuse": True}
    paid = [fp.select_best({"a": make(x), "b": make(9)}, **job).evaluations for x in (1, 1, 2)]
    assert paid == [6, 0, 3]


def test_a_prompt_that_has_only_moved_is_the_same():
    for folder, paid in (("one", 6), ("two", 0)):
        for name in "ab":
            write(f"{folder}/{name}", name)
        prompts = {name: Path(folder, name).resolve() for name in "ab"}
        job = JOB | {"items": 3, "reuse": True}
        assert fp.select_best(prompts, lambda *cell: 0.5, **job).evaluations == paid


def test_without_a_journal_an_edit_between_questions_scores_again():
    text = "a"
    job = fp.Evaluation(["a", "b"], lambda name, item: name == text, items=20)
    assert job.compare("a", "b")
    text = "b"
    assert job.compare("a", "b").verdict == "fail"


def test_a_copy_of_a_live_journal_is_whole_or_refused(cli):
    with fp.PairedBetting().start(2, **JOB) as race:
        for pull in race.ask(9):
            race.tell(pull, 1)
        for name, endings in (("alone", [""]), ("both", ["", "-wal"])):
            for ending in endings:
                shutil.copy(f"j.db{ending}", f"{name}{ending}")
        with contextlib.closing(sqlite3.connect("j.db")) as original:
            original.execute("VACUUM INTO 'backup'")
    job = JOB | {"candidates": 2, "evaluate": lambda *cell: 1, "max_samples": 10}
    for name in ("j.db", "both", "backup"):
        assert fp.select_best(**job | {"journal": name}).evaluations == 1
    for _ in range(2):
        with pytest.raises(fp.InputError, match="lacks the latest scores"):
            fp.select_best(**job | {"journal": "alone"})
    assert "not whole" in cli("show", "alone")[1]
    assert fp.select_best(**job | {"journal": "alone", "reuse": True}).samples == 10
    assert fp.select_best(**job | {"journal": "alone"}).samples == 10


KILLED = """
import os, fastpac as fp
def score(arm, item):
    with open("calls.log", "a") as file:
        file.write("x")
    if os.path.getsize("calls.log") == 9:
        os._exit(9)
    return arm
print(fp.select_best(2, score, items=60, journal="j.db", noisy=False, seed=0).samples)
"""


def test_a_killed_run_resumes_after_its_journal_was_read():
    run = [sys.executable, "-c", KILLED]
    assert subprocess.run(run).returncode == 9
    with contextlib.closing(sqlite3.connect("j.db")) as journal:
        assert journal.execute("SELECT count(*) FROM scores").fetchone() == (8,)
    assert int(subprocess.check_output(run)) + 1 == os.path.getsize("calls.log")


def test_a_larger_budget_checks_the_scores_so_far():
    assert fp.select_best(2, Remote(0), max_samples=14, **JOB).stop_reason == "budget"
    with pytest.raises(fp.InputError, match="no longer gives"):
        fp.select_best(2, Remote(1), **JOB)


def test_a_scorer_that_now_fails_has_changed():
    one_in = 1
    job = JOB | {"failure_score": 0, "retries": 0}

    def score(arm, item):
        return arm if item % one_in == 0 else None

    assert fp.select_best(2, score, **job)
    one_in = 5
    with pytest.raises(fp.InputError, match="scored 1, then 0"):
        fp.select_best(2, score, **job)


def test_an_unchanged_sampled_scorer_is_rarely_taken_for_another():
    rng, refused = np.random.default_rng(0), 0
    for seed in range(30):
        job = {"items": 900, "population": True, "journal": f"{seed}.db", "seed": seed}
        for _ in range(2):
            try:
                fp.select_best(3, lambda arm, item: rng.random() < 0.2 + 0.3 * arm, **job)
            except fp.InputError:
                refused += 1
    assert refused <= 2
