"""Importance betting: its bets are fair, and it errs less often than delta where that is hard."""

import collections
import contextlib
import itertools
import math
import random
import sqlite3

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, chisquare

import fastpac as fp
from fastpac_kernels.evaluation import best, betting, draw_log
from fastpac_kernels.evaluation import table as tables

TRUSTING = {"noisy": False, "reuse": True}
"""With these, no cell is scored twice."""


def graded(n_arms, n_items, seed=0):
    rng = np.random.default_rng(seed)
    chances = expit(np.linspace(-1, 2, n_arms)[:, None] - rng.normal(0, 2, n_items))
    return 1.0 * (rng.random(chances.shape) < chances)


def played(table, scores):
    """A state after so many scores, and the cells that it drew."""
    thresholds, cells = np.full(len(table), 100.0), []
    state = best.new_state(
        tables.new_table(len(table), np.zeros(table.shape[1])), 0.0, thresholds, thresholds
    )
    state.table.key[:] = [1, 2, 3, 4]
    best.step(state, best.OPEN, 0, 0.0)
    for number in range(scores):
        cells.append(divmod(best.step(state, tables.DRAW, draw_log.NONE, 0.0), table.shape[1]))
        best.step(state, tables.ABSORB, number, table[cells[-1]])
    return state.table, cells


@pytest.mark.parametrize("claim", [draw_log.AT_MOST, draw_log.AT_LEAST])
@pytest.mark.parametrize("continuous", [False, True])
def test_a_draw_has_the_chance_that_its_bet_assumes_and_the_bet_is_fair(claim, continuous):
    table = graded(12, 40)
    table = (table + np.random.default_rng(0).random(table.shape)) / 2 if continuous else table
    state, cells = played(table, 70)
    arm = 3
    np.asarray(state.aims)[arm] = 12.0, 30.0, claim, 0.7
    left = sorted({*range(40)} - {item for each, item in cells if each == arm})
    arrays = [np.asarray(each) for each in (*state.draw_log, state.predictor.undrawn)]
    before, counts, bets = [each.copy() for each in arrays], collections.Counter(), {}
    for _ in range(6000):
        item, number = tables.step(state, tables.DRAW, arm, 0.0) % 40, 70
        counts[item] += 1
        placed = np.asarray(state.draw_log.bets)[2 * number : 2 * number + 2].tolist()
        assert bets.setdefault(item, placed) == placed
        for array, saved in zip(arrays, before, strict=True):
            array[:] = saved
    assert sorted(counts) == left
    for side in range(2):
        floors, gains, slopes = np.array([bets[item][side] for item in left]).T
        chances = slopes / gains
        assert min(floors.min(), slopes.min(), np.ptp(chances)) > 0
        assert (np.ptp(slopes), chances.sum(), chances @ floors) == pytest.approx((0, 1, 1))
        assert chisquare([counts[item] for item in left], 6000 * chances).pvalue > 1e-3


def twin_wealth(state, table, arm, claim, total):
    """The highest that it has been."""
    limit = total if claim == draw_log.AT_LEAST else table.shape[1] - total
    wealth = highest = 1.0
    for number in range(state.draw_log.size[0].cells):
        cell, bet = state.draw_log.cells[number], state.draw_log.bets[2 * number + claim]
        if cell.arm == arm:
            x = table[arm, cell.item] if claim == draw_log.AT_LEAST else 1 - table[arm, cell.item]
            factor = (bet.floor + bet.gain * x) / (1 + bet.slope * limit)
            wealth *= min(1, factor) if cell.is_stand_in else factor
            limit, highest = limit - x, max(highest, wealth)
            if limit <= 1e-9:
                return math.inf, math.inf
    return wealth, highest


def test_wealth_is_the_product_of_the_bets():
    table = graded(8, 120)
    state, _ = played(table, 150)
    np.asarray(state.draw_log.cells)["is_stand_in"][::7] = True
    for arm, claim, total in np.ndindex(8, 2, 12):
        wealth = betting.wealth_at(state.odds, state.draw_log, arm, claim, 10.0 * total + 5, 1e300)
        assert wealth == pytest.approx(twin_wealth(state, table, arm, claim, 10 * total + 5)[0])


