"""What a journal says, read without changing it or waiting for its writer."""

import json
import os
from typing import TYPE_CHECKING

from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.core.errors import InputError
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.journal.database import Memory
from fastpac.evaluation.journal.journal import Journal, PastRace
from fastpac.evaluation.journal.terms import EXPECTED, SAMPLE, kind_stored_as
from fastpac.evaluation.named_values import NamedValues
from fastpac.evaluation.race import Course, Race
from fastpac.evaluation.spec import EvaluationSpec
from fastpac.evaluation.start import Request, rule_maker

if TYPE_CHECKING:
    import pandas as pd


class JournalSnapshot:
    """The journal as it was at one moment. All work is on a copy in memory."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._copy = Memory(path)
        self.path = self._copy.path
        files = [os.path.realpath(self.path) + ending for ending in ("", "-wal")]
        self.written = max(os.path.getmtime(file) for file in files if os.path.exists(file))
        self.races = Journal(self._copy).races()

    def standing(self, race: PastRace) -> Answer | None:
        """Its answer so far; None if that needs the user's own algorithm or list of items."""
        journal, terms = Journal(self._copy), race.terms
        try:
            name, options = terms["algorithm"]
            if (kind := kind_stored_as(name)) is None or not journal.reopen(race):
                return None
            method = kind(epsilon=terms["epsilon"], delta=terms["delta"], **options)
            low, high, *sigma = terms["bounds"]
            names, cells = [name_of(key) for key in terms["candidates"]], journal.cells
            spec = EvaluationSpec(
                NamedValues("candidates", names, names),
                None if cells is None else NamedValues("items", cells, cells),
                terms["scope"] == SAMPLE,
                (low, high),
                terms["minimize"],
                sigma[0] if sigma else None,
                journal.members,
                noisy=terms["scope"] == EXPECTED
                or (None if race.noisy is None else bool(race.noisy)),
                known=journal.known,
                known_means=journal.known_means(),
            )
        except (TypeError, ValueError, KeyError) as error:
            if isinstance(error, InputError) and "damaged" in str(error):
                raise
            raise journal.damaged("the terms of a race cannot be read") from None
        if isinstance(method, BanditAlgorithm):
            # A budget is not on record, and the default one might be too small.
            request = Request.for_the_best(method, 2**53, race.seed)
        else:
            request = Request(method, None, race.seed)
        return Race(Course(spec, rule_maker(request, spec)(race.seed, journal)), journal).answer()

    def scores(self) -> "pd.DataFrame":
        """A row for each score. A candidate or item whose value was edited has its digest too."""
        import pandas as pd

        rows = [
            (_label(candidate), _label(item), score, bool(failed))
            for candidate, item, score, failed in Journal(self._copy).all_scores()
        ]
        return pd.DataFrame(rows, columns=["candidate", "item", "score", "failed"])


def name_of(key: str) -> object:
    """The name that a key of the journal starts with."""
    return json.JSONDecoder().raw_decode(key)[0]


def _label(key: str) -> str:
    if key.startswith("#"):  # the number of a draw, and then its item if it has one
        *number, key = key[1:].split("#", 2)
        if len(number) < 2:
            return "#".join([*number, key])
    name, end = json.JSONDecoder().raw_decode(key)
    return (name if isinstance(name, str) else key[:end]) + key[end:]
