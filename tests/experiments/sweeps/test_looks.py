"""What a table says where a checkpoint, an instance or a failed cell leaves something unknown."""

import numpy as np
import pytest

import fastpac as fp

ARMS = fp.BernoulliArms([0.9, 0.1])
NAIVE = fp.Naive(epsilon=0.1)


def test_a_learner_is_not_called_uncertified_where_no_certificate_was_worked_out():
    mdp = fp.MDP(np.full((2, 2, 2), 0.5), [[0, 1], [0, 1]])
    learner = fp.RMax(gamma=0.5, epsilon=0.3, m_known=50)
    table = fp.sweep(learner, mdp, runs=3, seed=0, max_samples=30_000, checkpoints=[29_999, 30_000])
    assert np.isnan(table["certified_rate"][0])
    assert table["certified_rate"][1] == 1


def test_instances_without_a_failure_leave_the_rate_unsure():
    family = {"name": "random-bernoulli", "n_arms": 3}
    table = fp.sweep(NAIVE, family, runs=5, seed=0, instances=3)
    assert table["failure_rate_high"][0] == pytest.approx(1 - 0.025 ** (1 / 15))


def test_a_fixed_budget_is_plotted_where_it_is_spent():
    algorithms = [NAIVE, fp.SuccessiveRejects(budget=100)]
    table = fp.sweep(algorithms, ARMS, runs=3, seed=0, checkpoints=[4, 20])
    assert table["budget"].tolist() == [4, 20, 100]
    assert "| no checkpoint |" in fp.tabulate(table, columns="checkpoint")


def test_checkpoints_in_another_spelling_reuse_the_cells(tmp_path):
    for spelling in ([10, 100], (100, 10), np.geomspace(10, 100, 2)):
        fp.sweep(NAIVE, ARMS, runs=3, seed=0, checkpoints=spelling, out=tmp_path)
    assert len(list((tmp_path / "cells").iterdir())) == 1


def test_a_written_table_shows_the_cells_that_failed():
    problems = {"a": fp.CallableArms(lambda arm, rng: 1 / 0, 2), "b": ARMS}
    with pytest.warns(RuntimeWarning, match="1 of 2 cells failed"):
        table = fp.sweep(NAIVE, problems, runs=3, seed=0, checkpoints=[4, 20])
    assert fp.tabulate(table, columns="checkpoint").splitlines()[2:] == [
        "| Naive, epsilon=0.1 | a | failed | failed |",
        "| Naive, epsilon=0.1 | b | 4.00 | 20.0 |",
    ]
    with pytest.raises(fp.InputError, match="y is empty"):
        fp.tabulate(table, [])


def test_the_joint_lower_bound_holds_where_the_instance_bound_is_zero():
    arms = fp.BernoulliArms([0.9, 0.05])
    time, _ = fp.theory.optimal_allocation(arms, epsilon=0.3)
    assert fp.theory.best_lower_bound(arms, epsilon=0.3) == pytest.approx(
        time * 0.9 * np.log(19), rel=1e-5
    )
