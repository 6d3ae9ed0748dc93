from concurrent.futures import ThreadPoolExecutor

import pytest

import fastpac as fp


@pytest.fixture
def race():
    return fp.Naive(epsilon=1, tight=True).start(["a", "b"], seed=0)  # four pulls of each


def test_ask_goes_round_the_arms_and_is_empty_while_waiting(race):
    pulls = race.ask(3) + race.ask(100)
    assert [(pull.id, pull.candidate, pull.item) for pull in pulls[:2]] == [
        (0, "a", None),
        (1, "b", None),
    ]
    assert (len(pulls), race.ask(1), race.done) == (8, [], False)


def test_a_pull_told_twice_or_never_asked_for(race):
    pull = race.ask(1)[0]
    race.tell(pull.id, 1)
    with pytest.raises(ValueError, match="already told"):
        race.tell(pull, 1)
    race.ask(1)
    for stranger in (5, fp.Naive(epsilon=1).start(2).ask(2)[1]):
        with pytest.raises(ValueError, match="never asked"):
            race.tell(stranger, 1)
    assert race.result.samples == 1


@pytest.mark.parametrize("score", [1.5, 10**400, float("nan"), None, "1"])
def test_a_bad_score_loses_nothing(race, score):
    pull = race.ask(1)[0]
    with pytest.raises(fp.FastpacError, match="arm 0"):
        race.tell(pull, score)
    race.tell(pull, 0.25)
    assert (race.result.value, race.result.samples) == (0.25, 1)


def test_a_failed_pull_is_asked_for_again_or_may_still_arrive(race):
    pulls = race.ask(8)
    race.fail(pulls[2])
    assert race.ask(8) == [pulls[2]]
    race.fail(pulls[3].id)
    for pull in pulls:
        race.tell(pull, pull.arm)
    assert (race.done, race.result.samples, race.ask(1)) == (True, 8, [])


def test_the_result_is_readable_at_any_time(race):
    before = race.result
    assert (before.samples, before.certified, before.stop_reason) == (0, False, "running")
    for pull in race.ask(3):
        race.tell(pull, pull.arm)
    assert (race.result.candidate, race.result.samples_per_arm.tolist()) == ("b", [2, 1])
    assert before.samples_per_arm.tolist() == [0, 0]


def test_a_tell_after_the_end_changes_nothing(race):
    for pull in race.ask(8):
        race.tell(pull, pull.arm)
    result = race.result
    race.tell(pull, 0)
    assert race.result == result


def test_a_huge_block_is_handed_out_lazily():
    assert len(fp.MedianElimination(epsilon=1e-5).start(3).ask(5)) == 5


def test_tells_from_many_threads():
    race = fp.SuccessiveElimination().start(3, bounds=(0, 2), noisy=False)
    with ThreadPoolExecutor(4) as pool:
        while not race.done:
            list(pool.map(lambda pull: race.tell(pull, pull.arm), race.ask(64)))
    assert (race.result.arm, race.result.value, race.result.certified) == (2, 2, True)


@pytest.mark.parametrize("candidates", [0, [], range(10**30), "ab", 2.5, None])
def test_bad_candidates(candidates):
    with pytest.raises(fp.FastpacError, match="candidates"):
        fp.Naive(epsilon=0.1).start(candidates)
