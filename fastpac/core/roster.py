"""The candidates and items of a race."""

import collections
import itertools
import json
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.digests import stable_digest
from fastpac.core.errors import InputError, InputTypeError


@dataclass(frozen=True)
class Roster:
    """`objects` are what gets evaluated; `names` are the same, unless a mapping gave others."""

    kind: str
    names: Sequence[Any]
    objects: Sequence[Any]

    @classmethod
    def of(cls, kind: str, given: Any, most: int) -> "Roster":
        if isinstance(given, numbers.Real):
            given = range(checks.whole(kind, given, least=0, most=most))
        if (
            isinstance(given, str | bytes)
            or not isinstance(given, Iterable)
            or hasattr(given, "columns")
        ):
            raise InputTypeError(
                f"{kind} must be a count, a list or a mapping, not {checks.brief(given)}"
            )
        names = (
            given[: most + 1]
            if isinstance(given, range)
            else tuple(itertools.islice(given, most + 1))
        )
        if not 0 < len(names) <= most:
            raise InputError(f"there must be from 1 to {most:,} {kind}")
        return cls(kind, names, tuple(given.values()) if isinstance(given, Mapping) else names)

    def __len__(self) -> int:
        return len(self.names)

    def keys(self, *, repeats: bool) -> list[str]:
        """Each name as JSON, in which 1, "1" and true differ. A repeat is numbered, if allowed."""
        keys, seen = [], collections.Counter[str]()
        for name in self.names:
            try:
                key = json.dumps(name, sort_keys=True, allow_nan=False, default=_from_numpy)
            except (TypeError, ValueError):
                raise InputTypeError(
                    f"a journal needs {self.kind} that are JSON values, or a {{name: object}} "
                    f"mapping; {checks.brief(name)} is neither"
                ) from None
            if seen[key] and not repeats:
                raise InputError(f"{checks.brief(name)} is among the {self.kind} twice")
            keys.append(f"{key}#{seen[key]}" if seen[key] else key)
            seen[key] += 1
        return keys

    def digests(self) -> Iterator[tuple[int, str]]:
        """The place and digest of each object that has a name of its own, and a stable digest."""
        if self.objects is not self.names:
            for place, value in enumerate(self.objects):
                if (digest := stable_digest(value)) is not None:
                    yield place, digest


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError
