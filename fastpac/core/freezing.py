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
from numba.core.typing.templates import builtin_registry

from fastpac.core.digests import stable_digest
from fastpac_kernels.core.cache import spelled_out
from fastpac_kernels.core.jit import DIGEST

_LIBRARIES = {"builtins", "cmath", "fastpac", "fastpac_kernels", "math", "numba", "numpy"}
"""The cache knows their versions."""
_LARGEST_CONSTANT = 10**6
"""In bytes. Of a larger array, Numba compiles only the address."""

_Holder = tuple[Any, bool]
"""A helper or a user's module, and whether it gets the options of the function at the root."""
_Paths = frozenset[tuple[str, ...]]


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

    With `options`, it and the helpers that it names are compiled with those, and plain functions of
    the same module are helpers too. Otherwise, and behind a module, an `@njit` keeps its own.
    """

    def __init__(
        self,
        function: Any,
        options: Mapping[str, object] | None = None,
        signature: tuple[Any, ...] = (),
    ) -> None:
        self._root, self._options = (function, options is not None), options or {}
        self._values: dict[_Holder, dict[str, object]] = {}
        self._open: list[_Holder] = []
        self.is_portable = True
        """Whether the digest covers everything, and means the same in another process."""
        text = repr(self._meaning_of_helper(self._root)) + spelled_out(numba.types.Tuple(signature))
        self._digest = hashlib.sha256(text.encode()).hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @property
    def functions(self) -> list[FunctionType]:
        """Those that get its `options`, itself first."""
        return [_python_of(each) for each, is_checked in self._values if is_checked]

    def _meaning(
        self, value: Any, caller: FunctionType, is_checked: bool, paths: _Paths = frozenset({()})
    ) -> object:
        is_own = isinstance(value, FunctionType) and value.__module__ == caller.__module__
        if isinstance(value, Dispatcher) or (is_own and is_checked):
            return self._meaning_of_helper((value, is_checked))
        if isinstance(value, ModuleType):
            return self._meaning_of_module(value, caller, paths)
        if isinstance(value, np.dtype | numba.types.Type) or _is_of_a_library(value):
            return getattr(value, "__module__", ""), getattr(value, "__name__", None) or repr(value)
        if _is_constant(value):
            return spelled_out(numba.typeof(value)), stable_digest(value)
        self.is_portable = False
        return id(value), stable_digest(value) if self._options else None

    def _meaning_of_helper(self, holder: _Holder) -> object:
        if holder in self._values:
            self.is_portable &= holder not in self._open  # Numba links recursion as it runs
            return list(self._values).index(holder)
        helper, is_checked = holder
        function = _python_of(helper)
        code, known = function.__code__, function.__globals__
        self.is_portable &= is_checked or helper._can_compile  # or it has signatures of its own
        self.is_portable &= "objmode" not in names_in(code)
        paths, cells = (
            _paths_in(code),
            zip(code.co_freevars, function.__closure__ or (), strict=True),
        )
        values = {name: known[name] for name in paths if name in known}
        values |= {name: cell.cell_contents for name, cell in cells if cell != CellType()}
        self._values[holder] = values
        self._open.append(holder)
        named = [
            (name, self._meaning(value, function, is_checked, paths.get(name, frozenset())))
            for name, value in values.items()
        ]
        self._open.pop()
        options = None if is_checked else stable_digest(_options_of(helper), repr)
        return _text_of(code), options, self._meaning(function.__defaults__, function, False), named

    def _meaning_of_module(self, module: ModuleType, caller: FunctionType, paths: _Paths) -> object:
        if _is_library(module.__name__):
            return module.__name__
        if () in paths:  # it is handed on whole, so what is read of it can only be guessed
            self.is_portable = False
            named = [vars(module).get(name) for name in names_in(caller.__code__)]
            return id(module), stable_digest(named, id)
        names = sorted({path[0] for path in paths}.intersection(dir(module)))
        self.is_portable &= len(names) == len({path[0] for path in paths})
        values = {name: getattr(module, name) for name in names}
        self._values.setdefault((module, False), {}).update(values)
        return [
            (name, self._meaning(value, caller, False, _after(name, paths)))
            for name, value in values.items()
        ]

    def copy(self) -> Dispatcher:
        """A dispatcher that no later edit reaches, if it `is_portable`. Ask for it at once."""
        self.is_portable &= not _has_inlined_overloads()
        dispatcher = self._copied(*self._root, {})
        vars(dispatcher)[DIGEST] = self._digest if self.is_portable else None
        return dispatcher

    def _copied(self, value: Any, is_checked: bool, done: dict[_Holder, Any]) -> Any:
        if isinstance(value, np.ndarray) and _is_constant(value):
            return value.copy(order="A")
        if isinstance(value, tuple) and _is_constant(value):
            members = (self._copied(each, False, done) for each in value)
            return getattr(type(value), "_make", tuple)(members)
        is_module = isinstance(value, ModuleType)
        holder = value, is_checked and not is_module
        if not (isinstance(value, Dispatcher | FunctionType) or (is_module and self.is_portable)):
            return value
        if holder in done or holder not in self._values:
            return done.get(holder, value)
        cells: dict[str, CellType] = {}
        if is_module:
            namespace = vars(done.setdefault(holder, ModuleType(value.__name__)))
        else:
            function = _python_of(value)
            code, namespace = function.__code__, dict(function.__globals__)
            cells = {name: CellType() for name in code.co_freevars}
            defaults = self._copied(function.__defaults__, False, done)
            twin = FunctionType(code, namespace, None, defaults, tuple(cells.values()))
            if self.is_portable:  # the linker takes equal names for equal code
                twin.__module__, twin.__qualname__ = __name__, f"user_{self._digest}_{len(done)}"
            options = self._options if is_checked else _options_of(value)
            inlined = {"forceinline": True} if holder == self._root else {}
            done[holder] = numba.jit(**{"nopython": True, **inlined, **options})(twin)
        for name, member in self._values[holder].items():
            if name in cells:
                cells[name].cell_contents = self._copied(member, holder[1], done)
            else:
                namespace[name] = self._copied(member, holder[1], done)
        return done[holder]


def as_it_stands(function: Any, *, for_kernels: bool) -> Any:
    """An `@njit` function with today's values, fit to be kept on disk. Anything else as it is."""
    if not isinstance(function, Dispatcher):
        return function
    frozen = Frozen(function)
    return _copy_of(frozen, for_kernels) if frozen.is_portable else function


