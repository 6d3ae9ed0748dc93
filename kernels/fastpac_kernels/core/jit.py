"""The one place that compiles: options, signatures and a cache that cannot go stale.

Numba's own cache hashes only the file of the function called, so an edited callee would go
unnoticed, and it numbers the signatures of a function without a lock. Here every cache file is
named after a digest of the whole package and holds one signature, read from the annotations.
"""

import functools
import hashlib
import inspect
import logging
import queue
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import event
from numba.extending import intrinsic, overload

Function = TypeVar("Function", bound=Callable[..., Any])
Slice = TypeVar("Slice")

# Kernels allocate nothing, so they can drop reference counting (_nrt) altogether.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}

compile_log = logging.getLogger("fastpac.compile")


def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_DIGEST_AT_IMPORT = _source_digest()


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        compile_log.info("compiling %s", compilation.data["dispatcher"].py_func.__name__)

    def on_end(self, compilation: Any) -> None:
        pass


def numba_type(annotation: Any) -> Any:
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    if hasattr(annotation, "_fields"):
        fields = [numba_type(field) for field in annotation.__annotations__.values()]
        return types.BaseTuple.from_types(fields, annotation)
    return _SCALARS[annotation]


def _is_ours(function: Callable[..., Any]) -> bool:
    """False for a kernel built around a user's function, which the digest does not cover."""
    return "<locals>" not in function.__qualname__


def _aside(call: Callable[[], object]) -> None:
    """On a thread of its own: the compiler's callbacks would swallow a Ctrl-C."""
    ended = queue.SimpleQueue[BaseException | None]()

    def serve() -> None:
        try:
            call()
        except BaseException as error:
            ended.put(error)
        ended.put(None)

    threading.Thread(target=serve, name="fastpac compiler", daemon=True).start()
    if (error := ended.get()) is not None:
        raise error


def _compile(function: Callable[..., Any], parts: tuple[Callable[..., Any], ...]) -> Any:
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(numba_type(parameter.annotation) for parameter in parameters)
    entry = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    names = [f"{part.__module__.rpartition('.')[2]}_{part.__name__}" for part in parts]
    entry.__qualname__ = "_".join([function.__name__, *names, _DIGEST_AT_IMPORT])
    ours = all(map(_is_ours, parts))
    dispatcher = numba.njit(nogil=True, **{**_OPTIONS, "_nrt": not ours})(entry)
    if ours and _source_digest() == _DIGEST_AT_IMPORT:
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            compile_log.info("no writable cache directory; set NUMBA_CACHE_DIR")
    with event.install_listener("numba:compile", _Announcer()):
        _aside(lambda: dispatcher.compile(signature))
    dispatcher.disable_compile()
    return dispatcher


def specialise(closure: Function, *parts: Callable[..., Any]) -> Function:
    """Compile now a closure over the kernels `parts`, with a cache entry of its own.

    Around a user's function it counts references, so it must not take arrays back from a kernel.
    """
    return cast(Function, _compile(closure, parts))


def _register(function: Function, **extra_options: object) -> Function:
    compiled = functools.cache(lambda: _compile(function, ()))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled()(*arguments)

    vars(call)["compiled"] = compiled

    # A user's function inherits its caller's options, and may allocate.
    options = _OPTIONS | extra_options | {"_nrt": not _is_ours(function)}
    overload(call, jit_options=options, strict=False)(lambda *arguments: function)
    return cast(Function, call)


def compile_now(*kernels: Callable[..., Any]) -> None:
    """For callers that must not be held up later."""
    for each in kernels:
        vars(each)["compiled"]()


def kernel(function: Function) -> Function:
    """Make a function callable from other kernels, and from Python, compiled on first use."""
    return _register(function)


def inlined(function: Function) -> Function:
    """A kernel that is always inlined: for hot, short functions and those with many arrays."""
    return _register(function, forceinline=True)


def reordering(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, which lets them use vector instructions."""
    return _register(function, fastmath={"reassoc", "contract"}, forceinline=True)


def view(function: Callable[..., tuple[Slice]]) -> Callable[..., Slice]:
    """For kernels only: a function from a tuple of arrays and an index to a slice of one.

    Without reference counts Numba lets a function return a slice only inside a tuple. So it is
    written to return a tuple of one, and its callers get the slice.
    """
    packed = inlined(function)

    def unpack(typing_context: Any, owner: Any, index: Any) -> Any:
        callee = typing_context.resolve_value_type(packed)
        inner = typing_context.resolve_function_type(callee, (owner, types.int64), {})

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.extract_value(context.get_function(callee, inner)(builder, arguments), 0)

        return inner.return_type[0](owner, types.int64), generate

    return intrinsic(unpack)
