"""Digests of what decides a score: a scorer's code, settings and files, and a candidate's."""

import abc
import argparse
import contextlib
import dataclasses
import dis
import functools
import inspect
import itertools
import json
import numbers
import os
import re
import sys
import sysconfig
import tempfile
import time
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fastpac.core.digests import OPAQUE, stable_digest
from fastpac.core.freezing import codes_in
from fastpac.evaluation.journal import sources
from fastpac.evaluation.named_values import NamedValues
from fastpac.evaluation.spec import EvaluationSpec

_LIBRARIES = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep,
    "<frozen",
)
_OF_A_CLIENT = re.compile(
    r"^__|api.?key|secret|password|^authori[sz]ation$|"
    r"(^|[_-])(token|session|url|host|port|uuid|(run|job|request|trace|client|session).?id)$",
    re.IGNORECASE,
)
"""Names of what may differ from run to run without changing a score."""
_OF_A_MACHINE = ("HOME", "PWD", "PATH", "TMPDIR")
_OF_A_SETTING = re.compile(r"tokens|len|size|shot|seed|depth|beam|version|(^|_)k$")
_SMALL, _MOST_FILES, _LONGEST_SCRIPT = 100, 1000, 10**5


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
    Unless it `is_thorough`, it passes over large data and folders.
    """

    def __init__(
        self,
        scorer: Any,
        journal: str,
        *,
        is_thorough: bool,
        reads: frozenset[str] = frozenset(),
        others: frozenset[str] = frozenset(),
    ) -> None:
        """`reads` are attributes to look at in any case, and `others` are paths to pass over."""
        self._journal, self._is_thorough, self._others = journal, is_thorough, others
        self._seen = dict[object, object]()
        self._package = str(getattr(scorer, "__module__", "")).partition(".")[0]
        self.parts: dict[str, str | None] = {}
        if isinstance(scorer, CommandScorer):
            self._command(scorer.words)
        else:
            is_built_in = isinstance(scorer, types.BuiltinFunctionType)
            self.parts["its code\nkind"] = scorer.__name__ if is_built_in else "function"
            self._value("", scorer, reads)

    def _is_new(self, owner: object, key: str = "") -> bool:
        is_new = (id(owner), key) not in self._seen
        self._seen[id(owner), key] = owner  # so that its id is not used again
        return is_new

    def _is_own(self, module: object, file: object) -> bool:
        package = str(module).partition(".")[0]
        is_scorers = package == self._package and package not in sys.stdlib_module_names
        return is_scorers or (isinstance(file, str) and not file.startswith(_LIBRARIES))

    def _command(self, words: list[str]) -> None:
        is_python = re.fullmatch(r"python[\d.]*(\.exe)?", os.path.basename(words[0]))
        words = ["python", *words[1:]] if is_python else words
        self.parts["its code\nkind"] = "command"
        self.parts["the command\ntext"] = stable_digest(words)
        for piece in _pieces(words):
            self._script(piece, "")

    def _script(self, word: str, folder: str) -> None:
        """A word that may name a file or a module. A script's own words are followed in turn."""
        module = word.replace(".", os.sep)
        for name in (word, f"{module}.py", os.path.join(module, "__main__.py")):
            for path in self._mention(name, folder):
                with contextlib.suppress(OSError), open(path, errors="replace") as file:
                    text = file.read(_LONGEST_SCRIPT)
                    if text.startswith("#!") or path.endswith((".py", ".sh")) or not folder:
                        for each in sorted({*re.findall(r"[\w./-]+", text)}):
                            self._script(each, os.path.dirname(path) or ".")

    def _mention(self, text: str, folder: str) -> list[str]:
        """A text that may name a variable of the environment, a folder, or the files returned."""
        is_set = text.isupper() and text in os.environ and text not in _OF_A_MACHINE
        if is_set and not _OF_A_CLIENT.search(text):
            is_count = re.fullmatch(r"\d*|true|false", value := os.environ[text], re.IGNORECASE)
            if _OF_A_SETTING.search(text.lower()) or not (is_count or _is_of_the_moment(value)):
                self.parts[f"${text}\ntext"] = stable_digest(value)
        paths = (text, os.path.join(folder, text))
        return [path for path in paths if self._files(os.path.normpath(text), path)]

    def _files(self, name: str, path: object) -> bool:
        """Whether it is a file that is new to this. A folder with the code is too much to watch."""
        if isinstance(path, str | os.PathLike) and os.path.abspath(path) in self._others:
            return False
        if f"{name}\nfile" not in self.parts and (
            digest := sources.file_digest(path, self._journal)
        ):
            self.parts[f"{name}\nfile"] = digest
            return True
        inside = sources.files_in(path, _SMALL) if self._is_thorough else []
        is_too_much = any(each.endswith(".py") for each in inside) or name.startswith(os.sep)
        for each in [] if is_too_much else inside:
            self._files(os.path.join(name, each), os.path.join(str(path), each))
        return False

    def _value(
        self, name: str, value: Any, reads: frozenset[str], is_setting: bool = False
    ) -> None:
        """`reads` are the names, of attributes too, in the code that has this value at hand."""
        if isinstance(value, types.FunctionType):
            self._function(name, value)
        elif isinstance(value, types.MethodType):
            self._function(name, value.__func__)
            self._attributes(name, value.__self__, sources.names_in(value.__func__))
        elif isinstance(value, functools.partial):
            self._value(name, value.func, frozenset())
            given = dict(enumerate(value.args)) | value.keywords
            self._arguments(name, given, sources.names_in(value.func))
        elif isinstance(value, types.BuiltinMethodType):  # such as a dict's `get`
            self._data(name or "its data", value.__self__, is_setting=True)
        elif (inner := inspect.getattr_static(value, "__wrapped__", None)) and callable(inner):
            self._value(name, inner, reads)
        elif isinstance(value, types.ModuleType):
            place = vars(value).get("__file__") or next(iter(vars(value).get("__path__", ())), None)
            if self._is_own(value.__name__, place):
                self._attributes(name, value, reads)
        else:
            made = {"__init__"} if isinstance(value, type) else {"__call__"}
            self._attributes(name, value, reads | made)
            self._data(name, value, is_setting=is_setting)

    def _arguments(self, name: str, given: Mapping[Any, object], reads: frozenset[str]) -> None:
        for key, value in given.items():
            if not _OF_A_CLIENT.search(str(key)):
                self._value(_within(name, f"argument {key}"), value, reads, is_setting=True)

    def _function(self, name: str, function: Any) -> None:
        if not isinstance(function, types.FunctionType) or not self._is_new(function):
            return
        code, reads, label = function.__code__, sources.names_in(function), name or "its code"
        if not self._is_own(function.__globals__.get("__name__"), code.co_filename):
            self._function(name, getattr(function, "__wrapped__", None))  # a library's decorator
            return
        codes, folder = list(codes_in(code)), os.path.dirname(code.co_filename) or "."
        self.parts[f"{label}\nsource"] = sources.source_digest(code)
        self.parts[f"{label}\n{sys.version.split()[0]}"] = stable_digest(
            [sources.bytecode(each, function.__doc__) for each in codes]
        )
        for step, after in itertools.pairwise(itertools.chain(*map(dis.get_instructions, codes))):
            if step.opname == "IMPORT_NAME":
                self._mention(step.argval.replace(".", os.sep) + ".py", folder)
            is_text = step.opname == "LOAD_CONST" and isinstance(step.argval, str)
            if is_text and after.argval not in ("a", "w", "ab", "wb"):  # which would open a log
                self._mention(step.argval, folder)
        variables = {key: function.__globals__[key] for key in reads & function.__globals__.keys()}
        for key, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it is not yet set
                variables[key] = cell.cell_contents
        for key in sorted(variables):
            if not _OF_A_CLIENT.search(key):
                self._value(_within(name, key), variables[key], reads)
        last = code.co_varnames[: code.co_argcount][::-1]
        defaults = dict(zip(last, (function.__defaults__ or ())[::-1], strict=False))
        self._arguments(name, defaults | (function.__kwdefaults__ or {}), reads)

    def _attributes(self, name: str, owner: object, reads: frozenset[str]) -> None:
        if name.count(".") > 8 or isinstance(owner, str | numbers.Number | list | dict | tuple):
            return
        for key in sorted(reads):
            found = inspect.getattr_static(owner, key, None)
            if found is None or not self._is_new(owner, key):
                continue
            if isinstance(found, staticmethod | classmethod | property | functools.cached_property):
                found = next(
                    getattr(found, k) for k in ("__func__", "fget", "func") if hasattr(found, k)
                )
            if isinstance(found, types.FunctionType):
                if self._is_own(found.__module__, found.__code__.co_filename):
                    self._function(name if key == "__call__" else _within(name, key), found)
                    self._attributes(name, owner, sources.names_in(found))
            elif not _OF_A_CLIENT.search(key):
                if isinstance(found, types.MemberDescriptorType) and not isinstance(owner, type):
                    found = getattr(owner, key, None)
                self._value(_within(name, key), found, reads, isinstance(owner, argparse.Namespace))

    def _data(self, name: str, value: object, *, is_setting: bool) -> None:
        """A few whole numbers or flags are taken for a counter, unless plainly settings."""
        own_name = name.rpartition(".")[2]
        try:
            if type(value) is dict and len(value) <= _SMALL:
                value = {
                    key: each for key, each in value.items() if not _OF_A_CLIENT.search(str(key))
                }
            leaves = list(itertools.islice(_leaves(value), _SMALL + 1))
            is_large = len(leaves) > _SMALL or any(map(_is_large, leaves))
            names = [own_name, *(value if isinstance(value, dict) and not is_large else ())]
            is_setting |= own_name.isupper() or any(_OF_A_SETTING.search(str(n)) for n in names)
            is_count = len(leaves) <= 3 and all(
                isinstance(x, numbers.Integral | None) for x in leaves
            )
            if is_count and not (is_setting or _fields(value) is not None):
                return
            if not _is_of_the_moment(value) and (self._is_thorough or not is_large):
                is_text = not (is_large or isinstance(value, list)) and str in map(type, leaves)
                self.parts[f"{name}\n{'text' if is_text else 'value'}"] = _digest(value, is_large)
        except RuntimeError:  # a call on another thread is changing it
            self.parts[f"{name}\nvalue"] = None
            return
        for number, leaf in enumerate(leaves[:_SMALL]):
            self._function(f"{name}[{number}]", leaf)
            if isinstance(leaf, str | os.PathLike):
                self._files(name if leaf is value else str(leaf), leaf)