@functools.lru_cache(maxsize=128)
def _copy_of(frozen: Frozen, for_kernels: bool) -> Dispatcher:
    """One for each kind of caller, since a function inherits the options of its first."""
    return frozen.copy()


def _has_inlined_overloads() -> bool:
    """Of a user's. Unlike other overloads, they leave no trace in the compiled code."""
    return any(
        not template._inline.is_never_inline and not _is_library(template._overload_func.__module__)
        for template in (*builtin_registry.functions, *builtin_registry.attributes)
        if hasattr(template, "_overload_func") and hasattr(template, "_inline")
    )


@functools.lru_cache(maxsize=256)
def _paths_in(code: CodeType) -> dict[str, _Paths]:
    """For each name from outside it, the chains of attributes that it reads."""
    chains: list[list[str]] = []
    for each in codes_in(code):
        is_open = False
        for step in dis.get_instructions(each):
            if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                chains.append([step.argval])
                is_open = True
            elif is_open and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chains[-1].append(step.argval)
            elif step.opname != "EXTENDED_ARG":
                is_open = False
    paths = frozenset(map(tuple, chains))
    return {name: _after(name, paths) for name, *_ in chains}


def _after(name: str, paths: _Paths) -> _Paths:
    return frozenset(path[1:] for path in paths if path[0] == name)


def _text_of(code: CodeType) -> object:
    """All that it does, but not where it was written."""
    constants = [_text_of(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags
    return code.co_code, code.co_exceptiontable, constants, names, arguments


def _python_of(helper: Any) -> FunctionType:
    return helper.py_func if isinstance(helper, Dispatcher) else helper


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
