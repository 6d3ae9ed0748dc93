"""The candidates or the items, with their names."""

import collections
import functools
import itertools
import json
import numbers
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fastpac.core import checks
from fastpac.core.digests import stable_digest
from fastpac.core.errors import InputError, InputTypeError
from fastpac.core.names import listing

if TYPE_CHECKING:
    import pandas as pd

_Value = TypeVar("_Value")


class FrameRows(Sequence[Any]):
    """Each row is made when it is asked for, as a Series whose cells keep their types."""

    def __init__(self, frame: "pd.DataFrame") -> None:
        self._frame = frame.astype(object)

    def __len__(self) -> int:
        return len(self._frame)

    def __getitem__(self, place: Any) -> Any:
        rows = self._frame.iloc[place]
        return FrameRows(rows) if isinstance(place, slice) else rows

    def records(self) -> Iterator[dict[object, object]]:
        rows = self._frame.itertuples(index=False, name=None)
        return map(dict, map(functools.partial(zip, list(self._frame)), rows))


@dataclass(frozen=True)
class NamedValues:
    """`objects` are what gets evaluated; `names` are the same, unless a mapping gave others."""

    kind: str
    names: Sequence[Any]
    objects: Sequence[object]
    positions: Sequence[int] | None = None
    """If given, a store that lasts no longer than these objects knows them by these."""

    @classmethod
    def of(cls, kind: str, given: object, most: int) -> "NamedValues":
        if isinstance(given, numbers.Real):
            given = range(checks.whole(kind, given, least=0, most=most))
        if hasattr(given, "itertuples"):
            return replace(cls.of(kind, given.index, most), objects=FrameRows(given))  # type: ignore[attr-defined]
        if (
            isinstance(given, str | bytes)
            or not isinstance(given, Iterable)
            or hasattr(given, "columns")
        ):
            raise InputTypeError(
                f"{kind} must be a count, a list, a mapping or a pandas DataFrame, "
                f"not {checks.brief(given)}"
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

    def contents(self) -> Iterable[Any]:
        """The objects as data to look into. A DataFrame's rows are far quicker as dicts."""
        return self.objects.records() if isinstance(self.objects, FrameRows) else self.objects

    def by_position(self) -> "NamedValues":
        return replace(self, positions=range(len(self)))

    def among(self, places: list[int]) -> "NamedValues":
        def picked(values: Sequence[_Value]) -> tuple[_Value, ...]:
            return tuple(values[place] for place in places)

        names = picked(self.names)
        objects = names if self.objects is self.names else picked(self.objects)
        return NamedValues(self.kind, names, objects, self.positions and picked(self.positions))

    def place_of(self, name: Any) -> int:
        places = [k for k, own in enumerate(self.names) if own is name]
        places = places or [k for k, own in enumerate(self.names) if np.array_equal(own, name)]
        if len(places) != 1:
            raise InputError(
                f"{checks.brief(name)} is {'more than one' if places else 'not one'} of the "
                f"{self.kind}, which are {listing(self.names)}"
            )
        return places[0]

    def aligned(self, option: str, given: object) -> list[object]:
        """A value for each, from a list in their order or a mapping from their names."""
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            raise InputTypeError(f"{option} must be a list or a mapping, not {checks.brief(given)}")
        if hasattr(given, "iloc"):
            given = self._from_series(option, given)
        if isinstance(given, Mapping):
            if missing := [n for n in self.names if not isinstance(n, Hashable) or n not in given]:
                raise InputError(f"{option} has nothing for {listing(missing)}")
            return [given[name] for name in self.names]
        values = list(itertools.islice(given, 2 * len(self) + 1000))
        if len(values) != len(self):
            count = len(given) if isinstance(given, Sized) else len(values)
            raise InputError(
                f"{option} must have one value for each of the {len(self):,} {self.kind}, "
                f"but has {count:,}"
            )
        return values

    def _from_series(self, option: str, series: "pd.Series") -> Iterable[object]:
        """By its index if that has the names, and by position if it only counts the rows."""
        labels, names = series.index.tolist(), list(self.names)
        is_named = len({*labels}) == len(labels) and all(isinstance(n, Hashable) for n in names)
        is_named = is_named and {*names} <= {*labels}
        is_counted = labels == list(range(len(labels)))
        if series.ndim == 1 and is_named and not is_counted:
            return series.to_dict()
        if series.ndim == 1 and is_counted and (not is_named or names == labels):
            return series.tolist()
        raise InputError(
            f"it is not clear how {option} lines up with the {self.kind}; give a list in their "
            "order, or a dict by their names"
        )

    def keys(self, *, repeats: bool) -> list[str]:
        """Each name as JSON, in which 1, "1" and true differ. A repeat is numbered, if allowed."""
        if self.positions is not None or isinstance(self.names, range):
            return list(map(str, self.names if self.positions is None else self.positions))
        keys, seen = [], collections.Counter[str]()
        encoder = json.JSONEncoder(sort_keys=True, allow_nan=False, default=_from_numpy)
        for name in self.names:
            try:
                key = encoder.encode(name)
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

    def copies(self) -> list[list[int]] | None:
        """The places of each distinct value, if any two are equal."""
        if isinstance(self.objects, range):
            return None
        places, known = collections.defaultdict(list), dict[object, int]()

        def identity(value: object) -> list[object]:
            """An object that cannot be hashed is equal only to itself."""
            try:
                return ["equal", known.setdefault(value, len(known))]
            except (TypeError, ValueError, RuntimeError):
                return ["same", id(value)]

        for place, value in enumerate(self.contents()):
            is_plain = type(value) in (str, int)
            places[value if is_plain else (stable_digest(value, identity) or place,)].append(place)
        return list(places.values()) if len(places) < len(self) else None

    def digests(self) -> Iterator[tuple[int, str]]:
        """The place and digest of each object that has a name of its own, and a stable digest."""
        if self.objects is not self.names and self.positions is None:
            for place, value in enumerate(self.contents()):
                if (digest := stable_digest(value)) is not None:
                    yield place, digest


def _from_numpy(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError
