"""A booster's axes: some columns, and PCAs of small subsets. Columns that have gained most are drawn most often."""

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.rotation.subsets import join_axes, make_rotations, principal_axes, subset_size, unrotated_axes

_FEWEST_COLUMNS = 24  # a table with more gives half of them at a time
_MOST_SUBSETS = 16
_SAMPLE_ROWS = 512
_FARTHEST = 16  # standard deviations


class FocusedAxes:
    def __init__(self, rows: EncodedRows, options: Options, seed: np.uint64) -> None:
        self._features, self._random, width = rows.features, np.random.default_rng(seed), rows.features.shape[1]
        self._class_bounds = np.append(0, np.cumsum(np.bincount(rows.metadata.labels)))
        self._size, self._gains = subset_size(width, options), np.zeros(width)
        self._n_columns = min(width, max(_FEWEST_COLUMNS, width // 2))
        self._n_subsets = min(-(-(width // 2 + 3) // self._size), _MOST_SUBSETS) if self._size > 1 else 0

    def credit(self, axes: Axes, gains: np.ndarray) -> None:
        shares = gains[:, None] * np.square(axes.loadings)
        self._gains += np.bincount(axes.columns.ravel(), shares.ravel(), len(self._gains))

    def draw(self) -> Axes:
        """Always as many axes."""
        odds = np.sqrt(self._gains)
        waits = self._random.exponential(size=(1 + self._n_subsets, len(odds))) / (odds + 0.1 * odds.mean() + 1e-30)
        orders = np.argsort(waits, axis=1)
        columns, subsets = unrotated_axes(orders[0, : self._n_columns], self._size), orders[1:, : self._size]
        if not self._n_subsets:
            return columns
        sample = self._features[self._sample_rows()[:, None], subsets.ravel()].clip(-_FARTHEST, _FARTHEST)
        centred = (sample - sample.mean(axis=0, dtype=float)).T.reshape(*subsets.shape, -1)
        blocks = principal_axes(centred @ centred.swapaxes(1, 2))
        return join_axes(make_rotations(subsets[None], lambda *_: blocks)[0], columns)

    def _sample_rows(self) -> np.ndarray:
        """Of a random half of the classes, which is one of them at least."""
        sizes = np.diff(self._class_bounds)
        lots = np.where(sizes > 0, self._random.random(len(sizes)), 2)
        kept = sizes * (lots <= max(lots.min(), 0.5))
        classes = np.repeat(np.arange(len(sizes)), self._random.multinomial(_SAMPLE_ROWS, kept / kept.sum()))
        return self._class_bounds[classes] + self._random.integers(sizes[classes])
