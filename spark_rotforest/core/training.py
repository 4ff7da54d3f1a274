"""The steps of training, as pure functions. Spark spreads them over executors; `fit_forest` runs them on threads."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spark_rotforest.core import covariance
from spark_rotforest.core.batch import Batch
from spark_rotforest.core.encoder import Encoder, fit_encoder
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.forest import Forest, Member, plant
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options import Options
from spark_rotforest.core.rotation import draw_subsets, solve_rotations
from spark_rotforest.core.rows import EncodedRows, places_of
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.seeds import Purpose, member_seeds
from spark_rotforest.core.summary import Summary, summarise
from spark_rotforest.core.target import ClassTarget, check_classes
from spark_rotforest.core.threads import run_all
from spark_rotforest.core.tree import TreeLearner
from spark_rotforest.core.weights import Weighting, choose_weighting

# The member-trainer seam: one rotation and a seed to weighted trees.
MemberTrainer = Callable[[TreeLearner, Axes, np.uint64], Member]


def one_tree(learner: TreeLearner, axes: Axes, seed: np.uint64) -> Member:
    return Member(axes, [(1.0, learner.fit(axes, seed))])


@dataclass(frozen=True)
class Plan:
    """What the summary fixes for the whole table."""

    options: Options
    schema: Schema
    target: ClassTarget
    encoder: Encoder
    pool: covariance.Pool
    subsets: np.ndarray
    n_rows: int
    weighting: Weighting

    def encode(self, batch: Batch) -> EncodedRows:
        labels = self.target.encode(batch.classes, batch.labels)
        weights = self.weighting.apply(labels, batch.weights)
        features, order = self.encoder.encode(batch.table, places_of(batch.order)), batch.order
        return EncodedRows(features, labels[order], batch.hashes[order], None if weights is None else weights[order])

    def zero_moments(self) -> np.ndarray:
        return covariance.zero_moments(self.subsets)

    def add_moments(self, rows: EncodedRows, moments: np.ndarray) -> None:
        covariance.accumulate(rows, self.pool, self.subsets, self.options, moments)

    def rotations(self, moments: np.ndarray) -> list[Axes]:
        return solve_rotations(self.subsets, covariance.covariances(moments))

    def grow(
        self,
        rows: EncodedRows,
        rotations: Sequence[Axes],
        numbers: Sequence[int],
        n_threads: int,
        train: MemberTrainer = one_tree,
    ) -> list[Member]:
        """The members with the given numbers."""
        seeds = member_seeds(self.options.random_state, len(rotations), Purpose.GROWTH)
        local = threading.local()

        def grow_member(number: int) -> Member:
            if not hasattr(local, "learner"):
                local.learner = TreeLearner(rows, rotations[number], self.options)
            return train(local.learner, rotations[number], seeds[number])

        return run_all(grow_member, numbers, n_threads)

    def assemble(self, members: Sequence[Member]) -> Forest:
        return Forest(self.options, self.schema, self.target, self.encoder, plant(members), self.n_rows)


def make_plan(summary: Summary, schema: Schema, options: Options) -> Plan:
    if not summary.n_rows:
        raise InputError("Every row has a weight of zero, so there is nothing to learn from. Check the weights.")
    target = ClassTarget(tuple(sorted(summary.classes)))
    check_classes(target.classes, f"The label {schema.label!r}")
    classes = [summary.classes[label] for label in target.classes]
    weighting = choose_weighting(classes, options.class_weight == "balanced")
    encoder, schema = fit_encoder(summary, schema, options.max_categories)
    pool, subsets = covariance.choose_pool(classes, weighting.heaviest), draw_subsets(encoder.width, options)
    return Plan(options, schema, target, encoder, pool, subsets, summary.n_rows, weighting)


def fit_forest(batch: Batch, schema: Schema, options: Options, n_threads: int = 1) -> Forest:
    plan = make_plan(summarise(batch, schema), schema, options)
    rows, moments = plan.encode(batch), plan.zero_moments()
    plan.add_moments(rows, moments)
    return plan.assemble(plan.grow(rows, plan.rotations(moments), range(options.n_estimators), n_threads))
