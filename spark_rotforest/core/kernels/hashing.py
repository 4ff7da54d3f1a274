"""The one source of randomness: hashes of seeds and of row content."""

from typing import Any

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MISSING_BITS = np.uint64(0x7FF8000000000000)


@helper
def mix(bits: Any) -> Any:
    """SplitMix64's finaliser, for a uint64 in a kernel or an array of them anywhere."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def derive(seed: Any, number: Any) -> Any:
    """The seed of the numbered child of `seed`; both are uint64."""
    return mix(seed + (number + np.uint64(1)) * _GOLDEN)


@helper
def uniform(seed: np.uint64, number: int) -> float:
    """A draw from [0, 1)."""
    return np.int64(derive(seed, np.uint64(number)) >> np.uint64(24)) * 2.0**-40


@kernel
def hash_rows(cells: np.ndarray, column_salts: np.ndarray, hashes: np.ndarray) -> None:
    """Hash each row of float64 cells. Both zeros hash alike, and so do NaN and the infinities."""
    for row in range(cells.shape[0]):
        total = _GOLDEN
        for column in range(cells.shape[1]):
            value = cells[row, column]
            bits = np.float64(value + 0.0).view(np.uint64) if np.isfinite(value) else _MISSING_BITS
            bits = (bits ^ (bits >> np.uint64(32))) * (column_salts[column] | np.uint64(1))
            total += bits ^ (bits >> np.uint64(29))
        hashes[row] = mix(total)


@kernel
def hash_texts(content: np.ndarray, bounds: np.ndarray, codes: np.ndarray) -> None:
    """Give each text, as UTF-8 bytes, a code: a 52-bit whole number, which a float64 holds exactly."""
    for text in range(len(codes)):
        state = _GOLDEN
        for at in range(bounds[text], bounds[text + 1]):
            state = derive(state, np.uint64(content[at]))
        codes[text] = state >> np.uint64(12)
