"""How kernels hand their arrays to a user's compiled code."""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

Value = TypeVar("Value")
Array = TypeVar("Array", bound=NDArray[Any])


def without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(
            builder, kind, [without_owner(context, builder, *member) for member in members]
        )
    if isinstance(kind, types.Array | types.NumPyRandomGeneratorType | types.UnicodeType):
        fields = cgutils.create_struct_proxy(kind)(context, builder, value=value)
        fields.meminfo = cgutils.get_null_value(fields.meminfo.type)
        return fields._getvalue()
    return value


@intrinsic  # type: ignore[untyped-decorator]
def _borrow(typing_context: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return without_owner(context, builder, kind, arguments[0])

    return kind(kind), generate


def borrowed(value: Value) -> Value:
    """The same value, but not reference-counted, which would cost more than a pull.

    It may hold only numbers, arrays, strings and Generators. Its caller must keep it alive.
    """
    return value


overload(borrowed, strict=False, jit_options={"forceinline": True})(
    lambda value: lambda value: _borrow(value)
)


@intrinsic  # type: ignore[untyped-decorator]
def _freeze(typing_context: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0]

    return kind.copy(readonly=True)(kind), generate


def read_only(array: Array) -> Array:
    """A view for users. Kernels are compiled for the writable array behind it."""
    view = array.view()
    view.flags.writeable = False
    return view


overload(read_only, strict=False, jit_options={"forceinline": True})(
    lambda array: lambda array: _freeze(array)
)


@intrinsic  # type: ignore[untyped-decorator]
def _load_tuple(typing_context: Any, values: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        places = (cgutils.gep_inbounds(builder, data, place) for place in range(len(like)))
        return context.make_tuple(builder, like, [builder.load(place) for place in places])

    return like(values, like), generate


def as_tuple(values: NDArray[Any], like: tuple[int, ...]) -> tuple[int, ...]:
    """Of a flat array with as many numbers, of the same type, as `like`."""
    return tuple(values.tolist())


overload(as_tuple, strict=False, jit_options={"forceinline": True})(
    lambda values, like: lambda values, like: _load_tuple(values, like)
)
