"""A tuple of many arrays behind one small array, which is far cheaper to pass from Python.

A handle holds raw addresses. Whoever makes one must keep the tuple alive, and make another after
replacing any of its arrays. One array of handles can hold several tuples of the same type.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fastpac_kernels.core import jit
from fastpac_kernels.core.arrays import Words
from fastpac_kernels.core.user_code import without_owner

_WORDS = 640


def new_handles(count: int = 1) -> Words:
    return np.empty(count, object) if jit.DISABLED else np.zeros(count * _WORDS, np.uint64)


def _place(context: Any, builder: Any, signature: Any, arguments: Any, held: Any) -> Any:
    stored = context.get_value_type(held)
    assert context.get_abi_sizeof(stored) <= 8 * _WORDS
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    start = builder.gep(data, [builder.mul(arguments[1], arguments[1].type(_WORDS))])
    return builder.bitcast(start, stored.as_pointer())


def _store(typing_context: Any, handles: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # A reference count would outlive the call that it belongs to.
        uncounted = without_owner(context, builder, value, arguments[2])
        builder.store(uncounted, _place(context, builder, signature, arguments, value))
        return context.get_dummy_value()

    return types.void(handles, types.int64, value), generate


store: Callable[..., None] = operator.setitem if jit.DISABLED else intrinsic(_store)
"""For kernels: `store(handles, index, value)`."""


@functools.cache
def loader(*annotations: Any) -> Callable[..., Any]:
    """For kernels: a function from handles and an index to the tuple, of these types, there."""
    if jit.DISABLED:
        return operator.getitem
    held = types.BaseTuple.from_types([jit.numba_type(each) for each in annotations])

    def load(typing_context: Any, handles: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_place(context, builder, signature, arguments, held))

        return held(handles, types.int64), generate

    return intrinsic(load)
