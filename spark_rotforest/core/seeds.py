"""Seeds for each tree and purpose. None depends on a partition, a task, a thread or the number of trees."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from spark_rotforest.core.kernels.hashing import derive


class Purpose(IntEnum):
    SUBSETS = 0
    BOOTSTRAP = 1
    GROWTH = 2
    ROWS = 3
    BASIS = 4
    HOLDOUT = 5
    BOOSTING = 6


def children(seeds: np.ndarray | np.uint64, numbers: ArrayLike) -> np.ndarray:
    """The numbered children of each of `seeds`, along a new last axis."""
    return derive(np.asarray(seeds)[..., None], np.asarray(numbers, np.uint64))


def member_seeds(seed: int, numbers: ArrayLike, purpose: Purpose) -> np.ndarray:
    return children(children(np.uint64(seed % 2**64), [purpose])[0], numbers)


def uniforms(seeds: np.ndarray | np.uint64, count: int) -> np.ndarray:
    """`count` draws from (0, 1) for each of `seeds`."""
    return ((children(seeds, np.arange(count)) >> np.uint64(12)) + 0.5) * 2.0**-52
