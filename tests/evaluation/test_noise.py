"""Scorers that vary, or that should."""

import collections
import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

import fastpac as fp


def sampler(chances, seed=0):
    rng = np.random.default_rng(seed)
    return lambda arm, item: rng.random() < chances[arm]


@pytest.mark.parametrize("chance", [0.7, 0.97])
def test_a_sampled_scorer_is_not_told_from_itself(chance):
    jobs = (fp.Evaluation(2, sampler([chance] * 2, seed), items=150) for seed in range(40))
    results = [job.compare(0, 1, 0.01, seed=0) for job in jobs]
    assert sum(result.verdict == "fail" for result in results) <= 2
    assert max(result.evaluations for result in results) == 300


@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("rounding", [0, 1e-7])
def test_a_fixed_scorer_costs_ten_repeats_and_one_in_thirty(batch_size, rounding):
    rng, calls = np.random.default_rng(0), []
    table = rng.uniform(0.1, 0.9, (3, 600))

    def score(arm, items):
        calls.append(items)
        return table[arm, items] * (1 + rounding * rng.normal())

    job = fp.Evaluation(3, score, items=600, batch_size=batch_size)
    first, second = job.best(0.03, seed=0), job.leaderboard(0.01, seed=0)
    assert (first.noisy, "taking each score as fixed" in first.sentence) == (False, True)
    assert first.repeats == pytest.approx(10 + first.samples / 30, abs=2)
    assert second.repeats == pytest.approx(second.evaluations / 31, abs=2)
    assert len(calls) <= (first.evaluations + second.evaluations) / (batch_size or 1) + 12


@pytest.mark.parametrize("options", [{"sigma": 2}, {"bounds": (0, 2e9)}])
def test_noise_is_found_on_any_scale(options):
    rng, middle = np.random.default_rng(0), 1e6 if "sigma" in options else 50
    job = fp.Evaluation(2, lambda *cell: middle + rng.normal(0, 0.5), items=50, **options)
    assert job.compare(0, 1).noisy


def test_one_sampled_candidate_among_many_is_found():
    rng = np.random.default_rng(0)
    table = rng.random((20, 200)) < np.linspace(0.3, 0.7, 20)[:, None]

    def score(arm, item):
        return rng.random() < 0.8 if arm == 7 else table[arm, item]

    results = [fp.select_best(20, score, items=200, epsilon=0.02, seed=seed) for seed in range(10)]
    assert sum(result.noisy for result in results) >= 9


@pytest.mark.parametrize("groups", [None, [0, 0, 0, 1]])
@pytest.mark.parametrize("n_arms", [2, 9])
def test_all_candidates_draw_the_same_items_with_replacement(groups, n_arms):
    drawn = collections.defaultdict(list)

    def score(arm, item):
        drawn[arm].append(item)
        return 0.5

    job = {"items": 4, "groups": groups, "noisy": True, "max_samples": 1500, "seed": 0}
    assert fp.select_best(n_arms, score, **job).n_groups == (groups and 2)
    longest = max(drawn.values(), key=len)
    assert all(order == longest[: len(order)] for order in drawn.values())
    assert min(map(len, drawn.values())) > 0.8 * len(longest)
    shares = np.array([1, 1, 1, 3]) / 6 if groups else np.full(4, 0.25)
    assert chisquare(np.bincount(longest), len(longest) * shares).pvalue > 1e-3


@pytest.mark.parametrize("kind", [fp.PairedBetting, fp.ImportanceBetting, fp.KLLUCB])
@pytest.mark.parametrize("is_sampled", [False, True])
def test_pulls_told_by_id_in_a_later_run(kind, is_sampled, tmp_path):
    score = sampler([0.2, 0.8]) if is_sampled else lambda arm, item: item % 5 <= 3 * arm
    start = functools.partial(kind(epsilon=0.1).start, 2, items=400, journal=tmp_path / "j", seed=0)
    pulls, ids = [], []
    for _ in range(100):
        with start() as race:
            for pull in pulls:
                race.tell(pull.id, score(pull.arm, pull.item))
            ids += [pull.id for pull in pulls]
            if not (pulls := race.ask(8)):
                break
    assert (race.result.best, race.result.certified, race.result.noisy) == (1, True, is_sampled)
    assert min(ids) < 0
    assert max(collections.Counter(number for number in ids if number >= 0).values()) == 1


def test_a_journal_remembers_noise_and_goes_on(tmp_path, cli_json):
    score, job = sampler([0.7, 0.7]), {"items": ["a", "b#1"] * 50, "journal": tmp_path / "j"}
    first = fp.Evaluation(2, score, **job).compare(0, 1, 0.1, seed=0)
    assert (first.stop_reason, first.evaluations, first.noisy) == ("budget", 200, True)
    second = fp.Evaluation(2, score, **job).compare(0, 1, 0.1, max_samples=9000)
    assert (second.verdict, second.reused) == ("pass", first.samples)
    assert second.samples == first.samples + second.evaluations - second.repeats
    shown = cli_json("show", tmp_path / "j", "--export", tmp_path / "s.csv")
    assert (shown["noisy"], shown["samples"], shown["verdict"]) == (True, second.samples, "pass")
    assert {name.partition("#")[0] for name in pd.read_csv(tmp_path / "s.csv")["item"]} == {
        "a",
        "b",
    }
    another = fp.Evaluation(2, score, **job).top(1, 0.3)
    assert (another.noisy, another.evaluations) == (True, another.samples)


