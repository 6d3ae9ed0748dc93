import contextlib
import dataclasses
import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

import fastpac as fp


@dataclasses.dataclass
class Config:
    prompt: str
    client: object = dataclasses.field(default_factory=object)


@pytest.mark.parametrize(
    "wrap",
    [str, str.encode, Config, lambda text: {"m": [text], "f": len}, lambda text: np.array([text])],
)
def test_only_what_was_edited_is_scored_again(wrap, tmp_path):
    def run(**texts):
        paid = set()

        def score(value, item):
            paid.add(text := next(text for text in texts.values() if text in repr(value)))
            return {"poor": 0, "fair": 0.5, "good": 1}[text]

        candidates = {name: wrap(text) for name, text in texts.items()}
        race = fp.select_best(
            candidates, score, items=1, journal=tmp_path / "j", reuse=True, noisy=False
        )
        return race.best, paid

    assert run(v1="fair", v2="poor") == ("v1", {"fair", "poor"})
    assert run(v1="fair", v2="good") == ("v2", {"good"})
    assert run(v1="fair", v2="poor") == ("v1", set())


def test_an_edited_item_is_scored_again(tmp_path):
    for items, best in (({"p": 0, "q": 0.4}, 0), ({"p": 0, "q": 2}, 1)):
        result = fp.select_best(
            2, lambda arm, x: x / 2 if arm else 0.3 - x / 8, items=items, journal=tmp_path / "j"
        )
        assert result.best == best
    assert result.evaluations - result.repeats <= 2


def test_without_items_an_edit_starts_afresh_and_a_sample_refuses_it(tmp_path):
    rng = np.random.default_rng(0)
    for means in ({"a": 0.9, "b": 0.1}, {"a": 0.9, "b": 0.2}, {"a": 0.1, "b": 0.9}):
        result = fp.select_best(means, lambda mean: mean * rng.random(), journal=tmp_path / "j")
        assert (result.best, result.evaluations) == (max(means, key=means.get), result.samples)
    job = {"evaluate": min, "items": 5, "population": True, "journal": tmp_path / "sample"}
    fp.select_best({"a": 0, "b": 1}, **job)
    with pytest.raises(ValueError, match='value of "b" has changed'):
        fp.select_best({"a": 0, "b": 0.5}, **job)


def test_wider_bounds_reuse_the_scores_of_a_test_set(tmp_path):
    job = {"candidates": [1, 1.5], "evaluate": lambda x, item: x if item == 3 else 0.5, "items": 9}
    job |= {"noisy": False, "reuse": True}
    with pytest.raises(ValueError, match="outside bounds") as caught:
        fp.select_best(**job, seed=0, journal=tmp_path / "j")
    result = fp.select_best(**job, bounds=(0, 2), journal=tmp_path / "j")
    assert (result.best, result.evaluations) == (1.5, 18 - caught.value.result.evaluations)


JOB = {"candidates": [2, 3], "evaluate": lambda d, n: n % d == 0, "items": 60, "seed": 0}


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-100],
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + b"\xff" * 4096 + data[12288:],
        "DELETE FROM scores WHERE candidate = '2'",
        "UPDATE scores SET score = 'x'",
        "UPDATE events SET arm = 99999999 WHERE pull = 3",
        "UPDATE races SET terms = '{'",
        "UPDATE races SET terms = '{}'",
        "DROP TABLE events",
    ],
)
def test_a_damaged_journal_is_named_and_left_alone(damage, tmp_path):
    fp.select_best(**JOB, journal=(path := tmp_path / "j"))
    if callable(damage):
        path.write_bytes(damage(path.read_bytes()))
    else:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute(damage)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"journal .*(is damaged|no such table)"):
        fp.select_best(**JOB, journal=path)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (before, ["j"])


OUTSIDER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
print(*database.execute("SELECT count(*) FROM scores").fetchone())
database.close()
if sys.argv[2:]:
    import fastpac as fp
    fp.PairedBetting().start(2, items=99, journal=sys.argv[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no lasting read locks")
def test_after_a_backup_readers_get_in_and_a_second_writer_does_not(tmp_path):
    (folder := tmp_path / "run").mkdir()
    outsider = [sys.executable, "-c", OUTSIDER, folder / "j"]
    with fp.PairedBetting().start(2, items=99, journal=folder / "j") as race:
        first, second = race.ask(2)
        race.tell(first, 1)
        shutil.copytree(folder, tmp_path / "backup")
        ended = subprocess.run([*outsider, "write"], capture_output=True, text=True)
        assert (ended.stdout, "another race has it open" in ended.stderr) == ("1\n", True)
        race.tell(second, 1)
        assert subprocess.run(outsider, capture_output=True, text=True).stdout == "2\n"
    with fp.PairedBetting().start(2, items=99, journal=tmp_path / "backup" / "j") as race:
        assert race.result.samples == 1