def paths_in(spec: EvaluationSpec) -> frozenset[str]:
    """What the candidates and the first items name is theirs, and no part of the scorer."""
    values = (
        *spec.candidates.objects[:_MOST_FILES],
        *(spec.items.objects[:_SMALL] if spec.items else ()),
    )
    return frozenset(
        os.path.abspath(x) for x in _leaves(values) if isinstance(x, str | os.PathLike)
    )


def contents_of(named: NamedValues, scorer: object, journal: str) -> dict[int, str]:
    """By place, a digest of the files and objects in each value that has any."""
    if isinstance(named.objects, range):
        return {}
    slot, is_candidate = "{" + named.kind[:-1] + "}", named.kind == "candidates"
    words = _pieces(scorer.words) if isinstance(scorer, CommandScorer) else []
    patterns = [word for word in words if slot in word and word != slot]
    digests = {}
    for place, value in enumerate(named.contents()):
        found = [sources.file_digest(word.replace(slot, str(value)), journal) for word in patterns]
        for leaf in _leaves(value):
            if isinstance(leaf, str | os.PathLike):
                found.append(sources.file_digest(leaf, journal))
                for path in sources.files_in(leaf, _MOST_FILES) if is_candidate else ():
                    digest = sources.file_digest(os.path.join(leaf, path), journal)
                    found.append(digest and path + digest)
            elif not isinstance(leaf, numbers.Number | np.ndarray | None):
                found.append(_lasting_digest(leaf, journal, is_candidate=is_candidate))
        if hasattr(type(value), "model_fields"):  # `stable_digest` alone does not look into these
            found.append(stable_digest(value, _described))
        if any(found):
            digests[place] = stable_digest(sorted(filter(None, found))) or ""
    return digests


