"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index spares Numba's check for negative ones; sums need signed operands, or they turn into floats.
signed = cast(Callable[[Any], int], np.intp)
unsigned = cast(Callable[[Any], int], np.uint64)

# Kernels never allocate, so Numba's atomic reference counts are switched off.
_FLAGS = {"error_model": "numpy", "_nrt": False}

# Numba's cache watches only a kernel's own file; a digest in its name makes it notice the helpers' files too.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
ENGINE_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


class _OptionalCache(FunctionCache):
    """Numba's own lets a full disk stop the program."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile an entry point: serial, free of the GIL, and cached on disk where that is possible."""
    function.__qualname__ += f"_{ENGINE_DIGEST:08x}"
    dispatcher = njit(function, nogil=True, **_FLAGS)
    if _SOURCES:  # a zipped package has no source files
        with suppress(RuntimeError):  # no writable cache folder
            dispatcher._cache = _OptionalCache(function)  # noqa: SLF001
    return dispatcher


def helper(function: Function) -> Function:
    """Let kernels call a function, inlined."""
    return register_jitable(forceinline=True, **_FLAGS)(function)


def exact_sum_helper(function: Function) -> Function:
    """A helper whose sums are exact in any order, so that the compiler may vectorise them."""
    return register_jitable(forceinline=True, fastmath={"reassoc", "contract"}, **_FLAGS)(function)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching a contiguous array's item into the cache. An offset out of range does no harm."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(item, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.void(array, types.intp), lower
