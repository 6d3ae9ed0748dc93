"""A digest of all that decides a cell's results, by which a later sweep finds them again.

Of fastpac's own objects it reads only what they mean, so that it outlasts a release. Of a user's
it also reads the code and the values that the code names, so that an edit is never missed for a
stale result.
"""

import dataclasses
import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

_SPECIAL_METHODS = ("__init__", "__post_init__", "__call__")


def fingerprint(value: Any) -> str:
    digest, pending = hashlib.sha256(), [value]
    # Values may hold themselves. Each is kept here, so that its id is not used again.
    visited: dict[int, tuple[int, Any]] = {}
    while pending:
        value = pending.pop()
        if (text := _atom(value)) is not None:
            digest.update(b"%d:%b" % (len(text), text))
        elif isinstance(value, tuple):
            digest.update(b"%d(" % len(value))
            pending.extend(value)
        elif id(value) in visited:
            digest.update(b"%d^" % visited[id(value)][0])
        else:
            visited[id(value)] = len(visited), value
            pending.append(_parts(value))
    return digest.hexdigest()[:32]


def departures(instance: Any) -> dict[str, Any]:
    """The attributes that differ from their defaults, so that a new option changes nothing."""
    defaults = {field.name: field.default for field in dataclasses.fields(instance)}
    return {
        name: value
        for name, value in vars(instance).items()
        if name not in defaults or not _is_same(value, defaults[name])
    }


def _is_same(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str | int | float) and value == default)


def _atom(value: Any) -> bytes | None:
    if value is None or isinstance(value, str | bytes | bool | np.bool_ | range):
        return ascii(value.item() if isinstance(value, np.generic) else value).encode()
    if isinstance(value, int | np.integer):
        return hex(value).encode()
    if isinstance(value, float | np.floating):
        return (hex(int(value)) if value.is_integer() else float(value).hex()).encode()
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        contents = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return f"{value.dtype.str}{value.shape}{contents.hexdigest()}".encode()
    if isinstance(value, ModuleType):
        return value.__name__.encode()
    if isinstance(value, type | FunctionType) and not _is_users(value):
        ours = value.__module__.startswith("fastpac.")
        if ours or not getattr(value, "__closure__", None):
            return f"{'fastpac' if ours else value.__module__}.{value.__qualname__}".encode()
    return None


def _is_users(code: Any) -> bool:
    name = code.__module__ or ""
    package = name.partition(".")[0]
    if package == "fastpac" or package in sys.stdlib_module_names:
        return False
    return "-packages" not in (getattr(sys.modules.get(name), "__file__", None) or "")


def _parts(value: Any) -> tuple[Any, ...]:
    if isinstance(value, list):
        return tuple(value)
    if isinstance(value, type):
        return value.__qualname__, value.__bases__, dict(_members(value))
    if hasattr(type(value), "_identity"):
        return type(value), value._identity()
    if isinstance(value, Mapping):
        return tuple(value.items())
    if isinstance(value, set | frozenset):
        return tuple(sorted(map(fingerprint, value)))
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if is_jitted(value):
        return (value.py_func,)
    if dataclasses.is_dataclass(value) and hasattr(value, "__dict__"):
        return type(value), sorted(departures(value).items())
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or a connection, say, which has no value
        return (type(value),)
    pieces = [reduced] if isinstance(reduced, str) else reduced
    return tuple(list(piece) if isinstance(piece, Iterator) else piece for piece in pieces)


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    for name, member in vars(kind).items():
        if not name.startswith("__") or name in _SPECIAL_METHODS:
            yield name, getattr(member, "__func__", getattr(member, "fget", member))


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    codes, names = [function.__code__], list[str]()
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        names += code.co_names
    named = [function.__globals__.get(name) for name in names] if _is_users(function) else []
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    return function.__code__, function.__defaults__, function.__kwdefaults__, named, cells
