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
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

_OPAQUE = ["opaque"]


def stable_digest(value: Any) -> str | None:
    """Of the plain data in a value. Functions, models and other objects are not looked into."""
    try:
        content = _content(value)
        return None if content is _OPAQUE else _hash(json.dumps(content).encode())
    except RecursionError:
        return None


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _content(value: Any) -> Any:
    """As JSON, in which each list starts with its kind."""
    if isinstance(value, enum.Enum):
        return ["enum", value.name, _content(value.value)]
    if value is None or isinstance(value, str | bool | float):
        return value
    if isinstance(value, np.generic | np.ndarray):
        return _array_content(np.asarray(value))
    if isinstance(value, int):
        return ["int", hex(value)]
    if isinstance(value, numbers.Number | decimal.Decimal | range | os.PathLike):
        return ["text", str(value)]
    if isinstance(value, bytes | bytearray):
        return ["bytes", _hash(bytes(value))]
    if isinstance(value, list | tuple):
        return ["list", *map(_content, value)]
    if isinstance(value, Mapping | Set):
        members = value.items() if isinstance(value, Mapping) else value
        return ["unordered", *sorted(json.dumps(_content(member)) for member in members)]
    if isinstance(value, string.Template):
        return value.template
    if isinstance(value, functools.partial):
        return ["partial", _content(value.args), _content(value.keywords)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        given = [field.name for field in dataclasses.fields(value) if field.init and field.compare]
        return _content({name: getattr(value, name, None) for name in given})
    if type(value).__module__.startswith("pandas") and hasattr(value, "axes"):
        return _content([*(axis.tolist() for axis in value.axes), value.to_numpy()])
    return _OPAQUE


def _array_content(array: np.ndarray[Any, Any]) -> Any:
    if array.dtype.kind in "OT" or (array.ndim == 0 and array.dtype.kind in "biuU"):
        return _content(array.tolist())
    return ["array", array.shape, array.dtype.str, _hash(array.tobytes())]
