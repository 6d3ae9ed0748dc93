import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastpac as fp
from tests.twins.mdps import random_dense

HEADER = "state,action,next_state,probability,reward\n"
CLEAN = HEADER + "0,0,0,0.5,1\n0,0,1,0.5,-2\n1,0,0,1,0\n"
FORMAT_1 = (
    "state,action,next_state,probability,reward,terminated,start,fastpac_format\n"
    "'=home,,,,,,,1\naway,,,,,,1.0,\nend,,,,,,,\n,idle,,,,,,\n,go,,,,,,\n"
    "'=home,go,end,1.0,2.0,1,,\naway,go,'=home,1.0,-0.5,0,,\n"
)


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "model.csv").write_text(text, encoding="utf-8")
        return fp.read_mdp(tmp_path / "model.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        '"idstatefrom","idaction","idstateto","probability","reward"\n' + CLEAN[len(HEADER) :],
        "My model\n\nReward;Next State;STATE;Probability;Action\n"
        "0;0;1;1;0\n\n1;0;0;0,5;0\n-2;1;0;0,5;0",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  ").replace("0.5", "50%"),
        HEADER + "0,0,0,0.25,1\n0,0,1,0.5,-2\n1,0,0,1,0\n0,0,0,0.25,1\n1,0,1,0,7\n",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == read(CLEAN)


def test_labels(read):
    assert read(HEADER + "10,b,2,1,0\n2,a,10,1,0\n").states == (2, 10)
    assert read(HEADER + "NA,b,01,1,0\n01,a,NA,1,0\n").states == ("NA", "01")


def test_a_state_entered_only_at_the_end_needs_no_rows(read):
    mdp = read(HEADER[:-1] + ",Terminated\nhere,go,goal,0.5,1,TRUE\nhere,go,here,0.5,0,\n")
    assert fp.solve(mdp, 1).values.tolist() == [1, 0]


def test_format_1_stays_readable(read):
    mdp = read(FORMAT_1)
    assert (mdp.states, mdp.actions) == (("=home", "away", "end"), ("idle", "go"))
    assert (mdp.start.tolist(), fp.solve(mdp, 1).values.tolist()) == ([0, 1, 0], [2, 1.5, 0])


LABELS = st.text(max_size=4) | st.integers(-3, 9) | st.sampled_from(["=1+1", "1.0", "'x", "a;b\n"])


@pytest.mark.filterwarnings("ignore:the rewards of terminal states")
@settings(max_examples=150)
@given(st.integers(0, 10**6), st.data())
def test_what_is_written_reads_back_equal(tmp_path_factory, seed, data):
    dense, rng = random_dense(seed), np.random.default_rng(seed)
    size, n_actions = dense.available.shape
    states, actions = (
        data.draw(st.none() | st.lists(LABELS, min_size=count, max_size=count, unique_by=str))
        for count in (size, n_actions)
    )
    weights = dense.transitions * rng.uniform(0.1, 1, dense.transitions.shape)
    mdp = fp.MDP(
        np.round(weights / weights.sum(axis=2, keepdims=True), 7),
        dense.payoffs * np.pi,
        available=dense.available,
        terminal=dense.ends if seed % 2 else np.arange(size) % 3 == 1,
        start=rng.dirichlet(np.ones(size)) if seed % 3 else size - 1,
        states=states,
        actions=actions,
    )
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    mdp.to_csv(path)
    assert fp.read_mdp(path) == mdp
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(row[0].startswith(("=", "+", "@", "\t")) for row in csv.reader(file))


def test_a_gymnasium_model_reads_back_equal(tmp_path):
    mdp = fp.MDP.from_gymnasium("Taxi-v4")
    mdp.to_csv(tmp_path / "taxi.csv")
    assert fp.read_mdp(tmp_path / "taxi.csv") == mdp


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("state,action,next_state,probability\n0,0,0,1\n", "no column reward"),
        ("a,b\n1,2\n", "found no header"),
        (HEADER + "0,0,1,1,0\n", "state 1 has no action"),
        (HEADER + "x,go,x,0.7,0\n", "state 'x', action 'go': .* 0.7"),
        (HEADER + "0,0,0,half,0\n", "row 2, column 'probability'"),
        (HEADER + "0,,0,1,0\n", "row 2, column 'action' is empty"),
        (HEADER[:-1] + ",done\n0,0,0,1,0,2\n", "1 or 0"),
        (FORMAT_1.replace(",1\n", ",2\n", 1), "newer fastpac"),
    ],
)
def test_bad_files_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_other_spellings_of_ids_and_endings(read, tmp_path):
    table = np.array([[1, 0, 0, 1, 5, 1], [0, 0, 1, 1, 1, 0]])
    np.savetxt(tmp_path / "saved.csv", table, delimiter=",", header=HEADER[:-1] + ",is_terminal")
    assert fp.solve(fp.read_mdp(tmp_path / "saved.csv"), 0.9).values == pytest.approx([5.5, 5])


def test_a_frame_keeps_the_start():
    assert fp.read_mdp(fp.models.river_swim().to_frame()) == fp.models.river_swim()


@pytest.mark.parametrize(
    "labels",
    [("1,0", "0,0"), ("0.0", "1.0"), ("01", "10"), ("+1", "1"), ("0", "-0"), ("1.1", "1.10")],
)
def test_labels_stay_as_written(read, labels):
    assert (
        read(HEADER + '"{0}",go,"{1}",1,1\n"{1}",go,"{0}",1,0\n'.format(*labels)).states == labels
    )


def test_one_number_in_two_spellings_is_one_state(read):
    with pytest.warns(fp.InputWarning, match="the same number are joined"):
        assert read(CLEAN.replace("1,0,0,1", "1.0,0,0.0,1")) == read(CLEAN)


def test_a_column_is_used_or_gets_a_notice(read):
    text = HEADER[:-1] + ",{}\na,go,b,1,1,0\nb,go,a,1,1,1\n"
    assert fp.solve(read(text.format("Terminates")), 0.9).values[0] == pytest.approx(1.9)
    with pytest.warns(fp.InputWarning, match="passed over 'game_over'.*terminated"):
        read(text.format("game_over"))


def spread(chances):
    return HEADER + "".join(f"s,go,s,{chance},1\n" for chance in chances.split())


@pytest.mark.parametrize(
    "chances",
    ["0.3333 0.3333 0.3333", "0.67 0.17 0.17", "33.3% 33.3% 33.3%", "0.5 " + "0.1667 " * 3],
)
def test_printed_digits_may_explain_a_miss(read, chances):
    with pytest.warns(fp.InputWarning, match="printed digits explain"):
        assert fp.solve(read(spread(chances)), 0.9).values == pytest.approx([10])


@pytest.mark.parametrize(
    "chances", ["0.3333 0.3333 0.3330", "0.5000 0.4900", "0.7 0.1 0.1", "0.5 0.3333 0.1333", "1 1"]
)
def test_a_larger_miss_is_refused(read, chances):
    with pytest.raises(ValueError, match="probabilities sum to"):
        read(spread(chances))
