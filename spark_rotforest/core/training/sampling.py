"""Each tree's own sample of a table that is past the row budget.

Rows lie at random on a circle, and each tree takes a window of it, wider for rare classes. The windows of
successive trees go round the circle, so together they cover every row; each further lap shuffles the rows anew.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.data.rows import RowMetadata, join_metadata
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.kernels.hashing import derive
from spark_rotforest.core.kernels.sampling import draw_keys, find_depths, mark_tasks
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.seeds import Purpose, member_seeds

# A tree's default budget, and what a row needs beside its float32 features.
_BUDGET_BYTES = 512 << 20
_WORKING_BYTES = 100
_VALUE_BYTES = 28  # for each target or label

# Between them, rare classes may take this share of a sample beyond their due.
_RARE_SHARE = 0.25
_TABLE_SLOTS = 1 << 22
_MOST_ROUTED_LAPS = 8  # by then a task needs nearly every row


def row_budget(options: Options, n_columns: int, n_values: int) -> int:
    return options.max_rows_per_tree or _BUDGET_BYTES // (4 * n_columns + _VALUE_BYTES * n_values + _WORKING_BYTES)


class SamplingKeys:
    """Random keys for the rows of one partition.

    A key follows from a row's content and how many copies of it came before. So copies are drawn independently,
    and the order of the rows does not matter until about two million distinct ones have passed.
    """

    def __init__(self, partition: int) -> None:
        self._salt = derive(np.zeros(1, np.uint64), np.array([partition]).astype(np.uint64))
        self._seen, self._counts, self._n_seen = np.empty(_TABLE_SLOTS, np.uint64), np.zeros(_TABLE_SLOTS, np.uint32), 0

    def draw(self, metadata: RowMetadata) -> RowMetadata:
        """The metadata with sampling keys in place of their hashes."""
        identities = derive(metadata.hashes, metadata.labels.astype(np.uint64))
        if metadata.weights is not None:
            identities = derive(identities, metadata.weights.view(np.uint32).astype(np.uint64))
        keys, step = np.empty_like(identities), _TABLE_SLOTS // 4
        for rows in (slice(start, start + step) for start in range(0, len(keys), step)):
            if self._n_seen > _TABLE_SLOTS // 2:
                self._salt, self._n_seen, self._counts[:] = derive(self._salt, self._salt), 0, 0
            self._n_seen += draw_keys(identities[rows], self._salt[0], self._seen, self._counts, keys[rows])
        return metadata._replace(hashes=keys)


@dataclass(frozen=True)
class Sampler:
    quotas: np.ndarray  # for each class, its rows in a sample
    widths: np.ndarray  # for each class, a window all but sure to hold its quota
    corrections: np.ndarray  # for each class, the weight that makes up for its rate; at most 1
    per_lap: int  # windows
    seed: int
    is_shared: bool  # whether all trees take the first window

    def _windows(self, numbers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Each tree's lap seed and start."""
        laps, steps = np.divmod(np.array(numbers) * (not self.is_shared), self.per_lap)
        return member_seeds(self.seed, laps, Purpose.ROWS), steps / self.per_lap

    def route(self, metadata: RowMetadata, numbers: Sequence[int], n_tasks: int) -> np.ndarray:
        """(tasks, rows): whether any tree of the task may take the row. The trees are dealt out in turn."""
        numbers = numbers[:n_tasks] if self.is_shared else numbers
        if len(numbers) > _MOST_ROUTED_LAPS * self.per_lap * n_tasks:
            return np.ones((n_tasks, len(metadata.labels)), bool)
        marks = np.zeros((n_tasks, len(metadata.labels)), bool)
        mark_tasks(metadata.hashes, self.widths[metadata.labels], *self._windows(numbers), marks)
        return marks

    def pick(self, pieces: Iterable[RowMetadata], tree: int) -> tuple[np.ndarray, RowMetadata]:
        """A tree's sample, in canonical order: the rows' indices among all the pieces, and their metadata."""
        indices, kept, depths, at = [], [], [], 0
        (lap_seed,), (start,) = self._windows([tree])
        for piece in pieces:
            depth = np.empty(len(piece.labels))
            find_depths(piece.hashes, lap_seed, start, depth)
            inside = np.flatnonzero(depth < self.widths[piece.labels])
            indices.append(inside + at)
            kept.append(piece.take(inside))
            depths.append(depth[inside])
            at += len(depth)
        metadata, all_depths = join_metadata(kept), np.concatenate(depths)
        order = np.arange(len(all_depths))[metadata.order()]
        classes = np.split(order, np.cumsum(np.bincount(metadata.labels))[:-1])
        chosen = np.concatenate(
            [_shallowest(rows, all_depths, quota) for rows, quota in zip(classes, self.quotas, strict=False)]
        )
        return np.concatenate(indices)[chosen], metadata.take(chosen)

    def corrected(self, metadata: RowMetadata) -> RowMetadata:
        if (self.corrections == 1).all():
            return metadata
        weights = self.corrections[metadata.labels] * (1 if metadata.weights is None else metadata.weights)
        return metadata._replace(weights=weights.astype(np.float32))


def _shallowest(rows: np.ndarray, depths: np.ndarray, quota: int) -> np.ndarray:
    return rows if len(rows) <= quota else rows[np.sort(np.argpartition(depths[rows], quota)[:quota])]


def choose_sampler(counts: np.ndarray, budget: int, seed: int, is_shared: bool = False) -> Sampler | None:
    """None if every tree can see every row. `counts` holds the rows of each class."""
    if counts.sum() <= budget:
        return None
    n_classes = np.count_nonzero(counts)
    if budget < 2 * n_classes:
        raise InputError(
            f"{budget:,} rows a tree cannot hold {n_classes:,} classes. "
            f"Raise the most rows per tree to {2 * n_classes:,} or more."
        )
    floors = np.minimum(counts, max(int(_RARE_SHARE * budget / n_classes), 1))
    is_rare = np.zeros(len(counts), bool)
    while True:  # the common classes share what the rare ones leave, at one rate
        rate = (budget - floors[is_rare].sum()) / counts[~is_rare].sum()
        if (is_rare == (now_rare := floors > rate * counts)).all():
            break
        is_rare |= now_rare
    quotas = np.where(is_rare, floors, (rate * counts).astype(int))
    rates = np.where(is_rare, floors / np.maximum(counts, 1), rate)
    widths = np.where(quotas < counts, (quotas + 6 * np.sqrt(quotas) + 20) / np.maximum(counts, 1), 1.0)
    return Sampler(quotas, widths, rate / rates, math.ceil(1 / rate), seed, is_shared)
