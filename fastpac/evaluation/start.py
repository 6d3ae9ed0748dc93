"""Which rule answers a question, and the start of its race."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from fastpac.bandits.algorithm import MAX_ADAPTIVE_ARMS, BanditAlgorithm, prepare
from fastpac.bandits.paired_betting import PairedBetting
from fastpac.core import checks, registry, seeds
from fastpac.core.errors import InputError
from fastpac.evaluation.duels import can_duel
from fastpac.evaluation.evidence import LEAST_DELTA, check_delta
from fastpac.evaluation.journal.journal import Journal, Store, opening
from fastpac.evaluation.journal.provenance import Provenance
from fastpac.evaluation.journal.terms import RaceTerms, terms_of
from fastpac.evaluation.question import Question
from fastpac.evaluation.questions.best import Best
from fastpac.evaluation.race import Course, Race
from fastpac.evaluation.rules.algorithm import AlgorithmRule
from fastpac.evaluation.rules.groups import ByGroups
from fastpac.evaluation.rules.importance import (
    NEEDS_A_TEST_SET,
    BestByImportance,
    ImportanceBetting,
    IntervalsByImportance,
)
from fastpac.evaluation.rules.in_order import InOrder
from fastpac.evaluation.rules.rule import Rule
from fastpac.evaluation.spec import EvaluationSpec

RuleMaker = Callable[[int, Journal | None], Rule]
"""Takes the seed and the journal."""


@dataclass(frozen=True)
class Request:
    """A question, and how it is to be answered."""

    question: Question
    max_samples: int | None
    seed: seeds.Seed
    algorithm: BanditAlgorithm | None = None
    """One that proves the best by itself. Without it, the question is judged on intervals."""
    is_default: bool = False
    """Whether the user left the algorithm to us."""
    arms: list[int] | None = None
    """If it is about these alone."""

    @classmethod
    def for_the_best(
        cls,
        algorithm: BanditAlgorithm,
        max_samples: int | None,
        seed: seeds.Seed,
        *,
        is_default: bool = False,
    ) -> "Request":
        question = Best(epsilon=algorithm.epsilon, delta=algorithm.delta)
        return cls(question, max_samples, seed, algorithm, is_default)

    @property
    def shares_items(self) -> bool:
        """Whether its rule can score a candidate's items in batches, and none of them twice."""
        return self.algorithm is None or self.algorithm._built_in._shares_items


def pairing_is_better(n_candidates: int, n_items: int) -> bool:
    """With few candidates to many items, little can be predicted, but pairs still cancel out."""
    return (
        n_items > n_candidates * min(3 * n_candidates, 35 + n_candidates / 2) or n_candidates <= 2
    )


def rule_maker(request: Request, spec: EvaluationSpec) -> RuleMaker:
    """It checks all that it can now, so that a refusal leaves a journal alone."""
    question, algorithm, budget = request.question, request.algorithm, request.max_samples
    if spec.members is not None and not spec.draws_afresh:
        largest = max(map(len, spec.members))
        if budget is not None and budget < largest:
            raise InputError(f"max_samples must allow for the largest group, of {largest:,} items")
        groups = spec.of_groups()
        inner = rule_maker(request, groups)
        return lambda seed, journal: ByGroups(
            spec, seed, budget, journal, Race(Course(groups, inner(seed, journal)), journal)
        )
    if spec.members is not None and spec.sigma is not None:
        raise InputError(
            "with groups, sigma is that of a group's mean, which does not cover a scorer that "
            "varies; give bounds= instead, or ask with population=True"
        )
    can_predict = spec.is_test_set and spec.sigma is None
    if algorithm is None:
        _check_bets("candidates", question, spec)
        takes_pairs = question.by_duels or (question.is_paired and not spec.whole)
        kind = IntervalsByImportance if can_predict and not takes_pairs else InOrder
        return partial(kind, question, spec, budget)
    if isinstance(algorithm, ImportanceBetting):
        if not can_predict:
            raise InputError(NEEDS_A_TEST_SET)
        _check_bets("arms", question, spec)
        return partial(BestByImportance, algorithm, spec, budget)
    if spec.known:
        raise InputError("known= needs the default algorithm, PairedBetting or ImportanceBetting")
    if spec.population and (spec.items is None or not request.shares_items):
        raise InputError("population=True needs items, and PairedBetting as the algorithm")
    scale = spec.scale(shares_items=request.shares_items)
    if request.shares_items and not scale.bounded:  # items or lost pulls would break its proof
        raise InputError(f"in a race, {type(algorithm).__name__} needs bounded scores, not a sigma")
    prepared = prepare(algorithm, scale, None, 0, budget)
    return partial(AlgorithmRule, registry.name_of(type(algorithm)), prepared, spec)


