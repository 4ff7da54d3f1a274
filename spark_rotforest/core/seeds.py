"""Seeds for each tree and purpose. None depends on a partition, a task, a thread or the number of trees."""

from enum import IntEnum

import numpy as np

from spark_rotforest.core.kernels.hashing import derive


class Purpose(IntEnum):
    SUBSETS = 0
    BOOTSTRAP = 1
    GROWTH = 2
    ROWS = 3


def children(seeds: np.ndarray, count: int) -> np.ndarray:
    """`count` seeds for each of `seeds`, along a new last axis."""
    return derive(seeds[..., None], np.arange(count, dtype=np.uint64))


def member_seeds(seed: int, n_members: int, purpose: Purpose) -> np.ndarray:
    root = np.array([seed % 2**64], np.uint64)
    return children(children(root, len(Purpose))[:, purpose], n_members)[0]
