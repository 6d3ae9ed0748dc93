"""Compiling a user's method, and the functions that it calls, with every index checked."""

import functools
import linecache
import os
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType
from typing import Any

import numba
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from fastpac.core.digests import stable_digest
from fastpac.core.errors import InputTypeError
from fastpac_kernels.core.jit import compile_dispatcher

_OPTIONS = {"boundscheck": True, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_PLACE = re.compile(r'File "(.+)", line (\d+)|at (\S+) \((\d+)\)')


@dataclass(frozen=True)
class _Method:
    """Equal to another with the same code and the same values behind its names."""

    meaning: Hashable
    name: str
    function: FunctionType = field(compare=False)


def compile_method(name: str, method: FunctionType, signature: tuple[Any, ...]) -> Any:
    return _compiled(_Method(_meaning(method, []), name, method), signature)


@functools.lru_cache(maxsize=128)
def _compiled(method: _Method, signature: tuple[Any, ...]) -> Any:
    helpers: dict[FunctionType, Any] = {}
    dispatcher = _checked(method.function, helpers, forceinline=True)
    try:
        compile_dispatcher(dispatcher, signature)
    except Exception as error:
        raise InputTypeError(_explained(method, error, list(helpers))) from error
    dispatcher.disable_compile()
    return dispatcher


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _named_values(function: FunctionType) -> dict[str, Any]:
    code, known = function.__code__, function.__globals__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    return {name: known[name] for name in _names_in(code) if name in known} | {
        name: cell.cell_contents for name, cell in cells if cell != CellType()
    }


def _as_helper(value: Any, caller: FunctionType) -> FunctionType | None:
    """The Python behind an `@njit` function, or a plain function from the caller's module."""
    if is_jitted(value):
        return value.py_func
    is_own = isinstance(value, FunctionType) and value.__module__ == caller.__module__
    return value if is_own else None


def _meaning(function: FunctionType, callers: list[FunctionType]) -> Any:
    """Numba freezes the globals that it meets, so a change in one must lead to a new compile."""
    if function in callers:
        return callers.index(function)
    values = [
        _meaning(helper, [*callers, function])
        if (helper := _as_helper(value, function))
        else (type(value), stable_digest(value) or id(value))
        for value in _named_values(function).values()
    ]
    return function.__code__, stable_digest(function.__defaults__), tuple(values)


def _checked(function: FunctionType, done: dict[FunctionType, Any], **options: Any) -> Any:
    """A dispatcher for a copy of the function, in which each helper is such a dispatcher too."""
    if function not in done:
        code, namespace = function.__code__, dict(function.__globals__)
        cells = {name: CellType() for name in code.co_freevars}
        twin = FunctionType(code, namespace, None, function.__defaults__, tuple(cells.values()))
        done[function] = numba.njit(**_OPTIONS, **options)(twin)
        for name, value in _named_values(function).items():
            if helper := _as_helper(value, function):
                value = _checked(helper, done)
            if name in cells:
                cells[name].cell_contents = value
            else:
                namespace[name] = value
    return done[function]


def _explained(method: _Method, error: Exception, functions: list[FunctionType]) -> str:
    """One line: the user's own line, and the first reason that Numba gives."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    code, files = method.function.__code__, {each.__code__.co_filename for each in functions}
    places = [(file or other, int(line or at)) for file, line, other, at in _PLACE.findall(text)]
    own = [(os.path.abspath(file), line) for file, line in places]
    by_path = {os.path.abspath(file): file for file in files}
    file, line = next(
        ((by_path[path], line) for path, line in own if path in by_path),
        (code.co_filename, code.co_firstlineno),
    )
    source = linecache.getline(file, line).strip()
    lines = [each.strip() for each in text.splitlines()]
    reason = next((each for each in lines if each and not each.startswith("Failed in")), "")
    if reason.startswith("No implementation of function"):
        call = next((each[4:] for each in lines if each.startswith(">>> ")), "this call")
        reason = f"Numba has no {call}"
        if call.startswith(("setitem(readonly", "iadd(readonly", "isub(readonly")):
            reason = "that array is read-only; keep what you change in memory"
    elif attribute := re.match(r"Unknown attribute '(\w+)' of type self\(", reason):
        reason = (
            f"self has no numeric field {attribute[1]}; in compiled code it holds only numbers and "
            "arrays, so write a helper as a function outside the class"
        )
    elif not isinstance(error, NumbaError):
        reason = f"{type(error).__name__}: {reason}"
    place = f"{os.path.basename(file)}, line {line}" + f" ({source})" * bool(source)
    return f"cannot compile {method.name} at {place}: {reason.rstrip('.')}"
