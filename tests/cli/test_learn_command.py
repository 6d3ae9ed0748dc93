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


def test_the_default_hints_at_the_cheaper_guarantee(cli, cli_json):
    assert "--guarantee policy" in cli(*FOREST)[1]
    assert "--guarantee" not in cli(*FOREST, "--guarantee", "policy")[1]
    assert 5 * cli_json(*FOREST, "--guarantee", "policy")["samples"] < cli_json(*FOREST)["samples"]


def test_knowledge_and_horizons(cli, cli_json, cli_error, tmp_path):
    cliff = "learn", "gym:CliffWalking-v1", "--gamma", 1
    assert "needs a horizon or --min-probability" in cli_error(*cliff)
    assert cli_json(*cliff, "--min-probability", 1)["true_loss"] == 0
    status, out, _ = cli(*FOREST, "--value-bounds", 0, 5)
    assert (status, "does not hold" in out) == (3, True)
    status, out, _ = cli(*FOREST, "--horizon", 4, "--plot", tmp_path / "plot.png")
    assert (status, "over 4 steps" in out, "the first step" in out) == (0, True, True)


def hallway():
    def sample(room, action):
        return "garden" if action == "go" else room, float(room == "garden")

    return fp.Simulator.from_start(sample, "hall", ["stay", "go"], (0, 1))


@pytest.mark.parametrize("algorithm", ["certified", "mbie"])
def test_a_simulator_from_a_module(algorithm, cli, tmp_path):
    # At this seed MBIE tries "stay" before it leaves for good; untried, that would look best.
    model = "learn", "tests.cli.test_learn_command:hallway", "--algorithm", algorithm, "--seed", 1
    status, out, _ = cli(*model, "--gamma", 0.5, "--max-samples", 999, "--plot", tmp_path / "a.png")
    assert (status, out.splitlines()[4].split()[:2]) == (0, ["hall", "go"])