def _lasting_digest(value: Any, journal: str, *, is_candidate: bool) -> str | None:
    """An estimator's parameters; or else source, texts and files, which a run does not change."""
    is_function = isinstance(value, types.FunctionType)
    if not is_function and _described(value) is not OPAQUE:
        return stable_digest(value, _described)
    if not (is_candidate and (journal or is_function)):
        return None
    public = frozenset(key for key in getattr(value, "__dict__", ()) if not key.startswith("_"))
    lasting = [
        digest
        for name, digest in Fingerprint(
            value, journal, is_thorough=False, reads=public
        ).parts.items()
        if name.endswith(("\nsource", "\ntext", "\nfile")) and ".log" not in name
    ]
    return stable_digest(sorted(filter(None, lasting))) if any(lasting) else None


def _digest(value: object, is_large: bool) -> str | None:
    if is_large and type(value) in (list, dict):  # plain data is many times quicker this way
        with contextlib.suppress(TypeError, ValueError):
            value = json.dumps(value).encode()
    return stable_digest(value, _described)


def _within(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def _pieces(words: list[str]) -> list[str]:
    """What in a command may name a file, as in `--config=FILE` or a quoted inner command."""
    return list(dict.fromkeys([*words, *re.split(r"""[\s="']+""", " ".join(words))]))


def _is_of_the_moment(value: object) -> bool:
    """A time, or a path that differs from checkout to checkout."""
    if isinstance(value, str | os.PathLike):
        is_moved = os.path.isabs(text := str(value)) or os.path.basename(text).startswith("tmp")
        return (is_moved and os.path.exists(text)) or text.startswith(tempfile.gettempdir())
    return isinstance(value, float) and abs(value - time.time()) < 1e6


def _is_large(leaf: Any) -> bool:
    return type(leaf).__module__.startswith(("numpy", "pandas")) and np.size(leaf) > _SMALL**2


def _fields(value: Any) -> list[object] | None:
    """Of a dataclass or a pydantic model."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return list(vars(value).values()) if hasattr(type(value), "model_fields") else None


def _leaves(value: Any, depth: int = 0) -> Iterator[object]:
    members: Iterable[object] | None = None
    if isinstance(value, list | tuple | Mapping):
        members = value.values() if isinstance(value, Mapping) else value
    elif isinstance(value, functools.partial):
        members = value.func, value.args, value.keywords
    elif type(value) in (str, int, float) or (members := _fields(value)) is None:
        yield value
    for member in members if members is not None and depth < 8 else ():
        yield from _leaves(member, depth + 1)


def _described(value: Any) -> object:
    """What `stable_digest` takes for an object that is no plain data."""
    if isinstance(value, type | types.FunctionType):
        return ["named", value.__name__]
    if isinstance(value, re.Pattern):
        return ["pattern", str(value.pattern), value.flags]
    if callable(getattr(type(value), "get_params", None)):  # scikit-learn and its kin
        return [type(value).__name__, stable_digest(value.get_params(), _described)]
    if hasattr(type(value), "model_fields"):
        kept = {key: each for key, each in vars(value).items() if not _OF_A_CLIENT.search(key)}
        return ["model", stable_digest(kept, _described)]
    return OPAQUE
