"""A tuple of many arrays behind one small array, which is far cheaper to pass from Python.

A handle holds raw addresses. Whoever makes one must keep the tuple alive, and make another after
replacing any of its arrays.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fastpac_kernels.core.arrays import Words
from fastpac_kernels.core.jit import numba_type

_WORDS = 1024


def new_handle() -> Words:
    return np.zeros(_WORDS, np.uint64)


def _place(context: Any, builder: Any, handle_type: Any, handle: Any, held: Any) -> Any:
    stored = context.get_value_type(held)
    assert context.get_abi_sizeof(stored) <= 8 * _WORDS
    data = context.make_array(handle_type)(context, builder, handle).data
    return builder.bitcast(data, stored.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def store(typing_context: Any, handle: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], _place(context, builder, handle, arguments[0], value))
        return context.get_dummy_value()

    return types.void(handle, value), generate


def loader(kind: type) -> Any:
    """A compiled function from a handle to the tuple, of this kind, that was stored in it."""
    held = numba_type(kind)

    def load(typing_context: Any, handle: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_place(context, builder, handle, arguments[0], held))

        return held(handle), generate

    return intrinsic(load)
