"""A fitted forest: immutable, made of plain arrays, and the same object behind both faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.encoder import Encoder
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.frozen import Frozen
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import Grove, Tree, add_votes, find_leaves
from spark_rotforest.core.options import Options
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import ClassTarget
from spark_rotforest.core.threads import run_all

# Rows are scored in blocks that stay in the cache while every tree visits them.
_BLOCK_CELLS = 1 << 16
_BLOCK_ROWS = (64, 8192)


class Member(NamedTuple):
    """One rotation, with the weighted trees that grew in it."""

    axes: Axes
    trees: Sequence[tuple[float, Tree]]
    n_capped: int  # trees that the leaf cap cut back


@dataclass(frozen=True)
class Provenance:
    """How the budgets bore on training."""

    n_rows: int
    rows_per_tree: int
    n_capped: int

    @property
    def rows_note(self) -> str:
        if self.rows_per_tree == self.n_rows:
            return f"every tree saw all {self.n_rows:,} rows"
        return f"each tree saw its own sample of {self.rows_per_tree:,} of the {self.n_rows:,} rows"

    @property
    def leaves_note(self) -> str:
        return f"the leaf cap cut back {self.n_capped:,} tree(s)"


@dataclass(frozen=True, eq=False)
class Forest(Frozen):
    options: Options
    schema: Schema
    target: ClassTarget
    encoder: Encoder
    grove: Grove
    provenance: Provenance

    @property
    def n_trees(self) -> int:
        return len(self.grove.weights)

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in (*self.grove.trees, *self.grove.axes))

    @property
    def leaf_counts(self) -> np.ndarray:
        return np.diff(self.grove.starts[:, 0]) + 1

    def tree(self, number: int) -> Tree:
        (first_split, first_entry, _), (end_split, end_entry, _) = self.grove.starts[number : number + 2]
        splits, leaf_starts, outputs, values = self.grove.trees
        bounds, entries = slice(first_split + 2 * number, end_split + 2 * number + 2), slice(first_entry, end_entry)
        return Tree(splits[first_split:end_split], leaf_starts[bounds], outputs[entries], values[entries])

    def predict(self, table: Table, n_threads: int = 1) -> np.ndarray:
        """The mean of the trees' leaves: class probabilities (rows, classes)."""
        return self.target.decode(
            self._score(add_votes, table, np.zeros((len(table), self.target.n_outputs)), n_threads)
        )

    def leaves(self, table: Table, n_threads: int = 1) -> np.ndarray:
        """The number of the leaf that each row reaches in each tree (rows, trees)."""
        return self._score(find_leaves, table, np.empty((len(table), self.n_trees), np.int32), n_threads)

    def _score(self, kernel: Callable[..., None], table: Table, result: np.ndarray, n_threads: int) -> np.ndarray:
        if table.width != self.schema.n_cells:
            raise InputError(f"The model needs {self.schema.n_cells} features a row, but got {table.width}.")
        step = min(max(_BLOCK_CELLS // self.encoder.width, _BLOCK_ROWS[0]), _BLOCK_ROWS[1])

        def score_block(start: int) -> None:
            features = self.encoder.encode(table.take(slice(start, start + step)))
            scratch = np.empty(len(features), np.int32), np.empty(len(features), np.uint32)
            kernel(features, self.grove, *scratch, result[start : start + step])

        run_all(score_block, range(0, len(table), step), n_threads)
        return result


def plant(members: Sequence[Member]) -> Grove:
    """Lay the members' arrays end to end."""
    weights, trees = zip(*(pair for member in members for pair in member.trees), strict=True)
    axis_starts = np.cumsum([0] + [len(member.axes.columns) for member in members])
    starts = np.zeros((len(trees) + 1, 3), np.int64)
    starts[1:, :2] = np.cumsum([(len(tree.splits), len(tree.leaf_values)) for tree in trees], axis=0)
    starts[:, 2] = np.repeat(axis_starts, [len(member.trees) for member in members] + [1])
    return Grove(
        Tree(*map(np.concatenate, zip(*trees, strict=True))),
        Axes(*map(np.concatenate, zip(*(member.axes for member in members), strict=True))),
        starts,
        np.array(weights, np.float64),
    )
