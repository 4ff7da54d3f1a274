"""A fitted forest: immutable, made of plain arrays, and the same object in Spark and in scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.frozen import Frozen
from spark_rotforest.core.kernels.score import PackedTrees, Tree, add_votes, find_leaves
from spark_rotforest.core.model.blend import Blend
from spark_rotforest.core.model.local_linear import LocalRidge, StoredRows
from spark_rotforest.core.model.packed_trees import blocks, laid_out, tree_of, walk
from spark_rotforest.core.model.specs import SPECS, EstimatorSpec
from spark_rotforest.core.model.validation import Validation
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.encoder import Encoder
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.targets.calibration import Calibration
from spark_rotforest.core.targets.losses import Loss, loss_of
from spark_rotforest.core.targets.numbers import NumberTarget
from spark_rotforest.core.threads import run_all

_FEWEST_LAID_OUT = 32  # rows


@dataclass(frozen=True)
class Provenance:
    """How the budgets bore on the newest trees, and how many members came before them."""

    n_rows: int
    rows_per_tree: int
    n_capped: int
    n_grown: int  # members in all, retired ones included; the next one's number
    n_updates: int
    largest_batch: int  # the most rows that one fit or update brought
    n_spared: int = 0  # rows that no tree saw, so that they could calibrate and measure the forest

    @property
    def rows_note(self) -> str:
        new = " new" if self.n_updates else ""
        if self.rows_per_tree == self.n_rows:
            return f"every{new} tree saw all {self.n_rows:,} rows"
        if self.rows_per_tree + self.n_spared == self.n_rows:
            return f"every tree saw {self.rows_per_tree:,} rows, and {self.n_spared:,} others were held out"
        return f"each{new} tree saw a sample of {self.rows_per_tree:,} of the {self.n_rows:,} rows"

    @property
    def leaves_note(self) -> str:
        return f"the leaf cap cut back {self.n_capped:,} tree(s)"


class SharedParts(NamedTuple):
    """What a model holds besides its members' trees and axes."""

    member_weights: np.ndarray  # float64: each member's say, which its trees' weights include; 0 for a booster's
    member_rows: np.ndarray  # int64: the rows that each member grew on
    choices: dict[str, Any]  # what tuning chose for the options that were unset
    calibration: Calibration | None
    validation: Validation
    rows: StoredRows | None = None  # for local linear prediction
    blend: Blend | None = None


@dataclass(frozen=True, eq=False)
class Forest(Frozen):
    options: Options
    schema: Schema
    target: Target
    encoder: Encoder
    packed: PackedTrees
    provenance: Provenance
    shared: SharedParts

    @property
    def spec(self) -> EstimatorSpec:
        return SPECS[self.options.estimator]

    @property
    def n_trees(self) -> int:
        return len(self.packed.weights)

    @cached_property
    def n_members(self) -> int:
        return int(np.count_nonzero(np.diff(self.packed.starts[:, 2])))

    @cached_property
    def total_weight(self) -> float:
        return float(self.shared.member_weights.sum())

    @property
    def blend(self) -> Blend | None:
        """None unless the model holds boosters."""
        return self.shared.blend if self.shared.blend and self.shared.blend.share else None

    @property
    def n_votes(self) -> int:
        """The outputs that leaves add to. Those of a blend's boosters follow its forest's."""
        return self.target.n_outputs * (2 if self.blend else 1)

    @cached_property
    def _loss(self) -> Loss:
        return loss_of(self.target, self.options)

    @property
    def n_bytes(self) -> int:
        tables = (array for table in self.encoder.tables for array in table[1:])
        return sum(
            array.nbytes for array in (*self.packed.trees, *self.packed.axes, *(self.shared.rows or ()), *tables)
        )

    @property
    def leaf_counts(self) -> np.ndarray:
        return np.diff(self.packed.starts[:, 0]) + 1

    def packed_for(self, n_rows: int) -> PackedTrees:
        return self._laid_out if n_rows >= _FEWEST_LAID_OUT else self.packed

    @cached_property
    def _laid_out(self) -> PackedTrees:
        return laid_out(self.packed)

    @cached_property
    def _local_ridge(self) -> LocalRidge | None:
        return LocalRidge(self.shared.rows, self.packed, self.options.ridge_penalty) if self.shared.rows else None

    def tree(self, number: int) -> Tree:
        return tree_of(self.packed, number)

    def predict(self, table: Table, n_threads: int = 1) -> np.ndarray:
        """Scores (rows, outputs): the probabilities of classes or labels, or a regression's numbers."""
        scores = np.empty((len(table), self.target.n_outputs))
        self.visit(table, lambda features, rows: np.copyto(scores[rows], self.score(features)), n_threads)
        return scores

    def score(self, features: np.ndarray) -> np.ndarray:
        """The scores of one block of encoded rows."""
        if self._local_ridge:
            return self.target.decode(self._local_ridge.intercepts(features), 1)
        votes = np.zeros((len(features), self.n_votes))
        walk(add_votes, features, self.packed_for(len(features)), votes)
        return self.decode(votes, self.total_weight)

    def decode(self, votes: np.ndarray, total_weight: float) -> np.ndarray:
        """Summed leaves to calibrated scores. `votes` is spoilt."""
        if not self.blend:
            return self._decode_forest(votes, total_weight)
        own, boosted = votes[:, : self.target.n_outputs].copy(), votes[:, self.target.n_outputs :]
        return self.blend.apply(self._loss, self._decode_forest(own, total_weight) if total_weight else own, boosted)

    def _decode_forest(self, votes: np.ndarray, total_weight: float) -> np.ndarray:
        scores = self.target.decode(votes, total_weight)
        return self.shared.calibration.apply(scores) if self.shared.calibration else scores

    def decode_steps(self, start: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Parts (rows, parts, outputs) of a change in votes from `start`, as parts of the change in scores."""
        if not self.blend:
            return self._decode_forest_steps(start, steps)
        (own, boosted), (own_steps, boosted_steps) = np.split(start.copy(), 2), np.split(steps, 2, axis=2)
        if self.total_weight:
            own_steps = self._decode_forest_steps(own, own_steps)
            own = self._decode_forest(own[None], self.total_weight)[0]
        return self.blend.apply_to_steps(self._loss, (own, boosted), (own_steps, boosted_steps))

    def _decode_forest_steps(self, start: np.ndarray, steps: np.ndarray) -> np.ndarray:
        steps = self.target.decode_steps(start, steps, self.total_weight)
        if not self.shared.calibration:
            return steps
        return self.shared.calibration.apply_to_steps(
            self.target.decode(start[None].copy(), self.total_weight)[0], steps
        )

    def spread(self, table: Table, n_threads: int = 1) -> np.ndarray:
        """The standard deviation of a regression's trees (rows, outputs)."""
        assert isinstance(self.target, NumberTarget)
        sums, squares = np.zeros((2, len(table), self.target.n_outputs))
        self.visit(
            table, lambda x, rows: walk(add_votes, x, self.packed_for(len(x)), sums[rows], squares[rows]), n_threads
        )
        return (
            np.sqrt(np.maximum(squares * self.total_weight - sums * sums, 0)) / self.total_weight * self.target.spreads
        )

    def leaves(self, table: Table, n_threads: int = 1) -> np.ndarray:
        """The number of the leaf that each row reaches in each tree (rows, trees)."""
        leaves = np.empty((len(table), self.n_trees), np.int32)
        self.visit(table, lambda x, rows: walk(find_leaves, x, self.packed_for(len(x)), leaves[rows]), n_threads)
        return leaves

    def visit(self, table: Table, visitor: Callable[[np.ndarray, slice], None], n_threads: int) -> None:
        """Hand over the table in encoded blocks, each with its range of rows."""
        spans = blocks(len(table), max(self.encoder.width, self.target.n_outputs))
        run_all(lambda rows: visitor(self.encode(table.take(rows)), rows), spans, n_threads)

    def encode(self, table: Table) -> np.ndarray:
        if table.width != self.schema.n_features:
            raise InputError(f"The model needs {self.schema.n_features} features a row, but got {table.width}.")
        return self.encoder.encode(table)
