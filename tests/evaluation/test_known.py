"""Scores that are known beforehand are never paid for, and never matched to the wrong cell."""

import collections

import numpy as np
import pandas as pd
import pytest

import fastpac as fp
from fastpac.evaluation.snapshot import JournalSnapshot
from tests.evaluation.test_questions import (
    CLEAR,
    DELTA,
    JUST_PAST,
    Problem,
    ask,
    each_question,
    holds_delta,
    is_right,
)


def known_of(problem, whole=(1, 4), in_part=(3,)):
    frame = pd.DataFrame(problem.table.T)[[*whole, *in_part]].rename_axis("item")
    frame.loc[::2, list(in_part)] = np.nan
    return frame


def with_known(problem, frame=None, **options):
    with pytest.warns(fp.InputWarning, match="missing"):
        return problem.job(known=known_of(problem) if frame is None else frame, **options)


WAYS = {
    "test set": ("items", 100, {}),
    "few items": ("items", 40, {}),
    "population": ("population", 1500, {}),
    "groups": ("items", 100, {"groups": np.arange(100) // 2}),
    "sigma": ("items", 100, {"sigma": 0.5}),
}


@each_question
@pytest.mark.parametrize("way", WAYS)
def test_no_known_cell_is_paid_for_through_a_stop_and_a_resume(question, way, tmp_path):
    scope, n_items, options = WAYS[way]
    problem, path = Problem(CLEAR, scope, n_items=n_items), tmp_path / "j"

    def run(**more):
        job = with_known(problem, journal=path, **options)
        return ask(question, job, delta=0.01, seed=0, **more)

    first, result = run(max_samples=8), run()
    assert first.evaluations <= 8
    assert result.certified
    assert is_right(question, result, CLEAR if scope == "population" else problem.table.mean(1))
    assert problem.paid_once()
    assert not [
        cell for cell in problem.paid if cell[0] in (1, 4) or (cell[0] == 3 and cell[1] % 2)
    ]
    assert result.samples == problem.paid.total()
    assert result.known == n_items * (1.5 if question == "compare" else 2.5)
    assert run().evaluations == 0
    snapshot = JournalSnapshot(path)
    assert snapshot.standing(snapshot.races[-1]).certified


@each_question
@pytest.mark.parametrize("whole", [(4,), (0, 1, 2, 4)])
def test_rivals_just_past_epsilon(question, whole):
    means = JUST_PAST[question]

    def run(seed):
        problem = Problem(means, "items", seed)
        job = problem.job(known=known_of(problem, whole, ()))
        return ask(question, job, delta=DELTA, seed=seed)

    assert holds_delta(question, map(run, range(20)), means, runs=20)


@each_question
def test_a_scorer_that_varies_is_judged_on_its_expected_scores(question):
    problem, calls = Problem(CLEAR, "items"), collections.Counter()

    def sampled(arm, item):
        calls[arm] += 1
        return problem.rng.random() < CLEAR[arm]

    job = fp.Evaluation(5, sampled, costs=range(5), known=known_of(problem, (1, 2, 4), ()))
    result = ask(question, job, delta=0.01, seed=0, max_samples=5000)
    assert (result.certified, result.noisy) == (True, True)
    assert is_right(question, result, CLEAR)
    assert not {1, 2, 4} & {*calls}
    assert "with their luck" in str(result)
    assert job.compare(3, 2).evaluations <= 100


@each_question
def test_all_known_needs_no_call(question):
    problem = Problem([0.5] * 5, "items")
    job = problem.job(pytest.fail, known=known_of(problem, range(5), ()))
    result = ask(question, job, 0)
    assert (result.certified, result.samples, result.known) == (True, 0, 100 * len(result.means))


def test_checks_of_the_scorer_leave_known_cells_alone(tmp_path):
    problem = Problem(CLEAR, "items")
    for _ in range(2):
        with pytest.warns(fp.InputWarning):
            job = fp.Evaluation(5, problem.score, known=known_of(problem), journal=tmp_path / "j")
        assert job.best(0.01, seed=0).repeats > 0
    assert all(arm in (0, 2) or (arm == 3 and item % 2 == 0) for arm, item in problem.paid)


def test_an_edit_of_a_known_row_counts_and_costs_nothing(tmp_path):
    def compared(old):
        known = pd.DataFrame({"old": [old] * 50})
        job = fp.Evaluation(["new"], lambda *cell: 0.5, known=known, journal=tmp_path / "j")
        return job.compare("new", "old", seed=0)

    assert (compared(0.5).verdict, (again := compared(0.6)).verdict) == ("pass", "fail")
    assert again.evaluations == again.repeats


def test_known_scores_guide_the_draws():
    def calls(seed, is_guided):
        rng = np.random.default_rng(seed)
        ease = rng.normal(0, 4, 1000)
        table = 1.0 * (rng.logistic(size=(30, 1000)) < ease + np.c_[[0.3, *[0] * 29]])
        old = pd.DataFrame(table[1:].T if is_guided else rng.permuted(table[1:], axis=1).T)
        job = fp.Evaluation(["new"], lambda _, item: table[0, item], known=old, noisy=False)
        return job.compare("new", 0, 0.02, seed=seed).evaluations

    guided, blind = (sum(calls(seed, flag) for seed in range(6)) for flag in (True, False))
    assert guided < 0.6 * blind


OLD = pd.DataFrame({"item": [*"abcd"], "x": [1, 0, 0, 0], "y": [1, 1, 1, 0]})


def half(candidate, item):
    assert candidate not in ("x", "y")
    return 0.5


def test_who_takes_part():
    assert fp.select_best(["new"], half, known=OLD).best == "y"
    assert fp.select_best(["new", "newer"], half, known=OLD).best == "y"
    chosen = fp.select_best(["new", "x"], half, known=OLD)
    assert (chosen.best, chosen.notices) == ("new", ("of the known candidates, 'y' took no part",))
    job = fp.Evaluation({"new": object()}, half, known=OLD, costs={"new": 2, "x": 1, "y": 9})
    assert job.cheapest(0.4).best == "new"
    assert "give it another name" in fp.select_best(["x"], half, known=OLD).notices[0]
    assert "differ only in case" in fp.select_best(["Y"], half, known=OLD).notices[0]


def test_an_empty_cell_that_no_call_can_fill():
    def job(**options):
        with pytest.warns(fp.InputWarning):
            return fp.Evaluation(["new"], half, known=OLD.assign(y=[1, None, 0, 0]), **options)

    assert job().compare("new", "x").verdict == "pass"
    with pytest.raises(fp.InputError, match="no score of 'y' on 1 item"):
        job().best()
    with pytest.raises(fp.InputError, match="no score of 'y' on 1 item"):
        job(failure_score=0).compare("new", "y")


SOURCES = {
    "wide, in another order": (OLD[::-1], [*"abcd"]),
    "long": (OLD.melt("item", var_name="model", value_name="score"), [*"abcd"]),
    "index": (OLD.set_index("item"), [*"abcd"]),
    "numbers as text": (OLD.assign(item=[4.0, 3, 2, 1]), [*"4321"]),
    "a filtered frame": (OLD[["x", "y"]].set_axis([7, 5, 3, 9]), [7, 5, 3, 9]),
    "no names": (OLD[["x", "y"]], [*"abcd"]),
    "columns": (OLD.to_dict("list"), [*"abcd"]),
    "dicts": (OLD.set_index("item").to_dict(), [*"abcd"]),
    "row numbers too": (OLD.reset_index(names=""), [*"abcd"]),
    "named items": (OLD, dict(zip("abcd", range(4), strict=True))),
    "records": (OLD[::-1], [{"item": name} for name in "abcd"]),
    "a frame of items": (OLD.assign(item=[3, 2, 1, 0]), pd.DataFrame({"item": [3, 2, 1, 0]})),
    "a table each": ({n: OLD[["item", n]].rename(columns={n: "score"}) for n in "xy"}, [*"abcd"]),
}


@pytest.mark.parametrize("name", SOURCES)
def test_each_score_finds_its_item(name):
    known, items = SOURCES[name]
    rows = fp.Evaluation(["new"], half, items=items, known=known)._source.spec.known
    assert [row.tolist() for row in rows.values()] == [[1, 0, 0, 0], [1, 1, 1, 0]]


def test_names_that_look_like_numbers(tmp_path):
    def known(text, candidates, items):
        (path := tmp_path / "t.csv").write_text(text)
        spec = fp.Evaluation(candidates, half, items=items, known=path)._source.spec
        return {spec.candidates.names[a]: [*row] for a, row in spec.known.items()}, spec.items.names

    text = "item,1.0,1.1\n007,1,0\n8,0,1\n"
    assert known(text, [1, "1.10"], None) == ({1: [1, 0]}, ("007", "8"))
    assert known(text, [1.0, 1.1], ["8.0", 7])[0] == {1: [0, 1], 1.1: [1, 0]}
    assert known(text.replace("007", "00"), [1.0, 1.1], [8, "0.0"])[0][1] == [0, 1]
    with pytest.raises(fp.InputError, match="are one number"), pytest.warns(fp.InputWarning):
        known("item,a,b\n1,1,0\n01,0,1\n", ["new"], None)


@pytest.mark.parametrize("groups", [None, np.arange(400) // 2])
def test_a_resume_knows_which_score_was_lost(groups, tmp_path):
    problem = Problem([0.5] * 5, "population", n_items=400)
    frame = known_of(problem, (), range(5))
    frame[:200] = problem.table.T[:200]

    def dying(*cell):
        if problem.paid.total() == 40:
            raise KeyboardInterrupt
        return problem.score(*cell)

    for evaluate in (dying, problem.score):
        with pytest.warns(fp.InputWarning):
            job = fp.Evaluation(
                5,
                evaluate,
                population=True,
                groups=groups,
                known=frame,
                journal=tmp_path / "j",
                reuse=True,
            )
        result = job.top(1, seed=0, max_samples=100)
    assert "worst case for 1 evaluation" in str(result)


def test_a_table_that_needs_options():
    frame = OLD.melt("item", var_name="model", value_name="acc").assign(f1=0.0)
    with pytest.raises(fp.InputError, match=r"known=fp\.Evaluation\.from_scores"):
        fp.Evaluation(["new"], half, known=frame)
    with pytest.warns(fp.InputWarning):
        known = fp.Evaluation.from_scores(frame, score_column="acc")
    assert fp.select_best(["new"], half, known=known).best == "y"


def test_a_sample_allows_for_the_choice_of_a_rival():
    def compared(n_old):
        known = pd.DataFrame(np.full((900, n_old), 0.4))
        job = fp.Evaluation(["new"], lambda *cell: 0.5, known=known, population=True)
        return job.compare("new", 0, delta=0.05 / 50 * n_old, seed=0)

    alone, among = compared(1), compared(50)
    assert (alone.samples, among.delta) == (among.samples, 0.05)
    assert "shared among 50 choices" in among.notices[-1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"items": [*"wxyz"]}, "has none of your items"),
        ({"items": [*"abcde"]}, "no score of 'x' on 1 item"),
        ({"known": OLD[["x", "y"]], "items": 3}, "cannot be matched with your 3"),
        ({"known": OLD[["x", "y"]], "items": [1, 0, 2, 3]}, "does not name its 4 items"),
        ({"known": pd.DataFrame({"model": [*"xy"], "score": 1})}, "which item each is of"),
        ({"known": OLD.assign(x=2)}, "outside bounds"),
        ({"known": fp.Evaluation.from_scores(OLD), "bounds": (0, 0.5)}, "a known score"),
        ({"known": {"x": [1], "y": [1, 0]}}, "make no table"),
        ({"items": [{"item": "a", "in": each} for each in "xy"]}, "several items go by 'a'"),
        ({"items": pd.DataFrame({"id": [*"dcba"]})}, "only counts the rows"),
        ({"known": fp.Evaluation.from_scores(OLD, minimize=True)}, "have minimize="),
        ({"known": fp.Evaluation.from_scores(OLD, population=True)}, "have population="),
        ({"known": fp.Evaluation.from_scores(OLD, groups=[*"gghh"])}, "have groups="),
        ({"known": OLD.melt("item", var_name="model", value_name="loss")}, "lower is better"),
        ({"known": fp.Evaluation(2, min)}, "must come from"),
        ({"known": 3}, "path or a DataFrame"),
        ({"algorithm": fp.Naive, "epsilon": 0.1}, "default algorithm"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        fp.select_best(["new"], pytest.fail, **{"known": OLD} | options)


def test_a_dataframe_as_items(tmp_path):
    def best(frame):
        def score(size, row):
            assert type(row["id"]) is int
            return size == row.answer

        return fp.select_best([1.5, 2.5], score, items=frame, groups="id", journal=tmp_path / "j")

    frame = pd.DataFrame({"id": [1, 1, 1, 2, 3], "answer": [1.5, 1.5, 1.5, 2.5, 2.5]})
    assert (best(frame).best, best(frame).n_groups) == (2.5, 3)
    assert best(frame.assign(answer=1.5)).best == 1.5


def test_a_pilot_is_read_as_any_table_is():
    frame = pd.DataFrame({"new": [0.9] * 30, "old": [0.2] * 30, "other": 0.5})
    named, bare = (
        fp.estimate_evaluations(pilot, epsilons=[0.1], compare=pair)
        for pilot, pair in ((frame, ("new", "old")), (frame.T.to_numpy(), (0, 1)))
    )
    assert (named, named[0].whole_table) == (bare, 60)


def test_a_file_that_a_row_names_is_part_of_that_item(tmp_path):
    def mean(text):
        (path := tmp_path / "answer").write_text(text)
        frame, options = pd.DataFrame({"file": [path]}), {"journal": tmp_path / "j", "reuse": True}
        return fp.select_best(
            2, lambda c, row: c * float(row.file.read_text()), items=frame, **options
        ).value

    assert (mean("0.5"), mean("0.75")) == (0.5, 0.75)
