"""Digests of values that are the same in every process, to tell whether one was edited."""

import dataclasses
import decimal
import enum
import functools
import hashlib
import json
import numbers
import os
import string
from collections.abc import Callable, Mapping, Set
from typing import Any

import numpy as np

OPAQUE = ["opaque"]

Describe = Callable[[object], object]
"""What stands for an object that is no plain data: something that JSON can hold, or `OPAQUE`."""


def stable_digest(value: Any, describe: Describe = lambda value: OPAQUE) -> str | None:
    """Of the plain data in a value. Functions, models and other objects are not looked into."""
    try:
        content = _content(value, describe)
        return None if content is OPAQUE else _hash(json.dumps(content).encode())
    except RecursionError:
        return None


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _content(value: Any, describe: Describe) -> Any:
    """As JSON, in which each list starts with its kind."""
    if isinstance(value, enum.Enum):
        return ["enum", value.name, _content(value.value, describe)]
    if value is None or isinstance(value, str | bool | float):
        return value
    if isinstance(value, np.generic | np.ndarray):
        array = np.asarray(value)
        if array.dtype.kind in "OT" or (array.ndim == 0 and array.dtype.kind in "biuU"):
            return _content(array.tolist(), describe)
        return ["array", array.shape, array.dtype.str, _hash(array.tobytes())]
    if isinstance(value, int):
        return ["int", hex(value)]
    if isinstance(value, numbers.Number | decimal.Decimal | range | os.PathLike):
        return ["text", str(value)]
    if isinstance(value, bytes | bytearray):
        return ["bytes", _hash(bytes(value))]
    inside = functools.partial(_content, describe=describe)
    if isinstance(value, list | tuple):
        return ["list", *map(inside, value)]
    if isinstance(value, Mapping | Set):
        members = value.items() if isinstance(value, Mapping) else value
        return ["unordered", *sorted(json.dumps(inside(member)) for member in members)]
    if isinstance(value, string.Template):
        return value.template
    if isinstance(value, functools.partial):
        return ["partial", inside(value.args), inside(value.keywords)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        given = [field.name for field in dataclasses.fields(value) if field.init and field.compare]
        return inside({name: getattr(value, name, None) for name in given})
    if type(value).__module__.startswith("pandas") and hasattr(value, "axes"):
        return inside([*(axis.tolist() for axis in value.axes), value.to_numpy()])
    return describe(value)
