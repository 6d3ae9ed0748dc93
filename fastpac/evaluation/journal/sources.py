"""Digests of code and files. Those of source are the same in every version of Python."""

import ast
import functools
import hashlib
import itertools
import linecache
import os
import re
import types
import warnings
from collections.abc import Iterator

from fastpac.core import freezing
from fastpac.core.digests import stable_digest


def file_digest(path: object, journal: str) -> str | None:
    """None if it names no file that can be read, or a file of the `journal`."""
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(text := str(path)[:1024]):
        return None
    if journal and re.sub(r"-(wal|shm|lock)$", "", os.path.abspath(text)) == journal:
        return None
    try:
        with open(text, "rb") as file:
            if text.endswith(".py") and (tree := _parsed(file.read())) is not None:
                return stable_digest(_shape(tree))
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None


def files_in(folder: object, most: int) -> list[str]:
    """Those that are not hidden, by their paths within it. None at all if there are too many."""
    is_named = isinstance(folder, str | os.PathLike) and re.search(
        r"\w", text := str(folder)[:1024]
    )
    if not (is_named and os.path.isdir(text)):
        return []

    def walk() -> Iterator[str]:
        for parent, folders, files in itertools.islice(os.walk(text), most):
            folders[:] = [name for name in folders if not name.startswith((".", "__"))]
            yield from (os.path.join(parent, name) for name in files if not name.startswith("."))

    paths = sorted(os.path.relpath(path, text) for path in itertools.islice(walk(), most + 1))
    return paths * (len(paths) <= most)


def names_in(function: object) -> frozenset[str]:
    """Of the globals and attributes that it uses."""
    code = getattr(function, "__code__", None)
    return frozenset(freezing.names_in(code) if code else ())


def bytecode(code: types.CodeType, docstring: str | None) -> list[object]:
    constants = [None if each is docstring else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]


def source_digest(code: types.CodeType) -> str | None:
    linecache.checkcache(code.co_filename)
    by_line = _definitions("".join(linecache.getlines(code.co_filename)))
    nodes = by_line.get(code.co_firstlineno, [])
    return _digest_of(nodes[0]) if len(nodes) == 1 else None


@functools.lru_cache(1024)
def _digest_of(definition: ast.AST) -> str | None:
    """An edited file is parsed into new nodes, so this never goes stale."""
    return stable_digest(_shape(definition))


def _parsed(source: str | bytes) -> ast.AST | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


@functools.lru_cache(32)
def _definitions(source: str) -> dict[int, list[ast.AST]]:
    by_line: dict[int, list[ast.AST]] = {}
    for node in ast.walk(tree) if (tree := _parsed(source)) else ():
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
