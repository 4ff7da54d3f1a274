"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index spares Numba's check for negative ones; sums need signed operands, or they turn into floats.
signed = cast(Callable[[Any], int], np.intp)
unsigned = cast(Callable[[Any], int], np.uint64)

# Kernels never allocate, so Numba's atomic reference counts are switched off.
_FLAGS = {"error_model": "numpy", "_nrt": False}

# Numba's cache watches only a kernel's own file; a digest in its name makes it notice the helpers' files too.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
ENGINE_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def kernel(function: Function) -> Function:
    """Compile an entry point: serial, free of the GIL, and cached on disk where that is possible."""
    function.__qualname__ += f"_{ENGINE_DIGEST:08x}"
    try:
        return njit(function, nogil=True, cache=bool(_SOURCES), **_FLAGS)  # a zipped package has no source files
    except RuntimeError:  # no writable cache folder
        return njit(function, nogil=True, **_FLAGS)


def helper(function: Function) -> Function:
    """Let kernels call a function, inlined."""
    return register_jitable(forceinline=True, **_FLAGS)(function)


def exact_sum_helper(function: Function) -> Function:
    """A helper whose sums are exact in any order, so that the compiler may vectorise them."""
    return register_jitable(forceinline=True, fastmath={"reassoc", "contract"}, **_FLAGS)(function)
