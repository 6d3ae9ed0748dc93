"""How a journal keeps the scores that the user gave.

A digest of them ends their candidate's key. So other scores make another candidate, and an edit of
them voids no proof.
"""

import re

import numpy as np

from fastpac.core.arrays import Floats
from fastpac.core.digests import stable_digest
from fastpac.evaluation.journal.database import Database
from fastpac.evaluation.spec import EvaluationSpec

_WHOLE, _IN_PART = "@known", "@partly"
_ENDING = re.compile(rf"({_WHOLE}|{_IN_PART})(\w{{32}})$")


def store(file: Database, keys: list[str], spec: EvaluationSpec) -> list[str]:
    """Returns the candidates' keys, with their endings."""
    keys = list(keys)
    for arm, row in spec.known.items():
        digest = stable_digest(row)
        keys[arm] += f"{_WHOLE if arm in spec.whole else _IN_PART}{digest}"
        if file.path and not file.fact(f"row {digest}"):
            file.set_fact(f"row {digest}", row.tolist())
    return keys


def load(file: Database, keys: list[str], n_items: int) -> dict[int, Floats]:
    return {
        arm: np.array(file.fact(f"row {ending[2]}"), float).reshape(n_items)
        for arm, key in enumerate(keys)
        if (ending := _ENDING.search(key))
    }


def is_whole(key: str) -> bool:
    return (ending := _ENDING.search(key)) is not None and ending[1] == _WHOLE
