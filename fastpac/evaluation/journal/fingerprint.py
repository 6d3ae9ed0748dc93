"""Digests of what decides a score: the scorer's code and settings, files, and estimators."""

import abc
import argparse
import ast
import dataclasses
import functools
import hashlib
import inspect
import itertools
import linecache
import numbers
import os
import re
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastpac.core.digests import OPAQUE, stable_digest
from fastpac.evaluation.spec import NamedValues

_LIBRARIES = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep,
    "<frozen",
)
_UNREAD = re.compile(r"^__|api_?key|secret|password|(^|_)token$", re.IGNORECASE)
_SMALL, _MOST_FILES = 100, 1000


class CommandScorer(abc.ABC):
    """An `evaluate` that runs a command."""

    command: str
    words: list[str]

    @abc.abstractmethod
    def __call__(self, candidate: str, item: str | list[str] = "") -> float | list[float]: ...


class Fingerprint:
    """`parts` has a digest for each thing that a scorer reads: by name, new line and aspect.

    It follows the user's own functions, and not those of libraries. A function has two digests.
    Its source is the same in every Python; its bytecode is what really runs, and needs no file.
    Unless it `is_thorough`, it passes over large data. It never reads the file `journal`.
    """

    def __init__(self, scorer: Any, journal: str, *, is_thorough: bool = True) -> None:
        self._journal, self._is_thorough, self._seen = journal, is_thorough, set[object]()
        self._package = str(getattr(scorer, "__module__", "")).partition(".")[0]
        self.parts: dict[str, str | None] = {}
        if isinstance(scorer, CommandScorer):
            self._command(scorer.words)
        else:
            is_built_in = isinstance(scorer, types.BuiltinFunctionType)
            self.parts["its code\nkind"] = scorer.__name__ if is_built_in else "function"
            self._value("", scorer, {"__call__"}, is_scorer=True)

    def _command(self, words: list[str]) -> None:
        is_python = re.fullmatch(r"python[\d.]*(\.exe)?", os.path.basename(words[0]))
        words = ["python", *words[1:]] if is_python else words
        self.parts["its code\nkind"] = "command"
        self.parts["the command\ntext"] = stable_digest(words)
        for piece in _pieces(words):
            self._file(piece, piece)

    def _file(self, name: str, path: object) -> bool:
        if (digest := _file_digest(path, self._journal)) is not None:
            self.parts[f"{name}\nfile"] = digest
        return digest is not None

    def _is_own(self, module: object, file: object) -> bool:
        package = str(module).partition(".")[0]
        is_scorers = package == self._package and package not in sys.stdlib_module_names
        return is_scorers or (isinstance(file, str) and not file.startswith(_LIBRARIES))

    def _value(self, name: str, value: Any, reads: set[str], *, is_scorer: bool = False) -> None:
        """`reads` are the names, of attributes too, in the code that has this value at hand."""
        if isinstance(value, types.FunctionType):
            self._function(name, value)
        elif isinstance(value, types.MethodType):
            self._function(name, value.__func__)
            self._attributes(name, value.__self__, _names(value.__func__), with_data=is_scorer)
        elif isinstance(value, functools.partial):
            self._value(name, value.func, {"__call__"}, is_scorer=is_scorer)
            for key, given in (*enumerate(value.args), *value.keywords.items()):
                self._data(_within(name, f"argument {key}"), given, is_setting=True)
        elif isinstance(value, types.BuiltinMethodType):  # such as a dict's `get`
            self._data(name or "its data", value.__self__, is_setting=True)
        elif (inner := inspect.getattr_static(value, "__wrapped__", None)) and callable(inner):
            self._value(name, inner, reads, is_scorer=is_scorer)
        elif isinstance(value, types.ModuleType):
            if self._is_own(value.__name__, vars(value).get("__file__")):
                self._attributes(name, value, reads, with_data=True)
        else:
            # Any other object may be a client, whose attributes differ from run to run.
            holds_settings = isinstance(value, type | argparse.Namespace | types.SimpleNamespace)
            with_data = is_scorer or holds_settings
            self._attributes(name, value, reads | {"__call__"}, with_data=with_data)
            if not with_data:
                self._data(name, value, is_setting=name.rpartition(".")[2].isupper())

    def _function(self, name: str, function: Any) -> None:
        if not isinstance(function, types.FunctionType) or function in self._seen:
            return
        self._seen.add(function)
        code, reads = function.__code__, _names(function)
        variables = {
            key: cell.cell_contents
            for key, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
            if cell != types.CellType()
        }
        if not self._is_own(function.__globals__.get("__name__"), code.co_filename):
            self._function(name, getattr(function, "__wrapped__", None))  # a library's decorator
            return
        label = name or "its code"
        self.parts[f"{label}\nsource"] = _source_digest(code)
        self.parts[f"{label}\n{sys.version.split()[0]}"] = stable_digest(
            [_bytecode(each, function.__doc__) for each in _nested(code)]
        )
        for text in (c for each in _nested(code) for c in each.co_consts if isinstance(c, str)):
            if not self._file(text, text):
                self._file(text, os.path.join(os.path.dirname(code.co_filename), text))
        variables |= {key: function.__globals__[key] for key in reads & function.__globals__.keys()}
        for key in sorted(variables):
            if not _UNREAD.search(key):
                self._value(_within(name, key), variables[key], reads)
        last = code.co_varnames[: code.co_argcount][::-1]
        defaults = dict(zip(last, (function.__defaults__ or ())[::-1], strict=False))
        for key, given in (defaults | (function.__kwdefaults__ or {})).items():
            self._data(_within(name, f"argument {key}"), given, is_setting=True)

    def _attributes(self, name: str, owner: object, reads: set[str], *, with_data: bool) -> None:
        for key in sorted(reads):
            found = inspect.getattr_static(owner, key, None)
            if found is None or (id(owner), key) in self._seen:
                continue
            self._seen.add((id(owner), key))
            if isinstance(found, staticmethod | classmethod | property):
                found = found.fget if isinstance(found, property) else found.__func__
            if isinstance(found, types.FunctionType):
                if self._is_own(found.__module__, found.__code__.co_filename):
                    self._function(name if key == "__call__" else _within(name, key), found)
                    self._attributes(name, owner, _names(found), with_data=with_data)
            elif with_data and not _UNREAD.search(key):
                found = found.__get__(owner) if _is_a_slot(found, owner) else found
                self._value(_within(name, key), found, reads)

    def _data(self, name: str, value: object, *, is_setting: bool) -> None:
        """A few whole numbers or flags are taken for a counter, unless plainly settings."""
        try:
            leaves = list(itertools.islice(_leaves(value), _SMALL + 1))
            is_count = len(leaves) <= 3 and all(
                isinstance(each, numbers.Integral | None) for each in leaves
            )
            is_large = len(leaves) > _SMALL or any(map(_is_large, leaves))
            if _UNREAD.search(name.rpartition(" ")[2]) or (is_large and not self._is_thorough):
                return
            if is_count and not (is_setting or dataclasses.is_dataclass(value)):
                return
            is_absolute = isinstance(value, str | os.PathLike) and os.path.isabs(value)
            if is_absolute and (self._file(name, value) or os.path.isdir(str(value))):
                return  # its place differs from checkout to checkout
            self.parts[f"{name}\nvalue"] = stable_digest(value, _estimator)
        except RuntimeError:  # a call on another thread is changing it, or it holds itself
            self.parts[f"{name}\nvalue"] = None
            return
        for number, leaf in enumerate(leaves[:_SMALL]):
            self._function(f"{name}[{number}]", leaf)
            self._file(str(leaf) if isinstance(leaf, str | os.PathLike) else name, leaf)