def test_the_thresholds_add_up_to_delta_however_candidates_come_and_go(tmp_path):
    job, table = {"items": 60, "journal": tmp_path / "j", "seed": 0}, graded(20, 60)
    for arms in (range(12), range(15), range(16)):
        fp.select_best(arms, table.item, **job)
    with fp.ImportanceBetting().start([*range(3, 14), 15, 16, 17], **job) as race:
        thresholds = np.asarray(race._rule._state.contenders)[[0, 9, 11, 12]]
    sizes, dropped = np.array([12, 3, 1, 2]), np.array([3, 1, 0, 0])
    shares = np.array([0.94, 0.03 / 2, 0.03 / 6, 0.03 / 12])
    assert sizes / thresholds["lower_threshold"] == pytest.approx(0.05 * 0.04 * shares)
    # The best that is left may have any rank up to 1 + dropped, and the ranks' risks add up.
    of_rank = [0.96, *(0.03 / (rank * (rank - 1)) for rank in range(2, 10**4))]
    assert 1 / thresholds["upper_threshold"] == pytest.approx(
        0.05 * shares * np.take(of_rank, dropped)
    )
    assert (0.04 + sum(of_rank)) * (0.94 + 0.03) < 1


def test_an_outage_rules_out_no_candidate(brief_waits):
    table = np.where(np.arange(250) < np.linspace(100, 230, 10)[::-1, None], 1.0, 0.0)
    for seed in range(5):
        calls, scored = itertools.count(), table.copy()

        def evaluate(arm, item, calls=calls, scored=scored):
            if arm == 0 and next(calls) < 8:
                scored[arm, item] = 0
                raise ConnectionError
            return table[arm, item]

        result = fp.select_best(10, evaluate, items=250, failure_score=0, retries=0, seed=seed)
        assert result.arm == scored.sum(axis=1).argmax() == 0


def test_the_budget_covers_what_another_race_left_unscored(tmp_path):
    job = {"items": 150, "journal": tmp_path / "j"}
    with fp.ImportanceBetting().start(20, **job) as race:
        race.ask(500)
    result = fp.select_best(20, graded(20, 150).item, epsilon=0.01, max_samples=10, **job)
    assert (result.evaluations, result.stop_reason) == (10, "budget")
    assert fp.select_best(20, graded(20, 150).item, epsilon=0.01, **job).certified


def just_behind(rng):
    """Every rival is one item more than epsilon behind."""
    return rng.permuted(1.0 * (np.arange(60) < np.array([[37]] + 7 * [[30]])), axis=1)


def right_where_others_are_wrong(rng):
    table = np.tile(1.0 * (np.arange(60) < 30), (8, 1))
    table[0] = np.arange(60) >= 23
    return table


def continuous(rng):
    table = rng.permuted(np.tile(np.linspace(0, 0.79, 60), (8, 1)), axis=1)
    table[0, rng.permutation(60)[:30]] += 0.21
    return table


def rare_wins(rng):
    """The best looks a little worse than the rest, but for a few items."""
    table = np.full((8, 60), 0.2)
    table[0] = np.where(np.arange(60) < 10, 1, 0.165)
    return table


def in_order(table, seed, path, **terms):
    return fp.select_best(8, table.item, items=60, seed=seed, progress=False, **terms)


def in_batches(table, seed, path, **terms):
    score = lambda arm, items: table[arm, items]  # noqa: E731
    return fp.select_best(8, score, items=60, seed=seed, batch_size=8, progress=False, **terms)


def telling_last(table, seed, is_slow, terms, **options):
    """Whatever would hurt the wrong answer comes back as late as it can."""
    race, slow = fp.ImportanceBetting(**terms).start(8, items=60, seed=seed, **options), []
    while not race.done:
        for pull in (pulls := race.ask(4)):
            score = table[pull.arm, pull.item]
            slow.append(pull) if is_slow(pull, score) else race.tell(pull, score)
        if slow and (len(slow) > 20 or not pulls):
            if options:
                race.close()
                return None
            race.tell(pull := slow.pop(0), table[pull.arm, pull.item])
    return race.result


def slowly(table, seed, path, **terms):
    winner = table.sum(axis=1).argmax()
    return telling_last(table, seed, lambda pull, x: (x > 0.5) == (pull.arm == winner), terms)


