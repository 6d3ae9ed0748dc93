"""Each plot shows the numbers of its result."""

import io

import gymnasium
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastpac as fp
from tests.experiments.sweeps.users import Fixed

ARMS, RIVER = fp.BernoulliArms([0.3, 0.5, 0.45]), fp.models.river_swim()


@pytest.fixture
def ax():
    """It is rendered afterwards, since some faults show only then."""
    figure = Figure(layout="constrained")
    yield figure.add_subplot()
    figure.savefig(io.BytesIO(), dpi=20)


def lines(ax):
    return {line.get_label(): np.column_stack(line.get_data()) for line in ax.lines}


@pytest.mark.parametrize(
    "algorithm",
    [fp.SuccessiveElimination(), fp.MedianElimination(epsilon=0.1), fp.PairedBetting(), Fixed()],
    ids=lambda algorithm: type(algorithm).__name__,
)
def test_the_race_ends_where_the_run_does(ax, algorithm):
    assert fp.plot.race(algorithm, ARMS, seed=1, ax=ax) is ax
    result = algorithm.run(ARMS, seed=1)
    for arm in range(3):
        assert lines(ax)[f"arm {arm}"][-1].tolist() == [
            result.samples_per_arm[arm],
            result.means[arm],
        ]


@pytest.mark.parametrize("doubling", [False, True])
def test_an_arm_leaves_just_as_it_crosses_the_cutoff(ax, doubling):
    arms = fp.BernoulliArms([0.5, 0.4])
    drawn = lines(fp.plot.race(fp.SuccessiveElimination(doubling=doubling), arms, seed=0, ax=ax))
    clearance = drawn["arm 1"][:, 1] - drawn["dropped below here"][:, 1]
    assert (clearance[:-1] > 0).all()
    assert clearance[-1] <= 0


def test_a_race_of_many_arms_or_of_no_pulls(ax):
    arms = fp.BernoulliArms(np.append(np.full(2000, 0.1), 0.9))
    fp.plot.race(fp.SuccessiveElimination(), arms, seed=0, max_samples=5, ax=ax)
    assert not ax.lines
    fp.plot.race(fp.SuccessiveElimination(), arms, seed=0, ax=ax)
    assert ax.get_legend_handles_labels()[1][0] == "arm 2000"


def test_pulls_and_names_that_look_like_markup(ax):
    arms = fp.TableArms({r"$\bad{$": [0, 1], "_hidden": [1], "low": [0]})
    result = fp.SuccessiveElimination().run(arms, seed=0)
    fp.plot.pulls(result, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == result.samples_per_arm[[1, 0, 2]].tolist()
    race = fp.plot.race(fp.SuccessiveElimination(), arms, ax=ax.figure.add_subplot(2, 2, 1))
    assert len(race.get_legend().texts) == 4


def test_phases_add_up_to_the_steps(ax):
    result = fp.E3(gamma=0.95, m_known=200).run(RIVER, seed=0)
    fp.plot.phases(result, ax=ax)
    for patch in ax.patches:
        top, edges, bottom = patch.get_data()
        assert (top - bottom) @ np.diff(edges) == pytest.approx(getattr(result, patch.get_label()))
    assert len(ax.patches) == 2
    assert lines(ax)["states known, of 6"][1:-1, 0].tolist() == sorted(result.known_at)


def test_rewards(ax):
    result = fp.RMax(gamma=0.95).run(RIVER, seed=0, max_samples=3000)
    fp.plot.rewards({"ours": result}, best=667, ax=ax)
    assert lines(ax)["ours"][-1].tolist() == [3000, result.average_reward]


@pytest.mark.parametrize("online", [False, True])
def test_the_certificate_closes_on_epsilon(ax, online):
    result = fp.CertifiedLearner(gamma=0.5, epsilon=0.5, online=online).run(
        fp.models.forest(), seed=0
    )
    samples, losses = fp.plot.certificate(result, ax=ax).lines[0].get_data()
    assert samples[-1] == result.samples
    assert losses[-1] <= 0.5 < losses[losses > 0.5][-1] < losses[0]
    assert (np.diff(samples) > 0).all()


def arrows(ax):
    (quiver,) = ax.collections
    return {
        (y, x): (np.sign(v), np.sign(u))
        for x, y, u, v in zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True)
    }


