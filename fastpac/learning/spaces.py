"""From Gymnasium's discrete spaces to positions, and back."""

import math
import numbers
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError


@dataclass(frozen=True)
class Space:
    """A range, or a tuple of ranges whose elements are numbered as by `np.ravel_multi_index`."""

    ranges: tuple[range, ...]
    form: str
    """"scalar", "tuple" or "array"."""

    @classmethod
    def of(cls, name: str, space: Any) -> "Space":
        if isinstance(space, numbers.Real):
            return cls((range(checks.whole(name, space, most=2**62)),), "scalar")
        if hasattr(space, "nvec") and np.ndim(space.nvec) == 1:
            return cls(tuple(map(_range, space.nvec, space.start)), "array")
        nested = isinstance(getattr(space, "spaces", None), tuple)
        parts = space.spaces if nested else (space,)
        if not all(hasattr(part, "n") and hasattr(part, "start") for part in parts):
            raise InputTypeError(
                f"{name} is {checks.brief(space)}, but must be Discrete, MultiDiscrete or a "
                "Tuple of Discrete; wrap a continuous one so that it gives the number of a bin"
            )
        return cls(
            tuple(_range(part.n, part.start) for part in parts), "tuple" if nested else "scalar"
        )

    @property
    def size(self) -> int:
        return math.prod(map(len, self.ranges))

    def position(self, element: Any) -> int:
        try:
            if self.form == "scalar":
                return self.ranges[0].index(operator.index(element))
            position = 0
            for part, options in zip(element, self.ranges, strict=True):
                position = position * len(options) + options.index(
                    int(part) if isinstance(part, np.bool_) else operator.index(part)
                )
        except (TypeError, ValueError):
            sizes = " by ".join(f"{part.start} to {part.stop - 1}" for part in self.ranges)
            raise InputError(f"the state {checks.brief(element)} is not one of {sizes}") from None
        return position

    def element(self, position: int) -> Any:
        if self.form == "scalar":
            return self.ranges[0][position]
        places = np.unravel_index(position, tuple(map(len, self.ranges)))
        parts = tuple(options[place] for options, place in zip(self.ranges, places, strict=True))
        return parts if self.form == "tuple" else np.array(parts)


def _range(size: Any, start: Any) -> range:
    return range(int(start), int(start) + int(size))
