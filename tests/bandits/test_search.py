"""Users' own algorithms."""

import pytest

import fastpac as fp

ARMS = fp.TableArms([[0.25, 1.0, 0.5]])


def algorithm(search, base=fp.BanditAlgorithm, **attributes):
    return type("Mine", (base,), {"search": search, **attributes})(epsilon=0.1)


def once(request, answer=(0, 0.5)):
    def search(self, n_arms, rng):
        yield request
        return answer

    return search


def test_counts_may_differ_and_arms_repeat():
    def search(self, n_arms, rng):
        sums = yield [2, 0, 2, 1, 1, 1, 1, 0], [4, 8, 2, 2, 2, 2, 2, 0]
        assert sums.tolist() == [2, 2, 1, 2, 2, 2, 2, 0]
        assert (yield 1, 3).tolist() == [3]
        return 1, 1.0

    assert algorithm(search).run(ARMS).samples_per_arm.tolist() == [8, 11, 6]


def test_only_a_declared_proof_certifies():
    search, gaussian = once((range(3), 1)), fp.GaussianArms([0, 1, 2], 1)
    assert algorithm(search).run(ARMS).stop_reason == "unproved"
    assert algorithm(search, proof="mine").run(ARMS).certified
    assert not algorithm(search, proof="mine").run(gaussian).certified
    derived = algorithm(search, base=fp.Naive).run(ARMS)
    assert (derived.samples, derived.certified) == (3, False)


def test_at_a_spent_budget_the_leader_is_among_all_arms():
    def search(self, n_arms, rng):
        yield range(n_arms), 1
        while True:
            yield [0], 1

    assert algorithm(search).run(ARMS, max_samples=20).arm == 1


def idle(self, n_arms, rng):
    while True:
        yield [], 1


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        (once(([3], 1)), "from 0 to 2, not 3"),
        (once(([-1], 1)), "not -1"),
        (once(([True, False, True], 1)), "mask"),
        (once(([0], 1.5)), "whole numbers"),
        (once(([0], 2**70)), "whole numbers"),
        (once(([0] * 2000, 2**53)), r"2\^62"),
        (once(([0, 1], [1, 2, 3])), "2 arms but 3 counts"),
        (once(5), r"yield \(arms, pulls\)"),
        (once(([0], 1), answer=1), r"return \(arm, value\)"),
        (once(([0], 1), answer=(7, 0.5)), "at most 2"),
        (lambda self, n_arms, rng: (0, 0.5), "generator"),
        (idle, "no pulls"),
    ],
)
def test_mistakes_are_named(search, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        algorithm(search).run(ARMS)


def test_no_claim_is_inherited_past_a_new_search():
    mixin = type("Guess", (), {"search": once((range(3), 1))})
    assert not type("Mine", (mixin, fp.Naive), {})(epsilon=0.1).run(ARMS).certified
    bounded_only = algorithm(once((range(3), 1)), base=fp.Naive, proof="mine")
    assert not bounded_only.run(fp.GaussianArms([0, 1, 2], 1)).certified


def test_gaussian_scaling_does_not_reveal_the_best_mean():
    def search(self, n_arms, rng):
        sums = yield [0, 1], 10**12
        assert sums / 10**12 == pytest.approx([1.5, 3.5], abs=1e-4)
        return 1, sums[1] / 10**12

    assert algorithm(search).run(fp.GaussianArms([3, 7], 1), seed=0).value == pytest.approx(7)
