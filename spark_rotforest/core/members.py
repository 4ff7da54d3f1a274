"""The member-trainer seam: from one rotation to weighted trees."""

from typing import Protocol

import numpy as np

from spark_rotforest.core.grove import Member
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options import Options
from spark_rotforest.core.rows import EncodedRows
from spark_rotforest.core.tree import ClassLearner, MeanLearner, largest_tree_bytes


class MemberTrainer(Protocol):
    """Trains members on one set of rows. It owns scratch memory, so each thread needs its own."""

    def __init__(self, rows: EncodedRows, like: Axes, n_outputs: int, options: Options) -> None: ...

    def train(self, axes: Axes, seed: np.uint64, number: int) -> Member: ...

    @staticmethod
    def largest_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
        """A bound on the size of a member's trees."""


class OneTree:
    @staticmethod
    def largest_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
        return largest_tree_bytes(n_rows, n_outputs, options)

    def __init__(self, rows: EncodedRows, like: Axes, n_outputs: int, options: Options) -> None:
        self._rows = rows
        self._learner = (
            ClassLearner(rows, like, options) if rows.keys.values is None else MeanLearner(rows, like, options)
        )

    def train(self, axes: Axes, seed: np.uint64, number: int) -> Member:
        tree, is_capped = self._learner.fit(axes, seed)
        return Member(axes, [(1.0, tree)], int(is_capped))


class OneTreeWithRows(OneTree):
    """For a forest that holds its rows. All its trees share them, so only the first brings them along."""

    def train(self, axes: Axes, seed: np.uint64, number: int) -> Member:
        return super().train(axes, seed, number)._replace(rows=None if number else self._rows)
