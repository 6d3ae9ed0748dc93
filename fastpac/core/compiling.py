"""Compiling a user's method, and the functions that it calls, with every index checked."""

import functools
import itertools
import linecache
import os
import random
import re
from types import FunctionType

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.errors import NumbaError
from numba.core.types import Type

from fastpac.core.errors import InputTypeError
from fastpac.core.freezing import Frozen, steps_of
from fastpac_kernels.core.jit import compile_dispatcher, identity_of

_OPTIONS = {"boundscheck": True, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_PLACE = re.compile(r'File "(.+)", line (\d+)|at (\S+) \((\d+)\)')
_UNCHECKED = ("flat", "take_along_axis", "as_strided")
"""Numba checks no index of these, so a mistake there would crash Python."""


def compile_method(name: str, method: FunctionType, signature: tuple[Type, ...]) -> Dispatcher:
    return _compiled(name, Frozen(method, _OPTIONS, signature), signature)


@functools.lru_cache(maxsize=128)
def _compiled(name: str, method: Frozen, signature: tuple[Type, ...]) -> Dispatcher:
    dispatcher = method.copy()
    for function in method.functions:
        _refuse_hazards(name, function)
    vars(dispatcher)["has_while_loop"] = any(map(_has_while_loop, method.functions))
    try:
        compile_dispatcher(dispatcher, signature, identity_of(dispatcher))
    except Exception as error:
        raise InputTypeError(explained(name, error, method.functions)) from error
    return dispatcher


def _has_while_loop(function: FunctionType) -> bool:
    steps = steps_of(function)
    for_loops = {step.offset for step in steps if step.opname in ("FOR_ITER", "EXTENDED_ARG")}
    return any("BACKWARD" in step.opname and step.argval not in for_loops for step in steps)


def _refuse_hazards(name: str, function: FunctionType) -> None:
    """What Numba would compile, but could crash or would not follow the seed."""
    for before, step in itertools.pairwise(steps_of(function)):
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


def explained(name: str, error: Exception, functions: list[FunctionType]) -> str:
    """One line: the user's own line, and the first reason that Numba gives."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    code, files = functions[0].__code__, {each.__code__.co_filename for each in functions}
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
    return _message(name, file, line, reason.rstrip("."))


def _message(name: str, file: str, line: int, reason: str) -> str:
    source = linecache.getline(file, line).strip()
    place = f"{os.path.basename(file)}, line {line}" + f" ({source})" * bool(source)
    return f"cannot compile {name} at {place}: {reason}"
