"""Argument checks. Each returns the clean value or raises an error that names the argument."""

import math
import numbers
import reprlib
from collections.abc import Iterable
from decimal import Decimal
from typing import SupportsInt, cast

import numpy as np

from fastpac.core.arrays import Flags, Floats
from fastpac.core.errors import InputError, InputTypeError

PROBABILITY_SLACK = 1e-5
"""How far from 1 rounded probabilities may sum before they are refused."""


def brief(value: object) -> str:
    """A value as an error message shows it: short, and without NumPy's type names."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 70
    if isinstance(value, tuple) and all(type(each) is int for each in value[:30]):
        shortener.maxtuple = 30  # a state's values, which differ from the next state's at the end
    return shortener.repr(value.item() if isinstance(value, np.generic) else value)


def big(count: int) -> str:
    """A count in full if it can be read that way, however large it is."""
    return f"{count:,}" if count < 10**15 else f"{Decimal(count):.3g}"


def number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{name} must be a number, not {brief(value)}")
    if not (abs(value) < 2**1023 if isinstance(value, int) else math.isfinite(value)):
        raise InputError(f"{name} must be a finite number, not {brief(value)}")
    return float(value)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    clean = number(name, value)
    if clean < 0 or (clean == 0 and not or_zero):
        raise InputError(f"{name} must be {'0 or more' if or_zero else 'above 0'}, not {clean:g}")
    return clean


def chance(name: str, value: object) -> float:
    clean = number(name, value)
    if not 0 < clean < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {clean:g}")
    return clean


def discount(gamma: object, *, or_one: bool = False) -> float:
    clean = number("gamma", gamma)
    if not 0 <= clean <= 1 or (clean == 1 and not or_one):
        raise InputError(f"gamma must be from 0 to {'1' if or_one else 'below 1'}, not {clean:g}")
    return clean


def whole(name: str, value: object, *, least: int = 1, most: int | None = None) -> int:
    """A whole number, which may be written as a float such as 1e6."""
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer and not number(name, value).is_integer():
        raise InputError(f"{name} must be a whole number, not {brief(value)}")
    clean = int(cast(SupportsInt, value))
    if clean < least:
        raise InputError(f"{name} must be at least {least:,}, not {clean:,}")
    if most is not None and clean > most:
        raise InputError(f"{name} must be at most {most:,}, not {big(clean)}")
    return clean


def budget(max_samples: object) -> int | None:
    return None if max_samples is None else whole("max_samples", max_samples)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {brief(value)}")
    return bool(value)


def flag_or_none(name: str, value: object) -> bool | None:
    return None if value is None else flag(name, value)


def one_of(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {brief(value)}")
    return value


def executor(value: object) -> None:
    if value is not None and not hasattr(value, "submit"):
        raise InputTypeError(f"executor must be an Executor, not {brief(value)}")


def interval(name: str, value: object, *, or_point: bool = False) -> tuple[float, float]:
    try:
        low, high = cast(Iterable[object], value)
    except (TypeError, ValueError):
        raise InputTypeError(f"{name} must be a pair (low, high), not {brief(value)}") from None
    low, high = number(name, low), number(name, high)
    if not ((low < high or (or_point and low == high)) and math.isfinite(high - low)):
        raise InputError(f"{name} must be (low, high) with low below high, not ({low:g}, {high:g})")
    return low, high


def rounding_slack(bounds: tuple[float, float]) -> float:
    """How far past a bound rounding may carry a score: a few steps of single precision."""
    low, high = bounds
    return min(1e-6 * max(abs(low), abs(high)), 1e-4 * (high - low))


def floats(name: str, value: object) -> Floats:
    """A private copy of an array of real numbers, of any shape."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufO" and not np.ma.is_masked(value) and value is not None:
            return np.array(array, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputTypeError(f"{name} must be a regular array of numbers, not {brief(value)}")


def vector(name: str, value: object) -> Floats:
    """A private copy of a flat list of finite numbers."""
    array = floats(name, value)
    if array.ndim != 1:
        raise InputError(f"{name} must be a flat list of numbers, but has shape {array.shape}")
    if (index := first(~np.isfinite(array))) is not None:
        raise InputError(f"{name}[{index}] is {array[index]}, but must be a finite number")
    return array


def mask(name: str, value: object, shape: tuple[int, ...]) -> Flags:
    array = floats(name, value)
    if array.shape != shape or not np.isin(array, (0, 1)).all():
        raise InputError(
            f"{name} must hold True or False in shape {shape}; it has shape {array.shape}"
        )
    return array == 1


def as_list(given: object) -> list[object]:
    """From one value, several, or None."""
    if np.iterable(given) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def first(mask: Flags | np.bool_) -> int | None:
    """The first flat index at which `mask` holds."""
    return int(mask.argmax()) if mask.any() else None


def store(frozen: object, **fields: object) -> None:
    """Put checked values on a frozen dataclass while it is being built."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
