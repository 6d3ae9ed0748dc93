"""A user's function as Numba will see it: its code, its helpers, and the values behind its names.

Numba freezes those values when it compiles. So what is compiled is a copy that holds them as they
were when they were digested, and its code may be kept on disk under that digest.
"""

import dis
import functools
import hashlib
import sys
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

from fastpac.core.digests import stable_digest
from fastpac_kernels.core.cache import spelled_out
from fastpac_kernels.core.jit import DIGEST

_LIBRARIES = {"builtins", "cmath", "fastpac", "fastpac_kernels", "math", "numba", "numpy"}
"""The cache knows their versions."""
_LARGEST_CONSTANT = 10**6
"""In bytes. Of a larger array, Numba compiles only the address."""


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def names_in(code: CodeType) -> list[str]:
    return [name for each in codes_in(code) for name in each.co_names]


def steps_of(function: FunctionType) -> list[dis.Instruction]:
    return [step for code in codes_in(function.__code__) for step in dis.get_instructions(code)]


class Frozen:
    """Equal to another with the same code and the same values behind its names.

    With `options`, plain functions of the same module are helpers too, and all are compiled with
    those. Without, each `@njit` function keeps its own.
    """

    def __init__(
        self,
        function: Any,
        options: Mapping[str, object] | None = None,
        signature: tuple[Any, ...] = (),
    ) -> None:
        self._root, self._options = function, options
        self._values: dict[Any, dict[str, object]] = {}
        """What each helper and each of the user's modules holds, by name."""
        self._open: list[object] = []
        self.is_portable = True
        """Whether the digest means the same in another process."""
        meaning = self._meaning(function, getattr(function, "py_func", function))
        text = repr(meaning) + spelled_out(numba.types.Tuple(signature))
        self._digest = hashlib.sha256(text.encode()).hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @property
    def functions(self) -> list[FunctionType]:
        """It, and then its helpers."""
        return [getattr(each, "py_func", each) for each in self._values if callable(each)]

    def _meaning(self, value: Any, caller: FunctionType) -> object:
        is_own = isinstance(value, FunctionType) and value.__module__ == caller.__module__
        if isinstance(value, Dispatcher) or (is_own and self._options is not None):
            return self._meaning_of_helper(value)
        if isinstance(value, ModuleType):
            return self._meaning_of_module(value, caller)
        if isinstance(value, np.dtype | numba.types.Type) or _is_of_a_library(value):
            return getattr(value, "__module__", ""), getattr(value, "__name__", None) or repr(value)
        if _is_constant(value):
            return spelled_out(numba.typeof(value)), stable_digest(value)
        self.is_portable = False
        return id(value), stable_digest(value)

    def _meaning_of_helper(self, helper: Any) -> object:
        if helper in self._values:
            self.is_portable &= helper not in self._open  # Numba links recursion as it runs
            return list(self._values).index(helper)
        function, own_options = getattr(helper, "py_func", helper), None
        if self._options is None:
            self.is_portable &= helper._can_compile  # or else it has signatures of its own
            own_options = _options_of(helper)
        code, known = function.__code__, function.__globals__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        values = {name: known[name] for name in _globals_in(code) if name in known}
        values |= {name: cell.cell_contents for name, cell in cells if cell != CellType()}
        self._values[helper] = values
        self._open.append(helper)
        named = [(name, self._meaning(value, function)) for name, value in values.items()]
        self._open.pop()
        return _text_of(code), own_options, self._meaning(function.__defaults__, function), named

    def _meaning_of_module(self, module: ModuleType, caller: FunctionType) -> object:
        if _is_library(module.__name__) or (module, caller) in self._open:
            return module.__name__
        names = sorted(set(names_in(caller.__code__)).intersection(dir(module)))
        values = {name: getattr(module, name) for name in names}
        self._values.setdefault(module, {}).update(values)
        self._open.append((module, caller))  # modules may import each other
        named = [(name, self._meaning(value, caller)) for name, value in values.items()]
        self._open.pop()
        return named

    def copy(self) -> Dispatcher:
        """A dispatcher that no later edit reaches. Ask for it at once."""
        dispatcher = self._copied(self._root, {})
        vars(dispatcher)[DIGEST] = self._digest if self.is_portable else None
        return dispatcher

    def _copied(self, value: Any, done: dict[object, Any]) -> Any:
        if isinstance(value, np.ndarray | tuple) and _is_constant(value):
            if isinstance(value, np.ndarray):
                return value.copy(order="A")
            return getattr(type(value), "_make", tuple)(self._copied(each, done) for each in value)
        if not (
            isinstance(value, Dispatcher | FunctionType | ModuleType) and value in self._values
        ):
            return value
        if value in done:
            return done[value]
        cells: dict[str, CellType] = {}
        if isinstance(value, ModuleType):
            namespace = vars(done.setdefault(value, ModuleType(value.__name__)))
        else:
            function = getattr(value, "py_func", value)
            code, namespace = function.__code__, {"__name__": function.__module__}
            cells = {name: CellType() for name in code.co_freevars}
            defaults = self._copied(function.__defaults__, done)
            twin = FunctionType(code, namespace, None, defaults, tuple(cells.values()))
            # The linker takes equal names for equal code, so the name carries the digest.
            twin.__module__, twin.__qualname__ = __name__, f"user_{self._digest}_{len(done)}"
            options = self._options or _options_of(value)
            inlined = {"forceinline": True} if value is self._root else {}
            done[value] = numba.jit(**{"nopython": True, **inlined, **options})(twin)
        for name, member in self._values[value].items():
            if name in cells:
                cells[name].cell_contents = self._copied(member, done)
            else:
                namespace[name] = self._copied(member, done)
        return done[value]


def cacheable(function: Any) -> Any:
    """A copy of an `@njit` function that can be kept on disk; or, if it cannot, the function."""
    frozen = Frozen(function)
    return frozen.copy() if frozen.is_portable else function


@functools.lru_cache(maxsize=256)
def _globals_in(code: CodeType) -> list[str]:
    steps = (step for each in codes_in(code) for step in dis.get_instructions(each))
    return [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]


def _text_of(code: CodeType) -> object:
    """All that it does, but not where it was written."""
    constants = [_text_of(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags
    return code.co_code, code.co_exceptiontable, constants, names, arguments


def _options_of(dispatcher: Any) -> dict[str, object]:
    return {**dispatcher.targetoptions, "locals": dispatcher.locals}


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _is_of_a_library(value: object) -> bool:
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None) or ""
    name = getattr(value, "__name__", "")
    return _is_library(module) and getattr(sys.modules.get(module), name, None) is value


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    if type(value) is np.ndarray:
        is_packed = value.flags.c_contiguous or value.flags.f_contiguous
        return is_packed and value.dtype.kind in "biufc" and value.nbytes <= _LARGEST_CONSTANT
    if type(value) is int:
        return abs(value) < 2**63
    return type(value) in (type(None), bool, float, complex, str) or isinstance(value, np.number)
