"""What is evaluated: the candidates, the items, and how their scores are read."""

import functools
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from fastpac.bandits.arms.scale import CALLED_ROUNDS, MAX_ARMS, Scale, Scores
from fastpac.core import checks
from fastpac.core.arrays import Floats, Ints
from fastpac.core.errors import InputError, InputTypeError
from fastpac.core.names import listing
from fastpac.evaluation.named_values import NamedValues

_NO_BOUNDS = (-1e100, 1e100)


@dataclass(frozen=True)
class EvaluationSpec:
    candidates: NamedValues
    items: NamedValues | None
    population: bool
    bounds: tuple[float, float]
    minimize: bool
    sigma: float | None = None
    members: list[list[int]] | None = None
    """The places of each group's items."""
    costs: Floats | None = None
    noisy: bool | None = False
    """Whether two calls on a cell may differ; None while that is to be found out."""
    has_copies: bool = False
    """Whether the groups are those of equal items."""
    known: Mapping[int, Floats] = field(default_factory=dict)
    """By arm, the scores that the user gave for each item; NaN where there is none."""
    known_means: Floats | None = None
    """Of each item, over all the known candidates. They guide the draws, and prove nothing."""

    @classmethod
    def of(
        cls,
        candidates: object,
        items: object,
        population: object,
        bounds: object,
        minimize: object,
        sigma: object = None,
        groups: object = None,
        costs: object = None,
        noisy: object = False,
    ) -> "EvaluationSpec":
        spec = cls(
            NamedValues.of("candidates", candidates, MAX_ARMS),
            None if items is None else NamedValues.of("items", items, MAX_ARMS),
            checks.flag("population", population),
            score_bounds(bounds, sigma),
            checks.flag("minimize", minimize),
            None if sigma is None else checks.number("sigma", sigma),
            noisy=checks.flag_or_none("noisy", noisy),
        )
        if groups is not None:
            if spec.items is None:
                raise InputError("groups= gives a label for each item, so it needs items")
            if isinstance(groups, str) and (columns := list(getattr(items, "columns", ()))):
                if groups not in columns:
                    raise InputError(f"groups={groups!r} is none of the columns {listing(columns)}")
                groups = cast(Any, items)[groups].tolist()
            spec = replace(spec, members=members_of(spec.items.aligned("groups", groups)))
        elif spec.population and spec.items is not None and (copies := spec.items.copies()):
            spec = replace(spec, members=copies, has_copies=True)
        return spec.with_costs(costs)

    def with_costs(self, costs: object, n_listed: int | None = None) -> "EvaluationSpec":
        """Those after the first `n_listed` are never called, and without a price have NaN."""
        if costs is None:
            return self
        names, priced = self.candidates.names, list(range(len(self.candidates)))
        if n_listed is not None and hasattr(costs, "keys"):
            priced = [arm for arm in priced if arm < n_listed or names[arm] in cast(Any, costs)]
        elif isinstance(costs, Sized) and len(costs) == n_listed:
            priced = priced[:n_listed]
        prices = np.full(len(names), np.nan)
        prices[priced] = checks.vector(
            "costs", self.candidates.among(priced).aligned("costs", costs)
        )
        if (least := np.nanmin(prices)) < 0:
            raise InputError(f"costs must be 0 or more, not {least:g}")
        return replace(self, costs=prices)

    @functools.cached_property
    def known_counts(self) -> Ints:
        """Of each arm's known scores."""
        counts = np.zeros(len(self.candidates), np.int64)
        counts[list(self.known)] = [np.count_nonzero(~np.isnan(row)) for row in self.known.values()]
        return counts

    @functools.cached_property
    def whole(self) -> dict[int, Floats]:
        """The known rows that lack no score. Their arms are never called."""
        return {arm: row for arm, row in self.known.items() if self.known_counts[arm] == len(row)}

    def by_group(self, row: Floats) -> Floats:
        return row if self.members is None else group_means(self.members, [row])[0]

    @property
    def is_test_set(self) -> bool:
        """Whether the question is about one fixed table of scores."""
        return self.items is not None and not (self.population or self.noisy)

    @property
    def draws_afresh(self) -> bool:
        """Whether every pull is a new call. Items, if there are any, are drawn with replacement."""
        return self.items is None or bool(self.noisy and not self.population)

    @property
    def redraws_items(self) -> bool:
        """Whether the question is about the expected scores on these items."""
        return self.draws_afresh and self.items is not None

    @property
    def is_steady(self) -> bool:
        """Whether a call that is made again is taken to give the same score."""
        return self.is_test_set or self.noisy is False

    @property
    def scope(self) -> str:
        return "population" if self.items is None or self.population else "items"

    @property
    def is_of_groups(self) -> bool:
        return self.items is not None and self.items.kind == "groups"

    def with_items(self, count: int, members: list[list[int]] | None = None) -> "EvaluationSpec":
        return replace(self, items=NamedValues.of("items", count, count), members=members)

    def describe(self, arm: int, place: int) -> str:
        name = self.candidates.names[arm]
        text = f"arm {arm}" + f" ({checks.brief(name)})" * (str(name) != str(arm))
        if self.items is not None:
            text += f" on item {checks.brief(self.items.names[place])}"
        return text

    @property
    def widest_gap(self) -> float:
        """The epsilon that holds with no proof at all."""
        return self.bounds[1] - self.bounds[0] if self.sigma is None else np.inf

    def of_groups(self) -> "EvaluationSpec":
        """With each group as one item."""
        groups = range(len(self.members or ()))
        return replace(
            self,
            items=NamedValues("groups", groups, groups),
            members=None,
            known={arm: self.by_group(row) for arm, row in self.whole.items()},
            known_means=None if self.known_means is None else self.by_group(self.known_means),
        )

    def among(self, arms: list[int]) -> "EvaluationSpec":
        costs = None if self.costs is None else self.costs[arms]
        known = {place: self.known[arm] for place, arm in enumerate(arms) if arm in self.known}
        return replace(self, candidates=self.candidates.among(arms), costs=costs, known=known)

    def by_position(self) -> "EvaluationSpec":
        items = self.items and self.items.by_position()
        return replace(self, candidates=self.candidates.by_position(), items=items)

    def _span(self) -> tuple[float, float]:
        """The low end and the width. Scores with a sigma become 1/2-sub-Gaussian."""
        low, high = self.bounds
        return (low, high - low) if self.sigma is None else (0.0, 2 * self.sigma)

    def scale(self, *, shares_items: bool = True) -> Scale:
        shares_items &= self.items is not None
        return Scale(
            len(self.candidates),
            *self._span(),
            bounded=self.sigma is None,
            default_rounds=CALLED_ROUNDS,
            flipped=self.minimize,
            n_items=len(self.items or ()) if shares_items and not self.draws_afresh else None,
            population=self.population or (shares_items and self.draws_afresh),
        )

    def differ(self, score: float, other: float) -> bool:
        """By more than the rounding of single precision."""
        size, width = max(abs(score), abs(other)), self._span()[1]
        return abs(score - other) > 1e-5 * min(width, size) + 1e-8 * min(width, 1) + 1e-12 * size

    def unit(self, score: Scores) -> Scores:
        """Checked scores as kernels see them."""
        low, width = self._span()
        unit = (score - low) / width
        return 1 - unit if self.minimize else unit


def score_bounds(bounds: object, sigma: object) -> tuple[float, float]:
    """The range that a score must lie in. With a `sigma`, that is next to none."""
    limits = checks.interval("bounds", bounds)
    if sigma is None:
        return limits
    if limits != (0, 1):
        raise InputError("give bounds= or, for scores with no bounds, sigma=; not both")
    if not 1e-100 < checks.positive("sigma", sigma) < 1e100:
        raise InputError(f"sigma={sigma:g} is out of all proportion")
    return _NO_BOUNDS


def group_means(members: list[list[int]], rows: list[Floats]) -> list[Floats]:
    sizes = np.array(list(map(len, members)))
    places, starts = np.concatenate(members), sizes.cumsum() - sizes
    return [np.add.reduceat(row[places], starts) / sizes for row in rows]


def members_of(labels: list[object]) -> list[list[int]]:
    members: dict[object, list[int]] = {}
    for place, label in enumerate(labels):
        try:
            members.setdefault(label, []).append(place)
            is_missing = label is None or bool(label != label)
        except TypeError:
            raise InputTypeError(f"{checks.brief(label)} cannot be the label of a group") from None
        if is_missing:
            raise InputError(f"groups has no label for the item at position {place}")
    return list(members.values())
