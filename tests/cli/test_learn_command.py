import pytest

import fastpac as fp

FOREST = ("learn", "forest", "--gamma", 0.9, "--seed", 0)


def test_learn_prints_the_true_loss(cli, cli_json):
    report = cli_json(*FOREST, "--algorithm", "phased-q", "--phases", 1, "--samples-per-pair", 9)
    mdp = fp.models.forest()
    loss = fp.solve(mdp, 0.9).values - fp.evaluate(mdp, report["policy"], 0.9)
    assert report["true_loss"] == pytest.approx(loss.max())
    assert report["true_loss"] > 1
    status, out, _ = cli(*FOREST, "--algorithm", "bandit-phased-q", "--bandit", "naive")
    assert (status, "Certified" in out, "true loss" in out, "wait" in out) == (0, True, True, True)


def test_an_epsilon_asked_for_and_missed_exits_with_3(cli):
    assert cli(*FOREST, "--max-samples", 10, "--epsilon", 1)[0] == 3
    assert cli(*FOREST, "--max-samples", 10)[0] == 0


def test_budget_for_an_mdp(cli_json):
    rows = cli_json("budget", "--model", "forest", "--gamma", 0.999)["algorithms"]
    assert (
        rows[0]["samples"]
        == fp.theory.sample_bound(fp.PhasedQ(gamma=0.999), fp.models.forest()).samples
    )
    by_size = cli_json("budget", "--states", 3, "--actions", 2, "--bounds", 0, 4, "--gamma", 0.999)
    assert by_size["algorithms"] == rows


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["learn", "forest"], "needs gamma"),
        ([*FOREST, "--algorithm", "sarsa"], "choose from"),
        ([*FOREST, "--phases", 3], "certified takes no phases"),
        ([*FOREST, "--algorithm", "phased-q", "--epsilon", 1e-9], "raise epsilon"),
        (["budget", "--states", 3, "--gamma", 0.9], "--actions"),
    ],
)
def test_bad_input_is_one_line(cli_error, arguments, cause):
    assert cause in cli_error(*arguments)


def test_e3_on_a_real_environment(cli, cli_json):
    lake = ("learn", "gym:FrozenLake-v1", "--algorithm", "e3", "--m-known", 200, "--gamma", 0.95)
    assert cli_json(*lake, "--seed", 0)["true_loss"] < 0.02
    status, out, _ = cli(*lake, "--seed", 0)
    assert (status, "so few samples" in out, "true loss on average" in out) == (0, True, True)


def test_an_environment_without_a_table(cli_json, cli_error):
    cards = (
        "learn",
        "gym:Blackjack-v1",
        "--algorithm",
        "mbie",
        "--gamma",
        0.9,
        "--max-samples",
        500,
    )
    assert "--reward-bounds LOW HIGH" in cli_error(*cards)
    assert cli_json(*cards, "--reward-bounds", -1, 1)["true_loss"] is None
