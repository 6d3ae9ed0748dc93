"""Machine code on disk: one file for each kernel, named after all that it depends on.

Numba's own cache notices edits only in the file of the function called, numbers its entries
without a lock, and will not read a folder that it cannot write. It offers no public way round
these, so this calls the two methods that it is built on. Should they change, kernels are compiled
at every start, and a warning says so.
"""

import contextlib
import functools
import hashlib
import io
import os
import pickle
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

MOST_FILES = 2000
"""In a folder. Past that the oldest are deleted."""

_PACKAGE = Path(__file__).parents[1]


def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


_SOURCE_AT_IMPORT = _source_digest()


def folders(*, is_users: bool = False) -> list[Path]:
    """To read from, and to write to the first that allows it. A user's code stays with the user."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastpac")]
    own = Path(user_cache_dir("fastpac", appauthor=False))
    return [own] if is_users else [_PACKAGE / "__pycache__" / "compiled", own]


def writable_folder(*, is_users: bool = False) -> Path | None:
    for folder in folders(is_users=is_users):
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def _within(kind: Any) -> Iterator[Any]:
    yield kind
    for member in kind if isinstance(kind, types.BaseTuple) else ():
        yield from _within(member)


def spelled_out(kind: Any) -> str:
    """A Numba type, with the names of its tuples' fields."""
    return f"{kind}{[each.fields for each in _within(kind) if hasattr(each, 'instance_class')]}"


@functools.cache
def _toolchain() -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.implementation.cache_tag, numba.__version__, np.__version__
    return repr((_SOURCE_AT_IMPORT, versions, processor, numba.config.BOUNDSCHECK))


class Entry:
    """The file of one function with one signature. `identity` must cover a user's code in it."""

    def __init__(
        self, name: str, identity: str, signature: tuple[Any, ...], is_users: bool
    ) -> None:
        arguments = types.Tuple(signature)
        key = _toolchain() + identity + spelled_out(arguments)
        self.name = f"{name}_{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        self._is_users = is_users
        # A user's named tuples cannot be imported, so the file refers to those of the signature.
        self._classes = [getattr(each, "instance_class", None) for each in _within(arguments)]

    def load_into(self, dispatcher: Any) -> bool:
        for folder in folders(is_users=self._is_users):
            # A file that is missing or damaged is compiled again, whatever it raises.
            with contextlib.suppress(Exception), global_compiler_lock:
                checksum, content = (folder / f"{self.name}.kernel").read_bytes().split(b"\n", 1)
                if checksum == hashlib.sha256(content).hexdigest().encode():
                    self._rebuild(dispatcher, content)
                    return True
        return False

    def _rebuild(self, dispatcher: Any, content: bytes) -> None:
        context, classes = dispatcher.targetctx, self._classes

        class Reader(pickle.Unpickler):
            def persistent_load(self, place: int) -> object:
                return classes[place]

        # Our own kernels call nothing from Numba's registries, which take 0.3 s to import.
        context.refresh() if self._is_users else rtsys.initialize(context)
        result = CompileResult._rebuild(context, *Reader(io.BytesIO(content)).load())
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        dispatcher.add_overload(result)

    def save(self, result: Any) -> None:
        """Raises an exception if it cannot."""
        classes, content = self._classes, io.BytesIO()

        class Writer(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return (
                    classes.index(value) if isinstance(value, type) and value in classes else None
                )

        folder = writable_folder(is_users=self._is_users)
        if folder is None:
            raise PermissionError("no folder can be written")
        if _source_digest() != _SOURCE_AT_IMPORT:  # modules imported since may be of either
            return
        with global_compiler_lock:
            Writer(content).dump(result._reduce())
        checksum = hashlib.sha256(content.getbuffer()).hexdigest().encode()
        draft = folder / f"{secrets.token_hex()}.kernel"
        # A user's constants are in the code, so it is private unless they chose the folder.
        mode = 0o600 if self._is_users and not numba.config.CACHE_DIR else 0o666
        try:
            with open(draft, "xb", opener=functools.partial(os.open, mode=mode)) as file:
                file.write(checksum + b"\n" + content.getvalue())
            draft.replace(folder / f"{self.name}.kernel")
        finally:
            draft.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # another process may be doing the same
            for old in sorted(folder.glob("*.kernel"), key=os.path.getmtime)[:-MOST_FILES]:
                old.unlink()