def contents_of(named: NamedValues, scorer: object, journal: str) -> dict[int, str]:
    """By place, a digest of the files, estimators and functions in each value that has any."""
    if isinstance(named.objects, range):
        return {}
    slot, is_candidate = "{" + named.kind[:-1] + "}", named.kind == "candidates"
    words = _pieces(scorer.words) if isinstance(scorer, CommandScorer) else []
    patterns = [word for word in words if slot in word and word != slot]
    digests = {}
    for place, value in enumerate(named.objects):
        found = [_file_digest(word.replace(slot, str(value)), journal) for word in patterns]
        for leaf in _leaves(value):
            if isinstance(leaf, str | os.PathLike):
                found.append(_file_digest(leaf, journal, or_folder=is_candidate))
            elif isinstance(leaf, types.FunctionType):
                found.append(_lasting_digest(leaf, journal))
            elif not isinstance(leaf, numbers.Number) and _is_an_estimator(leaf):
                found.append(stable_digest(leaf, _estimator))
        if any(found):
            digests[place] = stable_digest(sorted(filter(None, found))) or ""
    return digests


def _lasting_digest(function: types.FunctionType, journal: str) -> str | None:
    """Of its source and the texts that it holds, which no run and no other Python changes."""
    parts = Fingerprint(function, journal, is_thorough=False).parts
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    held = [*cells, *map(function.__globals__.get, sorted(_names(function) - {"__file__"}))]
    sources = [digest for name, digest in parts.items() if name.endswith("\nsource")]
    return stable_digest([sources, [each for each in held if isinstance(each, str)]])


