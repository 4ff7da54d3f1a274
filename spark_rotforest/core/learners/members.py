"""The member-trainer seam: from one rotation to weighted trees."""

from typing import Protocol

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.learners.boosting import LogitBoost, MultiBoost, RotBoost
from spark_rotforest.core.learners.tree import (
    ClassLearner,
    MeanLearner,
    SparseMeanLearner,
    TreeLearner,
    largest_tree_bytes,
)
from spark_rotforest.core.model.packed_trees import Member
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.targets.base import Target


class MemberTrainer(Protocol):
    """Trains members on one set of rows. It owns scratch memory, so each thread needs its own."""

    def __init__(self, rows: EncodedRows, like: Axes, target: Target, options: Options) -> None: ...

    def train(self, axes: Axes, seed: np.uint64) -> Member: ...

    @staticmethod
    def largest_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
        """A bound on the size of a member's trees."""


def make_learner(rows: EncodedRows, like: Axes, target: Target, options: Options) -> TreeLearner:
    if target.n_values:
        return (SparseMeanLearner if target.has_sparse_leaves else MeanLearner)(rows, like, options)
    return ClassLearner(rows, like, options)


class OneTree:
    @staticmethod
    def largest_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
        return largest_tree_bytes(n_rows, n_outputs, options)

    def __init__(self, rows: EncodedRows, like: Axes, target: Target, options: Options) -> None:
        self._learner = make_learner(rows, like, target, options)

    def train(self, axes: Axes, seed: np.uint64) -> Member:
        tree, is_capped = self._learner.fit(axes, seed)
        return Member(axes, [(1.0, tree)], int(is_capped))


TRAINERS: dict[str, type[MemberTrainer]] = {
    "tree": OneTree,
    "rotboost": RotBoost,
    "multiboost": MultiBoost,
    "logitboost": LogitBoost,
}
