"""A digest of all that decides a cell's results, by which a later sweep finds them again.

Of fastpac's own objects it reads only what they mean, so that it outlasts a release. Of a user's
it also reads the code and the values that the code names. In doubt it errs towards a new digest,
which costs a rerun, and never towards a stale result.
"""

import dataclasses
import dis
import functools
import hashlib
import importlib.util
import operator
import secrets
import site
import sys
import weakref
from collections.abc import Iterator, MappingView
from functools import partial
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

_as_first_compiled = weakref.WeakKeyDictionary[object, tuple[Any, ...]]()
"""Numba freezes the globals of a function, but a copy has their later values. Either may run."""


def fingerprint(value: object, known: dict[object, str] | None = None) -> str:
    """With `known`, the classes and functions that many calls share are read only once."""
    digest, pending = hashlib.sha256(), [value]
    # Values may hold themselves. Each is kept here, so that its id is not used again.
    visited: dict[int, tuple[int, object]] = {}
    while pending:
        value = pending.pop()
        if (text := _atom(value)) is not None:
            digest.update(b"%d:%b" % (len(text), text))
        elif type(value) is tuple:
            digest.update(b"%d(" % len(value))
            pending.extend(value)
        elif known is not None and isinstance(value, type | FunctionType):
            known[value] = known.get(value) or fingerprint(value)
            pending.append(known[value])
        elif id(value) in visited:
            digest.update(b"%d^" % visited[id(value)][0])
        else:
            visited[id(value)] = len(visited), value
            pending.append(_parts(value))
    return digest.hexdigest()[:32]


def departures(instance: Any) -> dict[str, object]:
    """The attributes that differ from their defaults, so that a new option changes nothing."""
    attributes = dict(getattr(instance, "__dict__", {}))
    for field in dataclasses.fields(instance):
        value = attributes[field.name] = getattr(instance, field.name, field.default)
        if value is field.default or (
            isinstance(value, str | int | float) and value == field.default
        ):
            del attributes[field.name]
    return attributes


def _atom(value: object) -> bytes | None:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if value is None or type(value) in (str, bytes, bool, range):
        return ascii(value).encode()
    if type(value) is int or (type(value) is float and value.is_integer()):
        return hex(int(value)).encode()
    if type(value) is float:
        return value.hex().encode()
    if type(value) is np.ndarray and value.dtype.kind in "biufcSU":
        contents = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return f"{value.dtype.str}{value.shape}{contents.hexdigest()}".encode()
    if isinstance(value, ModuleType) and not _is_users(value.__name__):
        return value.__name__.encode()
    if (
        value is np.random.mtrand._rand
    ):  # SciPy's distributions hold it, differently in each process
        return b"NumPy's global state"
    if isinstance(value, type | FunctionType) and not _is_users(value.__module__):
        package = "fastpac" if value.__module__.startswith("fastpac.") else value.__module__
        if isinstance(value, type) or not ("<" in value.__qualname__ or value.__closure__):
            return f"{package}.{value.__qualname__}".encode()
    return None


def _is_users(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package == "fastpac" or package in sys.stdlib_module_names:
        return False
    source = getattr(sys.modules.get(package), "__file__", None)
    if package and package not in sys.modules and (spec := importlib.util.find_spec(package)):
        source = spec.origin
    return not (source or "").startswith(_installed())


@functools.cache
def _installed() -> tuple[str, ...]:
    return *site.getsitepackages(), site.getusersitepackages()


def _parts(value: Any) -> tuple[object, ...]:
    kind = type(value)
    if kind is list or isinstance(value, MappingView):
        return kind, *value
    if kind in (dict, MappingProxyType):
        return tuple(value.items())
    if kind in (set, frozenset):
        return kind, *sorted(value, key=lambda member: _atom(member) or b"")
    if isinstance(value, ModuleType):
        return tuple(item for item in vars(value).items() if not item[0].startswith("__"))
    if isinstance(value, type):
        return value.__qualname__, value.__bases__, dict(_members(value))
    if hasattr(kind, "__fingerprint__"):
        return kind, value.__fingerprint__()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if is_jitted(value):
        now = _function_parts(value.py_func)
        first = _as_first_compiled.setdefault(value, now)
        is_same = all(map(operator.is_, first[-2] + first[-1], now[-2] + now[-1]))
        return first if is_same else (first, now)
    if dataclasses.is_dataclass(value):
        return kind, sorted(departures(value).items())
    return _pickled_parts(value)


def _pickled_parts(value: object) -> tuple[object, ...]:
    kind = type(value)
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        # A lock, a file or a connection has no value. Of anything else, the value is unknown.
        is_handle = kind.__module__.partition(".")[0] in sys.stdlib_module_names - {"builtins"}
        return (kind if is_handle else secrets.token_hex(),)
    if isinstance(reduced, str):  # a name, as of a function under functools.cache
        return reduced, getattr(value, "__wrapped__", None)
    return tuple(list(piece) if isinstance(piece, Iterator) else piece for piece in reduced)


def _members(kind: type) -> Iterator[tuple[str, object]]:
    for name, member in vars(kind).items():
        if isinstance(member, property):
            yield name, member.fget
        elif isinstance(member, functools.cached_property):
            yield name, member.func
        elif isinstance(member, staticmethod | classmethod):
            yield name, member.__func__
        elif isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")):
            yield name, member


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    named = (
        list(_named_by(function.__code__, function.__globals__))
        if _is_users(function.__module__)
        else []
    )
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, defaults, vars(function), named, cells


def _named_by(code: CodeType, namespace: dict[str, object]) -> Iterator[object]:
    """The globals that it reads, and the user's modules that it imports."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield namespace.get(step.argval)
        elif step.opname == "IMPORT_NAME" and _is_users(step.argval):
            try:
                yield importlib.import_module(step.argval)
            except Exception:  # a relative import, say
                yield secrets.token_hex()
        elif isinstance(step.argval, CodeType):
            yield from _named_by(step.argval, namespace)
