"""Local linear prediction (Friedberg, Tibshirani, Athey and Wager): a ridge fit to each query's neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spark_rotforest.core.errors import ModelError
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.grove import blocks, leaves_reached
from spark_rotforest.core.kernels.moments import REACH
from spark_rotforest.core.kernels.neighbours import Residents, add_neighbour_moments

_SENTINEL = 100.0  # standard deviations


def _tamed(features: np.ndarray) -> np.ndarray:
    """A line would follow an outlier anywhere. So far values are clipped, and sentinels count as missing."""
    return np.where(np.abs(features) > _SENTINEL, 0, features.clip(-REACH, REACH))


@dataclass(frozen=True, eq=False)
class LocalLinearForest(Forest):
    stored_features: np.ndarray  # float32, encoded
    stored_values: np.ndarray  # float32, standardised
    stored_weights: np.ndarray  # float32

    @property
    def n_bytes(self) -> int:
        return super().n_bytes + self.stored_features.nbytes + self.stored_values.nbytes + self.stored_weights.nbytes

    def score(self, features: np.ndarray) -> np.ndarray:
        (residents, stored), leaves, size = self._neighbourhood, self._leaves(features), self.encoder.width + 1
        queries, intercepts = (
            np.zeros((len(features), stored.shape[1])),
            np.empty((len(features), self.target.n_outputs)),
        )
        queries[:, 1:size] = _tamed(features)
        scratch = np.zeros(len(stored)), np.empty(len(stored) + 1, np.uint32), np.empty(stored.shape[1])
        for some in blocks(len(features), size * stored.shape[1]):
            moments = np.zeros((len(queries[some]), size, stored.shape[1]))
            add_neighbour_moments(queries[some], leaves[some], residents, stored, *scratch, moments)
            moments[:, range(1, size), range(1, size)] += self.options.ridge_penalty
            intercepts[some] = np.linalg.solve(moments[:, :, :size], moments[:, :, size:])[:, 0]
        return self.target.decode(intercepts, 1)

    def _leaves(self, features: np.ndarray) -> np.ndarray:
        """Leaves numbered through all the trees."""
        return leaves_reached(features, self.grove) + (self.leaf_counts.cumsum() - self.leaf_counts)

    @cached_property
    def _neighbourhood(self) -> tuple[Residents, np.ndarray]:
        """Each leaf's stored rows; and those rows as 1, features and values."""
        weights, by_tree = self.stored_weights.astype(float), leaves_reached(self.stored_features, self.grove).T
        trees = list(zip(by_tree, self.leaf_counts, strict=True))
        sizes = np.concatenate([[0], *(np.bincount(leaves, minlength=count) for leaves, count in trees)])
        if not sizes[1:].all():
            raise ModelError("The model is damaged: a leaf holds no stored row. Train it again.")
        residents = Residents(
            sizes.cumsum(),
            np.concatenate([np.argsort(leaves, kind="stable").astype(np.uint32) for leaves in by_tree]),
            weights,
            np.concatenate([np.bincount(leaves, weights, count) for leaves, count in trees]),
        )
        ones = np.ones((len(weights), 1), np.float32)
        return residents, np.hstack([ones, _tamed(self.stored_features), self.stored_values])