def _within(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def _pieces(words: list[str]) -> list[str]:
    """What in a command may name a file, as in `--config=FILE` or a quoted inner command."""
    return list(dict.fromkeys([*words, *re.split(r"""[\s="']+""", " ".join(words))]))


def _is_a_slot(attribute: object, owner: object) -> bool:
    is_slot = isinstance(attribute, types.MemberDescriptorType) and not isinstance(owner, type)
    return is_slot and hasattr(owner, attribute.__name__)  # type: ignore[attr-defined]


def _is_large(leaf: Any) -> bool:
    return type(leaf).__module__.startswith(("numpy", "pandas")) and np.size(leaf) > _SMALL**2


def _leaves(value: Any, depth: int = 0) -> Iterator[object]:
    if isinstance(value, functools.partial):
        value = value.func, value.args, value.keywords
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        value = value.values()
    elif not isinstance(value, list | tuple):
        yield value
        return
    for member in value if depth < 8 else ():
        yield from _leaves(member, depth + 1)


def _is_an_estimator(value: object) -> bool:
    return callable(getattr(type(value), "get_params", None))


def _estimator(value: Any) -> object:
    """Its parameters, as scikit-learn and its kin give them."""
    if isinstance(value, type | types.FunctionType):
        return ["named", value.__name__]
    if not _is_an_estimator(value):
        return OPAQUE
    return [type(value).__name__, stable_digest(value.get_params(), _estimator)]


def _file_digest(path: object, journal: str, *, or_folder: bool = False) -> str | None:
    if not isinstance(path, str | os.PathLike) or not re.search(r"\w", text := str(path)[:1024]):
        return None
    try:
        if os.path.isfile(text):
            if journal and os.path.abspath(text).startswith(journal):
                return None
            with open(text, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None
    if not (or_folder and os.path.isdir(text)):
        return None
    paths = sorted(itertools.islice(_files_in(text), _MOST_FILES + 1))
    if len(paths) > _MOST_FILES:
        return None
    digests = {os.path.relpath(each, text): _file_digest(each, journal) for each in paths}
    return stable_digest({name: digest for name, digest in digests.items() if digest})


def _files_in(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        yield from (os.path.join(parent, name) for name in files if not name.startswith("."))


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _names(function: object) -> set[str]:
    code = getattr(function, "__code__", None)
    return {name for each in (_nested(code) if code else ()) for name in each.co_names}


def _bytecode(code: types.CodeType, docstring: str | None) -> list[object]:
    constants = [None if each is docstring else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _source_digest(code: types.CodeType) -> str | None:
    linecache.checkcache(code.co_filename)
    by_line = _definitions("".join(linecache.getlines(code.co_filename)))
    nodes = by_line.get(code.co_firstlineno, [])
    return stable_digest(_shape(nodes[0])) if len(nodes) == 1 else None


@functools.lru_cache(32)
def _definitions(source: str) -> dict[int, list[ast.AST]]:
    by_line: dict[int, list[ast.AST]] = {}
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return by_line
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            first = (getattr(node, "decorator_list", None) or [node])[0]
            by_line.setdefault(first.lineno, []).append(node)
    return by_line


def _shape(node: object) -> object:
    """A syntax tree without its docstrings, and the empty fields that each Python adds."""
    if isinstance(node, list):
        texts = (n for n in node if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
        skipped = {*map(id, texts)}
        return [_shape(each) for each in node if id(each) not in skipped]
    if not isinstance(node, ast.AST):
        return node
    fields = {key: _shape(value) for key, value in ast.iter_fields(node) if value not in (None, [])}
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        del fields["name"]
    return [type(node).__name__, fields]
