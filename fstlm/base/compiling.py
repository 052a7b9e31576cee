"""How loops are compiled. Importing this loads Numba, so no small command may.

Numba caches a function by its own file's date, so after a change to one, touch the files that call it too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

# The loops allocate nothing, so they do without Numba's runtime, whose reference counts would slow them.
_njit = partial(numba.njit, _nrt=False, error_model="numpy")
inlined = _njit(forceinline=True, no_cpython_wrapper=True)


def compiled(function: Callable[..., Any], **options: bool) -> Any:
    try:
        return _njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return _njit(**options)(function)


def bounds_checked(function: Callable[..., Any]) -> Any:
    """`compiled`, for indexes that come from a file or a user: one that is out of range is an IndexError."""
    return compiled(function, boundscheck=True, forceinline=True)


def specialized(function: Any, *examples: object) -> Any:
    """A compiled function for arguments of the examples' types, and no others.

    It skips Numba's look at the types, which takes several times as long as a short call.
    """
    return function.compile(tuple(map(numba.typeof, examples)))


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In compiled code, start to bring `array[index]` into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        to_read, to_keep, is_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, to_keep, is_data])

    return numba.void(array, numba.int64), generate