def resumed(table, seed, path, **terms):
    """Killed with the telling scores in flight, and then given one more candidate."""
    winner, journal = table.sum(axis=1).argmax(), path / f"{seed}.db"
    fp.select_best(7, table.item, items=60, seed=seed, journal=journal, max_samples=40, **terms)
    is_slow = lambda pull, x: (x > 0.5) == (pull.arm == winner)  # noqa: E731
    telling_last(table, seed, is_slow, terms, journal=journal)
    return in_order(table, seed, path, journal=journal, **terms)


@pytest.mark.parametrize("make", [just_behind, right_where_others_are_wrong, continuous, rare_wins])
@pytest.mark.parametrize("run", [in_order, in_batches, slowly, resumed])
def test_it_errs_less_often_than_delta(make, run, tmp_path):
    runs, delta, errors = 40 if run is resumed else 150, 0.2, 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        table = rng.permutation(make(rng))
        result, means = run(table, seed, tmp_path, epsilon=0.1, delta=delta), table.mean(axis=1)
        assert result.certified
        assert np.sort(means)[-2] < means.max() - 0.1
        errors += result.arm != means.argmax()
        if errors + (runs - 1 - seed) <= delta * runs:  # even if all the rest were wrong
            break
    assert errors <= delta * runs


def test_the_epsilon_proved_at_a_spent_budget_holds():
    errors, proved = 0, []
    for seed in range(100):
        table = right_where_others_are_wrong(None)[::-1]
        result = in_order(table, seed, None, delta=0.2, max_samples=120)
        assert result.certified or (result.stop_reason, result.evaluations) == ("budget", 120)
        assert result.certified or result.rivals
        errors += table.mean(axis=1).max() - table[result.arm].mean() > result.epsilon
        proved.append(result.epsilon)
    assert errors <= binom.ppf(0.5, 100, 0.2)
    assert np.median(proved) < 0.7


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (3, 1), (5, 4), (9, 30)])
@pytest.mark.parametrize("levels", [1, 2, 5])
def test_ties_and_tiny_tables_end_with_a_best(shape, levels):
    table = np.random.default_rng(0).integers(levels, size=shape) / 4
    kind = fp.ImportanceBetting(delta=1e-6)
    for minimize, signed in ((False, table.sum(axis=1)), (True, -table.sum(axis=1))):
        result = fp.select_best(
            shape[0], table.item, items=shape[1], algorithm=kind, minimize=minimize, seed=0
        )
        assert (result.certified, signed[result.arm]) == (True, signed.max())


def test_the_shape_chooses_the_rule_and_the_result_names_it():
    def rule(n_arms, n_items, **options):
        return fp.select_best(n_arms, min, items=n_items, bounds=(0, 99), max_samples=1, **options)

    assert rule(40, 400).rule == "importance-betting"
    assert rule(5, 2000).rule == rule(40, 400, population=True).rule == "paired-betting"
    assert rule(40, 400, algorithm=fp.PairedBetting).rule == "paired-betting"
    with pytest.raises(ValueError, match="fixed test set"):
        rule(40, 400, algorithm=fp.ImportanceBetting, population=True)


def test_it_needs_fewer_scores_than_pairing_and_its_means_are_near():
    table, kinds = graded(40, 300), (None, fp.PairedBetting)
    ours, paired = (
        fp.select_best(40, table.item, items=300, epsilon=0.02, seed=0, algorithm=kind)
        for kind in kinds
    )
    assert ours.samples < 0.7 * paired.samples
    assert abs(np.mean(ours.means - table.mean(axis=1))) < 0.05


def test_memory_follows_the_scores():
    race = fp.ImportanceBetting().start(1000, items=100_000, seed=0)
    for pull in race.ask(3000):
        race.tell(pull, pull.arm % 2)
    arrays = [*race._rule._table.draw_log, *race._rule._table.predictor]
    assert sum(np.asarray(each).nbytes for each in arrays) < 5e6


class Paying:
    def __init__(self, table, interrupt_at=None):
        self.table, self.calls, self.interrupt_at = table, [], interrupt_at

    def __call__(self, arm, item):
        if len(self.calls) == self.interrupt_at:
            self.interrupt_at = None
            raise KeyboardInterrupt
        self.calls.append((arm, item))
        return self.table[arm, item]


