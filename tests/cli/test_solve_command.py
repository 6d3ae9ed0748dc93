import pandas as pd
import pytest

import fastpac as fp


def test_each_criterion(cli_json):
    assert cli_json("solve", "forest", "--gamma", 0.9)["start_value"] == pytest.approx(26.244)
    assert cli_json("solve", "forest", "--average")["gain"] == pytest.approx([3.24] * 3)
    assert cli_json("solve", "forest", "--horizon", 2)["policy"] == [[0, 0, 0], [0, 1, 0]]
    lake = cli_json("solve", "gym:FrozenLake-v1:is_slippery=false", "--gamma", 0.5)
    assert lake["start_value"] == pytest.approx(0.5**5)


def test_labels_are_shown_and_stay_text(cli, tmp_path):
    model, out = tmp_path / "model.csv", tmp_path / "out.csv"
    fp.MDP([[[0, 1]], [[0, 1]]], [1, 0], terminal=[1], states=["=A1", "[red]end"]).to_csv(model)
    status, shown, _ = cli("solve", model, "--gamma", 1, "--out", out)
    assert (status, "[red]end" in shown, "(terminal)" in shown) == (0, True, True)
    assert out.read_text().splitlines() == ["state,action,value", "'=A1,0,1.0", "[red]end,,0.0"]


def test_a_large_model_is_summarised_and_written_whole(cli, tmp_path):
    shown = cli("solve", "grid-world:rows=20", "--horizon", 3, "--out", tmp_path / "all.csv")[1]
    assert "10 of 400 states" in shown
    assert pd.read_csv(tmp_path / "all.csv").groupby("step").size().tolist() == [400] * 3


def test_missing_the_tolerance_exits_with_3(cli):
    status, _, err = cli("solve", "grid_world", "--gamma", 0.99, "--max-iterations", 1)
    assert (status, "--max-iterations 1" in err) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["forest"], "--gamma"),
        (["forest", "--average", "--gamma", 0.9], "--average takes no"),
        (["forest", "--gamma", 1], "unbounded"),
        (["absent.csv", "--average"], "not a file"),
        (["forest:size=3", "--average"], "takes no size; it takes n_states"),
        (["forest:n_states=x", "--average"], "n_states"),
        (["gym:Nowhere-v0", "--average"], "cannot make"),
        (["forest", "--average", "--out", "absent/out.csv"], "cannot write"),
    ],
)
def test_bad_input_is_one_line(cli_error, arguments, cause):
    assert cause in cli_error("solve", *arguments)


def test_the_model_is_not_overwritten_under_another_spelling(cli_error, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    fp.models.forest().to_csv(tmp_path / "model.csv")
    assert "overwrite" in cli_error("solve", "~/model.csv", "--gamma", 0.9, "--out=~/model.csv")


def test_questions_about_a_goal(cli, cli_json, cli_error, tmp_path):
    moves, path = (
        [[[0, 1, 0], [0, 0.25, 0.75]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2],
        tmp_path / "m.umb",
    )
    fp.MDP(moves, [2, 0, 1], states=["a", "b", "c,d"], start="a").to_umb(path, sets={"home": ["b"]})
    assert cli_json("solve", path, "--reach", "home", "--minimize")["start_value"] == 0.25
    assert cli_json("solve", path, "--reach", "c,d", "--avoid", "a, b")["start_value"] == 0
    costs = cli_json("solve", path, "--to-goal", "b", "--minimize", "--reward", "reward")
    assert (costs["values"], costs["start_value"], costs["plus_infinite"]) == ([2, 0, None], 2, [2])
    shown = cli("solve", path, "--to-goal", "home", "--out", tmp_path / "out.csv")[1]
    assert "The total at the start is inf." in shown
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["state", "action", "total", "lower", "upper"]
    assert "its sets are 'home'" in cli_error("solve", path, "--reach", "Home")
    assert "--to-goal takes no --avoid" in cli_error(
        "solve", path, "--to-goal", "b", "--avoid", "a"
    )
    assert cli_json("solve", "forest", "--gamma", 0.9, "--minimize")["start_value"] == 0
