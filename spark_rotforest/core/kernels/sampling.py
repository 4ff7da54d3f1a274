"""Sampling keys, which decide which trees see a row, when no tree can see them all."""

import numpy as np

from spark_rotforest.core.kernels.hashing import derive, uniform
from spark_rotforest.core.kernels.jit import helper, kernel, unsigned


@kernel
def draw_keys(identities: np.ndarray, salt: np.uint64, seen: np.ndarray, counts: np.ndarray, keys: np.ndarray) -> int:
    """Give the n-th copy of each row its own key. Return how many rows were new.

    `seen` and `counts` are a hash table, whose size is a power of two, with room for every row.
    """
    mask, n_new = unsigned(len(seen) - 1), 0
    for row in range(len(identities)):
        slot = identities[row] & mask
        while counts[slot] and seen[slot] != identities[row]:
            slot = (slot + unsigned(1)) & mask
        n_new += counts[slot] == 0
        seen[slot] = identities[row]
        counts[slot] += 1
        keys[row] = derive(identities[row] ^ salt, np.uint64(counts[slot]))
    return n_new


@helper
def _depth(key: np.uint64, lap_seed: np.uint64, start: float) -> float:
    """How far past `start` the row lies, on a circle of length 1 that is shuffled anew for each lap."""
    depth = uniform(key ^ lap_seed, 0) - start
    return depth + (depth < 0)


@kernel
def find_depths(keys: np.ndarray, lap_seed: np.uint64, start: float, depths: np.ndarray) -> None:
    for row in range(len(keys)):
        depths[row] = _depth(keys[row], lap_seed, start)


@kernel
def mark_tasks(
    keys: np.ndarray, widths: np.ndarray, lap_seeds: np.ndarray, starts: np.ndarray, marks: np.ndarray
) -> None:
    """Mark, for each task, the rows in the window of any of its trees. Tree t belongs to task t % len(marks)."""
    for tree in range(len(starts)):
        marked = marks[tree % len(marks)]
        for row in range(len(keys)):
            marked[row] |= _depth(keys[row], lap_seeds[tree], starts[tree]) < widths[row]