def test_arrows_on_a_grid(ax):
    grid = fp.models.grid_world(2, 3, goal=1)
    fp.plot.grid_policy(grid, fp.solve(grid, 0.9), ax=ax)
    assert [arrows(ax)[cell] for cell in [(0, 0), (0, 2), (1, 1)]] == [(0, 1), (0, -1), (-1, 0)]
    assert (0, 1) not in arrows(ax)


@pytest.mark.parametrize(
    ("name", "shape", "moves"),
    [
        ("FrozenLake8x8-v1", (8, 8), [(0, -1), (1, 0), (0, 1), (-1, 0)]),
        ("CliffWalking-v1", (4, 12), [(-1, 0), (0, 1), (1, 0), (0, -1)]),
    ],
)
def test_gymnasiums_grids_are_recognised(ax, name, shape, moves):
    mdp = fp.MDP.from_gymnasium(gymnasium.make(name))
    solution = fp.solve(mdp, 0.99)
    fp.plot.grid_policy(mdp, solution, ax=ax)
    assert np.array_equal(ax.images[0].get_array(), solution.values.reshape(shape))
    policy = solution.policy.reshape(shape)
    assert all(move == moves[policy[cell]] for cell, move in arrows(ax).items())


def test_values_lie_within_their_bounds(ax):
    result = fp.CertifiedLearner(gamma=0.9).run(RIVER, seed=0)
    fp.plot.values(RIVER, result, ax=ax)
    assert lines(ax)["action right"][:, 1].tolist() == result.values.tolist()
    assert [
        ends[0, 1] for ends in ax.collections[0].get_segments()
    ] == result.certificate.lower.tolist()


@pytest.fixture(scope="module")
def table():
    grid = {"epsilon": [0.01, 0.1], "delta": [0.1, 0.01]}
    return fp.sweep(["successive", "known-gaps"], ARMS, grid, runs=20, seed=0)


def test_a_line_for_each_combination_with_its_band_and_bounds(ax, table):
    fp.plot.sweep(table, "epsilon", per="n_arms", ax=ax)
    rows = table[(table["algorithm"] == "successive") & (table["delta"] == 0.1)]
    assert lines(ax)[r"successive, $\delta$ = 0.1"][:, 1].tolist() == (rows["samples"] / 3).tolist()
    assert np.ptp(lines(ax)[r"known-gaps, $\delta$ = 0.1"][:, 1]) == 0
    assert set(ax.collections[1].get_paths()[0].vertices[:, 1]) == {
        *rows["samples_low"] / 3,
        *rows["samples_high"] / 3,
    }
    heights = [list(line.get_ydata()) for line in ax.lines]
    assert all((rows[name] / 3).tolist() in heights for name in ("upper_bound", "lower_bound"))