def _check_bets(who: str, question: Question, spec: EvaluationSpec) -> None:
    checks.whole(f"the number of {who}", len(spec.candidates), most=MAX_ADAPTIVE_ARMS)
    spec.scale().unit_epsilon(question.epsilon)
    check_delta(question.delta)


def start_race(
    request: Request,
    spec: EvaluationSpec,
    store: Store | None,
    provenance: Provenance | None = None,
    check: Callable[[Journal], None] | None = None,
) -> Race:
    """The journal must accept the scorer's `provenance`, and `check` may refuse the journal."""
    request = replace(request, max_samples=checks.budget(request.max_samples))
    seed = seeds.resolve(request.seed)
    rule_maker(_suited(request, spec), spec)
    with opening(store, provenance) as journal:
        course = _course(request, spec, seed, journal)
        if journal is not None and check is not None:
            check(journal)
        return Race(course, journal)


def _suited(request: Request, spec: EvaluationSpec) -> Request:
    """Importance betting needs fixed scores, so pairing takes its place if they vary.

    `PairedBetting` would pay for known scores, so the question's own duels take its place.
    """
    if spec.redraws_items and isinstance(request.algorithm, ImportanceBetting):
        question = request.question
        pairing = PairedBetting(epsilon=question.epsilon, delta=question.delta)
        request = replace(request, algorithm=pairing)
    is_paired = type(request.algorithm) is PairedBetting
    return replace(request, algorithm=None) if spec.known and is_paired else request


def _proofs(request: Request, spec: EvaluationSpec) -> tuple[Request, Request]:
    """With pairing, and without. They are the same if there is no choice."""
    question, paired, other = request.question, request, request
    if request.algorithm is None and can_duel(question, spec):
        paired = replace(request, question=replace(question, by_duels=True))
    if request.is_default and spec.is_test_set and question.delta >= LEAST_DELTA:
        importance = ImportanceBetting(epsilon=question.epsilon, delta=question.delta)
        other = replace(request, algorithm=importance)
    return paired, other


def _course(request: Request, spec: EvaluationSpec, seed: int, journal: Journal | None) -> Course:
    """The proof is chosen before the race has a score, and a journal keeps that choice."""
    given, budget = spec.noisy, request.max_samples
    with contextlib.nullcontext() if journal is None else journal.entering(spec) as keys:
        if given is None and spec.is_test_set and journal is not None and journal.knows_noise():
            spec = replace(spec, noisy=True)
        request = _suited(request, spec)
        proofs, n_items = _proofs(request, spec), len(spec.members or spec.items or ())
        pairs = not spec.is_test_set or _suits_pairing(spec, n_items)
        if journal is not None and keys is not None:
            terms = [terms_of(each.algorithm or each.question, spec, *keys) for each in proofs]
            pairs = _pairs_on(journal, terms[0], terms[1], n_items, pairs)
            seed = journal.enter(terms[not pairs], seed, request.seed, given)
        make_rule = rule_maker(proofs[not pairs], spec)
    if budget is None and spec.redraws_items:  # it need never end
        budget = max(1, len(spec.candidates) - len(spec.whole)) * len(spec.items or ())
    varying = replace(spec, noisy=True if spec.is_test_set else given)
    afresh = partial(_course, request, varying, seed, journal)
    return Course(spec, make_rule(seed, journal), budget, afresh)


def _suits_pairing(spec: EvaluationSpec, n_items: int) -> bool:
    """Against means that are known exactly, a lone candidate has nothing to cancel out."""
    n_arms = len(spec.candidates)
    if spec.whole and n_arms - len(spec.whole) < 2:
        return False
    in_part = sum(spec.known_counts[arm] for arm in spec.known if arm not in spec.whole)
    return pairing_is_better(n_arms, n_items) and bool(in_part < n_items)


def _pairs_on(
    journal: Journal, paired: RaceTerms, other: RaceTerms, n_items: int, by_shape: bool
) -> bool:
    """A race goes on under its own rule, and importance bets go on from race to race.

    Pairing must start afresh: a new candidate may be tuned on the first items of the old order.
    """
    races = [race.terms for race in journal.races()]
    for terms in reversed(races):
        if terms in (paired, other):
            return terms == paired
    if paired["scope"] != "items":
        return True
    if races and all(races[-1][name] == other[name] for name in ("algorithm", "items")):
        return False
    # Only importance betting counts in full the scores that lie outside its own order.
    return by_shape and journal.count_scores() < n_items