def test_a_new_candidate_gets_ten_repeats_of_its_own(tmp_path):
    job = {"evaluate": lambda x, item: x, "items": 90, "journal": tmp_path / "j", "reuse": True}
    fp.Evaluation([0.5, 0.9], **job).best()
    assert fp.Evaluation([0.5, 0.2], **job).best().repeats > 10


def test_no_certificate_comes_before_the_repeats():
    result = fp.select_best(2, lambda arm, item: arm, items=2, max_samples=8)
    assert (result.certified, result.stop_reason, result.epsilon) == (False, "budget", 1)


@pytest.mark.parametrize("jitter", [0, 1e-4])
@pytest.mark.parametrize("scores", [[0.3, 0.7], [1, 1]])
def test_without_items_a_score_that_never_varies_may_be_cached(scores, jitter):
    rng = np.random.default_rng(0)
    select = functools.partial(fp.select_best, 2, lambda arm: scores[arm] - jitter * rng.random())
    result = select(epsilon=0.1)
    assert (result.certified, result.stop_reason) == (False, "never_varied")
    assert "noisy=True" in result.notices[0]
    for noisy in (True, False):
        assert (select(epsilon=0.1, noisy=noisy).certified, result.noisy) == (True, None)


@pytest.mark.parametrize(
    "make", [int, str, lambda n: {"q": [n], "f": len}, lambda n: np.array([n, 1]), float]
)
def test_equal_items_of_a_population_are_one_draw(make):
    items = [make(n) for n in range(30)] * 4
    job = functools.partial(fp.Evaluation, 2, lambda arm, item: 0.5, population=True)
    result = job(items=items).top(1)
    assert (result.n_groups, "the 120 count as 30" in result.notices[0]) == (30, True)
    assert job(items=items[:30]).top(1).n_groups is None
    assert job(items=items, groups=range(120)).top(1).n_groups == 120


def test_objects_are_equal_only_if_they_say_so():
    items = [{"image": object(), "label": 1} for _ in range(9)]
    assert fp.Evaluation(2, lambda *cell: 1, items=items, population=True).top(1).n_groups is None


def test_a_journal_of_equal_items_goes_on_with_them_as_groups(tmp_path, monkeypatch):
    job = {"items": [*range(40)] * 2, "population": True, "journal": tmp_path / "j"}
    with monkeypatch.context() as patch:
        patch.setattr("fastpac.evaluation.spec.NamedValues.copies", lambda self: None)
        fp.Evaluation(2, lambda arm, item: arm, **job).compare(1, 0)
    assert fp.Evaluation(2, lambda arm, item: arm, **job).compare(1, 0).n_groups == 40


def test_sigma_of_groups_does_not_cover_noise():
    calls = itertools.count()
    job = fp.Evaluation(2, lambda *cell: next(calls), items=8, groups=[0, 1] * 4, sigma=1)
    with pytest.raises(fp.InputError, match="does not cover a scorer that varies") as caught:
        job.compare(0, 1)
    assert not caught.value.result.certified


@pytest.mark.parametrize("option", ["noisy", "reuse", "rate", "timeout"])
@pytest.mark.parametrize("value", ["yes", -1, 0])
def test_a_bad_option_is_named(option, value):
    with pytest.raises(fp.FastpacError, match=option):
        fp.select_best(2, pytest.fail, **{option: value})


@pytest.mark.usefixtures("brief_waits")
def test_failures_that_come_at_random_are_noise():
    rng = np.random.default_rng(0)

    def score(arm, item):
        return None if rng.random() < 0.1 else item % 4 > 0

    jobs = [fp.Evaluation(2, score, items=100, failure_score=0, retries=0) for _ in range(20)]
    assert sum(job.compare(0, 1, seed=0).verdict == "fail" for job in jobs) <= 1


def test_a_second_question_makes_the_repeats_that_the_first_could_not():
    rng = np.random.default_rng(0)
    job = fp.Evaluation(2, lambda arm, items: rng.random(len(items)), items=32, batch_size=32)
    assert not job.leaderboard(0, max_samples=64, seed=0)
    assert job.compare(0, 1, seed=0).noisy


def test_a_stop_just_after_noise_is_found_loses_no_count_of_calls(tmp_path):
    start = functools.partial(fp.PairedBetting().start, 2, items=99, max_samples=60, seed=0)
    rng, calls = np.random.default_rng(0), 0
    for is_stopped in (True, False):
        with start(journal=tmp_path / "j") as race:
            while pulls := race.ask(8):
                calls += len(pulls)
                for pull in pulls:
                    race.tell(pull, rng.random())
                    if is_stopped and pull.id < 0:
                        break
    assert calls == 60


@pytest.mark.parametrize("batch_size", [None, 5])
def test_one_failure_that_does_not_last_decides_no_tie(batch_size):
    calls = itertools.count()

    def score(arm, item):
        return None if next(calls) == 70 else item % 2

    evaluate = score if batch_size is None else lambda arm, items: [score(arm, k) for k in items]
    job = fp.Evaluation(2, evaluate, items=60, failure_score=0, retries=0, batch_size=batch_size)
    assert job.leaderboard(0, seed=0).noisy