def test_a_table_read_back_with_categories_and_zeros(ax, table):
    copy = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    fp.plot.sweep(copy, "algorithm", "failure_rate", where={"epsilon": [0, 0.01]}, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["successive", "known-gaps"]
    assert ax.get_ylim()[0] < 0
    assert {r"$\delta$ = 0.1", r"$\delta$ = 0.01"} <= set(lines(ax))


def test_what_cannot_be_drawn_is_named(ax, table):
    phased = fp.PhasedQ(gamma=0.5).run(RIVER, seed=0)
    for draw, cause in [
        (lambda: fp.plot.sweep(table, "eps", ax=ax), "no column 'eps'"),
        (lambda: fp.plot.sweep(table, "delta", "problem", ax=ax), "does not hold numbers"),
        (lambda: fp.plot.sweep(table, "delta", where={"epsilon": 9}, ax=ax), "no cell"),
        (lambda: fp.plot.sweep(table, "delta", ax=3), "ax must"),
        (lambda: fp.plot.pulls(phased, ax=ax), "result must"),
        (lambda: fp.plot.phases(phased, ax=ax), "trajectory"),
        (lambda: fp.plot.certificate(phased, ax=ax), "only CertifiedLearner"),
        (lambda: fp.plot.grid_policy(RIVER, phased, ax=ax), "pass shape"),
        (lambda: fp.plot.grid_policy(RIVER, phased, shape=(2, 2), ax=ax), "make 6 states"),
        (lambda: fp.plot.values(fp.models.forest(), phased, ax=ax), "not of this MDP"),
    ]:
        with pytest.raises(fp.FastpacError, match=cause):
            draw()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("bandit --means 0.5,0.4 --epsilon 0.1 --runs 5", ["mean pulls", "dropped below here"]),
        ("budget --arms 5 --epsilon 0.1", ["lower bound, Theorem 5"]),
        ("select 0.1 0.9 --no-noisy --command echo\t{candidate}", ["mean 0.9"]),
        ("solve grid_world:rows=4 --horizon 9", ["column"]),
        ("solve forest --average", ["bias", "action wait"]),
        ("learn forest --gamma 0.5", ["certified bounds", "proved from every state"]),
        ("learn forest --gamma 0.5 --algorithm e3 --m-known 9", ["wandering", "mean reward"]),
    ],
)
def test_commands_draw(cli, tmp_path, command, words):
    status, _, err = cli(*command.split(" "), "--plot", tmp_path / "plot.svg")
    assert status == 0, err
    assert all(word in (tmp_path / "plot.svg").read_text() for word in words)


def test_a_bad_file_is_refused_before_the_work(cli_error, tmp_path):
    endless = ["bandit", "--means", "0.5,0.5", "--runs", "1e7"]
    assert "must end in" in cli_error(*endless, "--plot", tmp_path / "plot.csv")
    assert "no folder" in cli_error(*endless, "--plot", tmp_path / "absent" / "plot.png")


def test_different_settings_are_never_one_line(ax):
    grids = [{"epsilon": [0.01, 0.3], "delta": 0.1}, {"epsilon": [0, 0.2], "delta": 0.001}]
    tables = [fp.sweep("successive", ARMS, grids, runs=1, seed=seed) for seed in (1, 2)]
    drawn = lines(fp.plot.sweep(pd.concat(tables), "epsilon", curves=[], ax=ax))
    assert {label: points[:, 0].tolist() for label, points in drawn.items()} == {
        rf"$\delta$ = {grid['delta']}, seed={seed}": grid["epsilon"]
        for grid in grids
        for seed in (1, 2)
    }
    with pytest.raises(ValueError, match="twice"):
        fp.plot.sweep(pd.concat([tables[0]] * 2), "epsilon", ax=ax)


def test_a_spent_budget_is_marked_and_long_names_stay_distinct(ax):
    table = fp.sweep("naive", ARMS, {"epsilon": [0.01, 0.5]}, max_samples=3000, runs=1)
    assert fp.plot.sweep(table, "epsilon", ax=ax).collections[0].get_offsets().tolist() == [
        [0.01, 3000]
    ]
    arms = fp.TableArms({f"{'a' * 50}{number}{'z' * 50}": [0, 1] for number in range(3)})
    result = fp.Naive(epsilon=0.1).run(arms, max_samples=9)
    bars = fp.plot.pulls(result, ax=ax.figure.add_subplot(2, 2, 1))
    assert len({label.get_text() for label in bars.get_yticklabels()}) == 3
    assert "budget ran out" in bars.get_title("right")


def test_the_most_lines_still_have_room_for_their_legend(tmp_path):
    table = fp.sweep(
        "naive", ARMS, {"epsilon": [0.1, 0.5], "delta": np.linspace(0.01, 0.4, 40)}, runs=1
    )
    drawn = fp.plot.sweep(table, "epsilon")
    drawn.figure.savefig(tmp_path / "plot.png")
    assert drawn.get_legend().get_window_extent().y0 >= 0


def test_settings_that_move_together_are_one_line(ax):
    grids = [{"epsilon": epsilon, "pulls": pulls} for epsilon, pulls in [(0.1, 9), (0.2, 3)]]
    table = fp.sweep([Fixed, "naive"], ARMS, grids, runs=1)
    assert list(lines(fp.plot.sweep(table, "epsilon", "failure_rate", curves=[], ax=ax))) == [
        "Fixed",
        "naive",
    ]
