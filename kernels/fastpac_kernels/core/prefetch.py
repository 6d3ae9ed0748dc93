"""A hint that memory will be read soon. It never faults, whatever the index."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastpac_kernels.core import jit


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        integer = cgutils.int32_t
        shape = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [address.type, *[integer] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        for_reading, keep_close, is_data = integer(0), integer(3), integer(1)
        builder.call(hint, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


prefetch = (lambda array, index: None) if jit.DISABLED else intrinsic(_prefetch)
