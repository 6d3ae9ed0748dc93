"""The base of every bandit algorithm, ours and users'."""

import contextlib
import copy
import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.arms import Arms, require_arms
from fastpac.bandits.entrants import Entrants
from fastpac.bandits.journal.journal import Journal
from fastpac.bandits.journal.terms import terms_of
from fastpac.bandits.machine import Program, Setup
from fastpac.bandits.race import Race
from fastpac.bandits.result import BanditResult
from fastpac.bandits.scale import CALLED_ROUNDS, MAX_ARMS, Scale
from fastpac.bandits.search import Search
from fastpac.bandits.simulation import Simulation
from fastpac.core import checks, seeds
from fastpac.core.counts import NO_BOUND, SampleBound
from fastpac.core.errors import InputError, InputTypeError


@dataclass(frozen=True, kw_only=True)
class BanditAlgorithm:
    """A way to find an arm within `epsilon` of the best, with probability at least 1 - `delta`.

    To write your own, subclass this and define `search`. Its results are certified only if the
    class sets `proof` to where its guarantee is proved; on Gaussian arms it must also set
    `sub_gaussian = True`, to say that the proof does not need bounded scores.

    Examples
    --------
    >>> class Mine(fp.BanditAlgorithm):
    ...     def search(self, n_arms, rng):
    ...         sums = yield range(n_arms), 1000
    ...         return sums.argmax(), sums.max() / 1000
    >>> result = Mine().run(fp.BernoulliArms([0.2, 0.8]), seed=0)
    >>> result.arm, result.samples, result.certified
    (1, 2000, False)
    """

    epsilon: float = 0.0
    delta: float = 0.05

    proof: ClassVar[str | None] = None
    sub_gaussian: ClassVar[bool] = False
    _shares_items: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A new search is a new algorithm, which an inherited proof does not cover.
        depth = next(i for i, base in enumerate(cls.__mro__) if "search" in vars(base))
        for claim in ("proof", "sub_gaussian"):
            if not any(claim in vars(base) for base in cls.__mro__[: depth + 1]):
                setattr(cls, claim, getattr(BanditAlgorithm, claim))

    def __post_init__(self) -> None:
        checks.store(
            self,
            epsilon=checks.positive("epsilon", self.epsilon, or_zero=True),
            delta=checks.chance("delta", self.delta),
        )

    def search(self, n_arms: int, rng: np.random.Generator) -> Search:
        """Yield `(arms, pulls)` to receive each arm's sum of scores; return `(arm, value)`.

        `pulls` is one count or one for each arm. Scores are scaled to [0, 1], and in here so are
        `self.epsilon` and the value returned.
        """
        raise InputTypeError(f"{type(self).__name__} does not define search(self, n_arms, rng)")

    def run(
        self, arms: Arms, *, seed: seeds.Seed = None, max_samples: int | None = None
    ) -> BanditResult:
        """Run once on simulated arms. A run that `max_samples` cuts short is not certified."""
        setup = self._setup(require_arms(arms)._scale, arms.means, seed, max_samples)
        board = Simulation(setup, arms, 1).make([range(1)], lambda finished: None)
        return setup.result(board, arms.candidates)

    def start(
        self,
        candidates: Any,
        *,
        items: Any = None,
        population: bool = False,
        bounds: tuple[float, float] = (0, 1),
        minimize: bool = False,
        seed: seeds.Seed = None,
        max_samples: int | None = None,
        journal: str | os.PathLike[str] | None = None,
    ) -> Race:
        """Begin a `Race` among a number, list or mapping of candidates; see `select_best`."""
        return self._start(
            candidates, items, population, bounds, minimize, seed, max_samples, journal, None
        )

    def _start(
        self,
        candidates: Any,
        items: Any,
        population: bool,
        bounds: tuple[float, float],
        minimize: bool,
        seed: seeds.Seed,
        max_samples: int | None,
        journal: str | os.PathLike[str] | None,
        command: str | None,
    ) -> Race:
        """The journal records the `command` that makes the scores, if one does."""
        entrants = Entrants.of("candidates", candidates, MAX_ARMS)
        test_set = None if items is None else Entrants.of("items", items, MAX_ARMS)
        shared = test_set is not None and self._kind._shares_items
        if checks.flag("population", population) and not shared:
            raise InputError("population=True needs items, and PairedBetting as the algorithm")
        low, high = bounds = checks.interval("bounds", bounds)
        scale = Scale(
            len(entrants),
            low,
            high - low,
            default_rounds=CALLED_ROUNDS,
            flipped=checks.flag("minimize", minimize),
            n_items=len(test_set) if test_set is not None and shared else None,
            population=population,
        )
        setup = self._setup(scale, None, seed, max_samples)
        if journal is None:
            return Race(setup, entrants, test_set, bounds, None)

        terms = partial(terms_of, self, bounds, scale)
        with contextlib.ExitStack() as on_failure:
            book = on_failure.enter_context(contextlib.closing(Journal(journal, command)))
            seed_given = isinstance(seed, int | np.integer)
            seed = book.enter(entrants, test_set, terms, setup.seed, seed_given=seed_given)
            race = Race(replace(setup, seed=seed), entrants, test_set, bounds, book)
            on_failure.pop_all()
        return race

    @property
    def _kind(self) -> "type[BanditAlgorithm]":
        """Whose hooks apply: with a user's `search`, none of a built-in parent's."""
        return type(self) if type(self).search is BanditAlgorithm.search else BanditAlgorithm

    def _known_bound(self, scale: Scale, means: NDArray[np.float64] | None) -> SampleBound:
        return self._kind._sample_bound(self, scale, means)

    def _setup(
        self,
        scale: Scale,
        means: NDArray[np.float64] | None,
        seed: seeds.Seed,
        max_samples: int | None,
    ) -> Setup:
        budget = checks.budget(max_samples)
        program = self._kind._program(self, scale, budget)
        proved = (
            bool(self.proof) and (scale.bounded or self.sub_gaussian) and self._proof_applies(means)
        )
        return Setup(program, scale, budget, proved, self.epsilon, self.delta, seeds.resolve(seed))

    def _program(self, scale: Scale, budget: int | None) -> Program:
        """The machine to run. Built-in algorithms return a compiled one."""
        scaled = copy.copy(self)
        checks.store(scaled, epsilon=scale.unit_epsilon(self.epsilon))
        return Program(search=scaled.search)

    def _proof_applies(self, means: NDArray[np.float64] | None) -> bool:
        """False if a setting, or the true means where known, break an assumption of the proof."""
        return True

    def _value_pulls(self, scale: Scale) -> int | None:
        """The pulls in all that put the winner's mean within epsilon of the best mean.

        0 if the value reported already is; None if nothing is proved of it.
        """
        return None

    def _sample_bound(self, scale: Scale, means: NDArray[np.float64] | None) -> SampleBound:
        return NO_BOUND


def require_algorithm(algorithm: object) -> BanditAlgorithm:
    if not isinstance(algorithm, BanditAlgorithm):
        raise InputTypeError(
            f"algorithm must be one such as fp.Naive(epsilon=0.1), not {checks.brief(algorithm)}"
        )
    return algorithm


def make_algorithm(name: str, factory: Any, epsilon: float, delta: float) -> BanditAlgorithm:
    try:
        return require_algorithm(factory(epsilon=epsilon, delta=delta))
    except TypeError as error:
        raise InputTypeError(
            f"{name} must make an algorithm from an epsilon and a delta, as fp.Naive does, "
            f"but {checks.brief(factory)} failed: {error}"
        ) from None
