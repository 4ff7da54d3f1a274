"""Passes over raw cells: their ranges, and their encoding."""

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel, unsigned

# Standardised values stop here, so that no projection can overflow float32.
FARTHEST = 1e30


@kernel
def update_ranges(cells: np.ndarray, lowest: np.ndarray, highest: np.ndarray, n_missing: np.ndarray) -> None:
    """Widen each column's range of finite values, and count its other cells."""
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            value = cells[row, column]
            known = np.isfinite(value)
            lowest[column] = value if known & (value < lowest[column]) else lowest[column]
            highest[column] = value if known & (value > highest[column]) else highest[column]
            n_missing[column] += not known


@helper
def _standard(value: float, centre: float, scale: float, low: float, high: float) -> float:
    standard = (value - centre) * scale if abs(value) < np.inf else 0.0
    standard = standard if standard < high else high
    return standard if standard > low else low


@kernel
def encode_rows(
    cells: np.ndarray,
    sources: np.ndarray,
    levels: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    indices: np.ndarray,
    encoded: np.ndarray,
) -> None:
    """Write row i of `cells`, standardised, to row indices[i] of `encoded`.

    The last len(levels) outputs indicate that their source equals a level; a NaN level stands for a missing cell.
    """
    n_numeric = len(sources) - len(levels)
    n_straight = 0  # leading outputs that read their own index, which vectorises
    while n_straight < n_numeric and sources[n_straight] == n_straight:
        n_straight += 1
    for row in range(cells.shape[0]):
        index = indices[row]
        for output in range(n_straight):
            encoded[index, output] = _standard(
                cells[row, output], centres[output], scales[output], lows[output], highs[output]
            )
        for output in range(unsigned(n_straight), unsigned(n_numeric)):
            encoded[index, output] = _standard(
                cells[row, sources[output]], centres[output], scales[output], lows[output], highs[output]
            )
        for indicator in range(len(levels)):
            output, level = n_numeric + indicator, levels[indicator]
            value = cells[row, sources[output]]
            matches = (value == level) | (np.isnan(level) & (not np.isfinite(value)))
            encoded[index, output] = (matches - centres[output]) * scales[output]
