"""Which rule runs a selection, and the start of its race."""

import os
from dataclasses import replace
from typing import Any

from fastpac.bandits.algorithm import BanditAlgorithm, make_algorithm, prepare_race
from fastpac.bandits.entry import Entry
from fastpac.bandits.paired_betting import PairedBetting
from fastpac.bandits.terms import terms_of
from fastpac.core import checks, registry, seeds
from fastpac.core.errors import InputError
from fastpac.core.names import key
from fastpac.io.journal.journal import Journal, opening
from fastpac.selection import importance
from fastpac.selection.importance import ImportanceBetting
from fastpac.selection.scored import ScoredAlgorithmRace, ScoredRace
from fastpac.selection.table_race import TableRace


def pairing_is_better(n_candidates: int, n_items: int) -> bool:
    """With few candidates to many items, little can be predicted, but pairs still cancel out."""
    return (
        n_items > n_candidates * min(3 * n_candidates, 35 + n_candidates / 2) or n_candidates <= 2
    )


def find(name: str) -> Any:
    """`ImportanceBetting` is not in the registry, since it cannot run on simulated arms."""
    is_importance = key(name) == key(TableRace.rule)
    return ImportanceBetting if is_importance else registry.find_algorithm(name, registry.BANDIT)


def with_settings(algorithm: Any, **given: float | None) -> BanditAlgorithm:
    settings = {name: value for name, value in given.items() if value is not None}
    if isinstance(algorithm, BanditAlgorithm):
        for name, value in settings.items():
            if getattr(algorithm, name) != value:
                raise InputError(
                    f"{name}={value} differs from the algorithm's own; pass its class instead"
                )
        return algorithm
    defaults = {"epsilon": 0.0, "delta": 0.05}
    return make_algorithm("algorithm", algorithm or PairedBetting, **defaults | settings)


def start(
    algorithm: BanditAlgorithm,
    entry: Entry,
    *,
    is_default: bool,
    seed: seeds.Seed,
    max_samples: int | None,
    journal: str | os.PathLike[str] | None = None,
    command: str | None = None,
) -> ScoredRace:
    """If the `algorithm` is only the default, a test set may get the other rule.

    The journal records the `command` that makes the scores, if one does.
    """
    resolved, budget, prepared = seeds.resolve(seed), checks.budget(max_samples), None
    if isinstance(algorithm, ImportanceBetting):
        importance.check_importance(algorithm, entry)
    else:
        prepared = prepare_race(algorithm, entry, resolved, budget)
    may_change = is_default and entry.is_test_set and algorithm.delta >= 1e-200
    other = ImportanceBetting(epsilon=algorithm.epsilon, delta=algorithm.delta)
    pairs = pairing_is_better(len(entry.candidates), len(entry.items or ()))
    with opening(journal, command) as book:
        if book is None:
            algorithm = other if may_change and not pairs else algorithm
        else:
            with book.entering(entry.candidates, entry.items) as keys:
                if may_change:
                    paired, single = (terms_of(each, entry, *keys) for each in (algorithm, other))
                    pairs = _pairs_on(book, paired, single, len(entry.items or ()), pairs)
                    algorithm = algorithm if pairs else other
                resolved = book.enter(terms_of(algorithm, entry, *keys), resolved, seed)
        if prepared is None or algorithm is other:
            return TableRace(entry, algorithm.epsilon, algorithm.delta, resolved, budget, book)
        race = ScoredAlgorithmRace(replace(prepared, seed=resolved), entry, book)
        race.rule = registry.name_of(type(algorithm))
        return race


def _pairs_on(
    journal: Journal, paired: dict[str, Any], other: dict[str, Any], n_items: int, by_shape: bool
) -> bool:
    """A race goes on under its own rule, and importance bets go on from race to race.

    Pairing must start afresh: a new candidate may be tuned on the first items of the old order.
    """
    races = [race.terms for race in journal.races()]
    for terms in reversed(races):
        if terms in (paired, other):
            return terms == paired
    if races and all(races[-1][name] == other[name] for name in ("algorithm", "items")):
        return False
    # Only importance betting counts in full the scores that lie outside its own order.
    return by_shape and journal.count_scores() < n_items