@pytest.mark.parametrize("stop", [0, 1, 57, 300])
@pytest.mark.parametrize("by_budget", [False, True])
def test_a_resumed_run_is_the_uninterrupted_one(stop, by_budget, tmp_path):
    table, job = graded(20, 150), {"items": 150, "epsilon": 0.02, "seed": 3} | TRUSTING
    whole = fp.select_best(20, straight := Paying(table), **job)
    job["journal"], broken = tmp_path / "j", Paying(table, None if by_budget else stop)
    first = fp.select_best(20, broken, max_samples=max(1, stop) if by_budget else None, **job)
    assert first.stop_reason == ("budget" if by_budget else "interrupted")
    for paid in (whole.samples - first.samples, 0):
        result = fp.select_best(20, broken, **job)
        assert (result.arm, result.certified, result.evaluations) == (whole.arm, True, paid)
    assert broken.calls == straight.calls


def test_a_finished_run_that_was_told_out_of_order_stays_finished(tmp_path):
    table, rng = graded(20, 150), random.Random(0)
    for seed in range(10):
        job = {"items": 150, "seed": seed, "journal": tmp_path / f"{seed}"}
        with fp.ImportanceBetting().start(20, **job) as race:
            flight = []
            while not race.done:
                flight += race.ask(16 - len(flight))
                pull = flight.pop(rng.randrange(len(flight)))
                race.tell(pull, table[pull.arm, pull.item])
        again = fp.select_best(20, table.item, reuse=True, **job)
        assert (again.arm, again.certified, again.evaluations) == (race.result.arm, True, 0)


def test_one_more_candidate_costs_about_its_own_scores(tmp_path):
    paid, own = 0, 0
    for seed in range(8):
        table = np.random.default_rng(seed).permutation(graded(25, 200, seed))
        job = {"items": 200, "epsilon": 0.02, "seed": seed, "journal": tmp_path / f"{seed}"}
        job |= TRUSTING
        fp.select_best(24, evaluate := Paying(table), **job)
        result = fp.select_best(25, evaluate, **job)
        assert len(set(evaluate.calls)) == len(evaluate.calls)
        assert result.certified
        paid, own = paid + result.evaluations, own + result.samples_per_arm[24]
    assert paid < 1.3 * own


def test_scores_of_another_rule_count_in_full(tmp_path):
    table, job = np.tile(np.arange(30) % 2 * 1.0, (10, 1)), {"items": 30, "journal": tmp_path / "j"}
    paired = fp.select_best(10, table.item, algorithm=fp.PairedBetting, **job)
    result = fp.select_best(10, pytest.fail, algorithm=fp.ImportanceBetting, reuse=True, **job)
    assert (result.certified, result.samples) == (True, paired.samples)


def test_a_race_that_began_with_pairing_keeps_it(tmp_path):
    table, job = graded(20, 150), {"items": 150, "journal": tmp_path / "j", "seed": 0}
    fp.select_best(20, table.item, algorithm=fp.PairedBetting, max_samples=99, **job)
    assert fp.select_best(20, table.item, **job).rule == "paired-betting"


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE draws SET bets = x'00' WHERE rowid = 3",
        "UPDATE draws SET bets = 'text'",
        f"UPDATE draws SET bets = x'{np.full(6, np.nan).tobytes().hex()}'",
        f"UPDATE draws SET bets = x'{np.full(6, np.inf).tobytes().hex()}'",
        "UPDATE draws SET item = 'none' WHERE rowid = 3",
        "UPDATE draws SET seen = 'x'",
        "INSERT INTO draws SELECT * FROM draws LIMIT 1",
    ],
)
def test_damaged_draws_are_named(damage, tmp_path):
    job = {"evaluate": graded(20, 150).item, "items": 150, "journal": tmp_path / "j"}
    fp.select_best(20, max_samples=50, **job)
    with contextlib.closing(sqlite3.connect(tmp_path / "j")) as database, database:
        database.execute(damage)
    with pytest.raises(ValueError, match="is damaged"):
        fp.select_best(20, **job)
