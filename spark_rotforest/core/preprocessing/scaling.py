"""Centres and spreads that far outliers cannot move."""

import numpy as np

# A value is far when it lies this many typical distances from the middle.
_REACH = 20.0


def centres_and_spreads(sample: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sampled column's mean and standard deviation, without its far values. Columns must vary in the table."""
    columns = np.where(np.isfinite(sample), sample, np.nan).T.copy()
    columns.sort(axis=1)
    # Distinct values set the bounds, so that a sentinel counts once however often it occurs.
    distinct = columns.copy()
    distinct[:, 1:][columns[:, 1:] == columns[:, :-1]] = np.nan
    middle = _lower_quantile(distinct, 0.5)
    middle = np.where(np.isnan(middle), lowest, middle)
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = columns - middle[:, None]
        distances = np.abs(distinct - middle[:, None])
        typical = _lower_quantile(np.where(distances > 0, distances, np.nan), 0.9)
        # Where the sample shows one value, the table's range is all there is to go on.
        gaps = np.stack([middle - lowest, highest - middle])
        unit = np.where(np.isnan(typical), np.where(gaps > 0, gaps, np.inf).min(axis=0), typical)
        unit = np.clip(unit, 1e-300, 1e300)
        offsets /= unit[:, None]
    near = np.abs(offsets) <= _REACH
    offsets[~near] = 0
    n_near = np.maximum(near.sum(axis=1), 1)
    mean = offsets.sum(axis=1) / n_near
    deviation = np.sqrt(np.maximum((offsets * offsets).sum(axis=1) / n_near - mean * mean, 0))
    return middle + mean * unit, np.where(deviation > 0, deviation, 1) * unit


def _lower_quantile(rows: np.ndarray, level: float) -> np.ndarray:
    """Of each row's values other than NaN, rounding down to one of them."""
    last = np.maximum(np.count_nonzero(~np.isnan(rows), axis=1) - 1, 0)
    return np.sort(rows, axis=1)[np.arange(len(rows)), (level * last).astype(int)]
