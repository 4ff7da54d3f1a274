"""A regression's residuals against its predictions."""

from typing import Any

import numpy as np

from spark_rotforest.analysis.inspection.sample import EncodedSample

MOST_CURVES = 6  # outputs in a plot

_RESIDUAL_BINS = 40


def residual_grids(rows: EncodedSample) -> dict[str, Any]:
    """Counts on a grid, since rows themselves stay where they are."""
    grids = []
    for guess, truth in zip(rows.scores().T[:MOST_CURVES], rows.sample.truth.T, strict=False):
        (across, across_edges), (up, up_edges) = _binned(guess), _binned(truth - guess)
        counts = np.histogram2d(across, up, [across_edges, up_edges])[0].astype(int)
        grids.append({"predicted": across_edges, "residual": up_edges, "counts": counts})
    return {"n_rows": len(rows.weights), "targets": grids}


def _binned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, with the farthest drawn in; and edges that span them."""
    low, high = np.quantile(values, [0.001, 0.999], method="nearest")
    margin = max(abs(low) * 1e-9, (high - low) / 50) or 1
    return values.clip(low, high), np.linspace(low - margin, high + margin, _RESIDUAL_BINS + 1)
