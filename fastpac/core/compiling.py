"""Compiling a user's method, and the functions that it calls, with every index checked."""

import dis
import functools
import itertools
import linecache
import os
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.errors import NumbaError
from numba.core.types import Type

from fastpac.core.digests import stable_digest
from fastpac.core.errors import InputTypeError
from fastpac_kernels.core.jit import compile_dispatcher

_OPTIONS = {"boundscheck": True, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_PLACE = re.compile(r'File "(.+)", line (\d+)|at (\S+) \((\d+)\)')
_UNCHECKED = ("flat", "take_along_axis", "as_strided")
"""Numba checks no index of these, so a mistake there would crash Python."""


@dataclass(frozen=True)
class _Method:
    """Equal to another with the same code and the same values behind its names."""

    meaning: object
    name: str
    function: FunctionType = field(compare=False)


def compile_method(name: str, method: FunctionType, signature: tuple[Type, ...]) -> Dispatcher:
    return _compiled(_Method(_meaning(method, []), name, method), signature)


@functools.lru_cache(maxsize=128)
def _compiled(method: _Method, signature: tuple[Type, ...]) -> Dispatcher:
    helpers: dict[FunctionType, Dispatcher] = {}
    dispatcher = _checked(method.function, helpers, forceinline=True)
    for function in helpers:
        _refuse_hazards(method.name, function)
    vars(dispatcher)["has_while_loop"] = any(map(_has_while_loop, helpers))
    try:
        compile_dispatcher(dispatcher, signature)
    except Exception as error:
        raise InputTypeError(_explained(method, error, list(helpers))) from error
    dispatcher.disable_compile()
    return dispatcher


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def names_in(code: CodeType) -> list[str]:
    return [name for each in codes_in(code) for name in each.co_names]


def _steps_of(function: FunctionType) -> list[dis.Instruction]:
    return [step for code in codes_in(function.__code__) for step in dis.get_instructions(code)]


def _has_while_loop(function: FunctionType) -> bool:
    steps = _steps_of(function)
    for_loops = {step.offset for step in steps if step.opname in ("FOR_ITER", "EXTENDED_ARG")}
    return any("BACKWARD" in step.opname and step.argval not in for_loops for step in steps)


def _refuse_hazards(name: str, function: FunctionType) -> None:
    """What Numba would compile, but could crash or would not follow the seed."""
    for before, step in itertools.pairwise(_steps_of(function)):
        if step.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            continue
        owner = function.__globals__.get(before.argval) if before.opname == "LOAD_GLOBAL" else None
        if owner is random or owner is np.random or (owner is np and step.argval == "random"):
            reason = "these random numbers would not follow the seed; draw from rng"
        elif step.argval in _UNCHECKED and before.argval != "self":
            reason = f"Numba cannot check the indices of {step.argval}; index the array itself"
        else:
            continue
        line = step.positions and step.positions.lineno
        raise InputTypeError(_message(name, function.__code__.co_filename, line or 0, reason))


def _named_values(function: FunctionType) -> dict[str, object]:
    code, known = function.__code__, function.__globals__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    return {name: known[name] for name in names_in(code) if name in known} | {
        name: cell.cell_contents for name, cell in cells if cell != CellType()
    }


def _as_helper(value: object, caller: FunctionType) -> FunctionType | None:
    """The Python behind an `@njit` function, or a plain function from the caller's module."""
    if isinstance(value, Dispatcher):
        return value.py_func
    if isinstance(value, FunctionType) and value.__module__ == caller.__module__:
        return value
    return None


def _meaning(function: FunctionType, callers: list[FunctionType]) -> object:
    """Numba freezes the globals that it meets, so a change in one must lead to a new compile."""
    if function in callers:
        return callers.index(function)
    values = list(_named_values(function).values())
    modules = [vars(value) for value in values if isinstance(value, ModuleType)]
    values += [
        each[name] for each in modules for name in names_in(function.__code__) if name in each
    ]
    meanings = [
        _meaning(helper, [*callers, function])
        if (helper := _as_helper(value, function))
        else (type(value), stable_digest(value) or id(value))
        for value in values
    ]
    return function.__code__, stable_digest(function.__defaults__), tuple(meanings)


def _checked(
    function: FunctionType, done: dict[FunctionType, Dispatcher], **options: bool
) -> Dispatcher:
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
    elif "NumPyRandomGeneratorType" in text and "Resolution failure" in text:
        reason = (
            "Numba's rng takes only single numbers as parameters, and integers needs both ends; "
            "write rng.integers(0, n), and draw for each arm in a loop"
        )
    elif helper := re.match(r"Untyped global name '(\w+)'.*'function'", reason):
        reason = f"{helper[1]} is from another file; move it into this one, or mark it @numba.njit"
    elif "Resolution failure" in reason:
        reason = "Numba has no such method for arguments of these types"
    elif not isinstance(error, NumbaError):
        reason = f"{type(error).__name__}: {reason}"
    return _message(method.name, file, line, reason.rstrip("."))


def _message(name: str, file: str, line: int, reason: str) -> str:
    source = linecache.getline(file, line).strip()
    place = f"{os.path.basename(file)}, line {line}" + f" ({source})" * bool(source)
    return f"cannot compile {name} at {place}: {reason}"
