"""What the summary fixes for a whole table, and the steps that follow from it. Executors and threads run the same."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from spark_rotforest.core.data.batch import Batch
from spark_rotforest.core.data.rows import EncodedRows, RowMetadata, join_metadata
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.learners.gradient_boosting import largest_booster_bytes
from spark_rotforest.core.learners.members import MemberTrainer
from spark_rotforest.core.levels.statistics import LevelStatistics
from spark_rotforest.core.model.specs import SPECS, EstimatorSpec
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.encoder import Encoder
from spark_rotforest.core.rotation.bases import BASES, draw_bases, rotations_from_moments
from spark_rotforest.core.rotation.covariance import Moments
from spark_rotforest.core.rotation.sampling import Pool
from spark_rotforest.core.rotation.subsets import subset_size, subspace_size
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.targets.labelling import Labelling
from spark_rotforest.core.training.holdout import Holdout
from spark_rotforest.core.training.sampling import Sampler

_BLOCK_CELLS = 1 << 22
_BLOCK_ROWS = 1 << 14


class RowStore(Protocol):
    """Where trees get their rows. Threads may read it at once."""

    def metadata(self) -> Iterator[RowMetadata]:
        """All the rows' metadata, in pieces; with sampling keys for hashes, if trees take samples."""

    def features(self, indices: np.ndarray | slice) -> np.ndarray:
        """The encoded features of the rows at these indices."""


@dataclass(frozen=True)
class Plan:
    options: Options
    schema: Schema
    labelling: Labelling
    encoder: Encoder
    trainer: type[MemberTrainer]
    pool: Pool
    n_rows: int
    sampler: Sampler | None
    statistics: LevelStatistics
    holdout: Holdout | None
    copies_are_duplicates: bool  # if so, and not by chance, folds must not part them
    class_factors: np.ndarray  # what the class weights multiplied each class's rows by
    label_range: np.ndarray  # (2, outputs)

    @property
    def target(self) -> Target:
        return self.labelling.target

    @property
    def spec(self) -> EstimatorSpec:
        return SPECS[self.options.estimator]

    @property
    def rows_per_tree(self) -> int:
        return int(self.sampler.quotas.sum()) if self.sampler else self.n_rows

    @property
    def largest_member_bytes(self) -> int:
        options, width = self.options, self.encoder.width
        rotation = 16 * subspace_size(width, options) * subset_size(width, options)
        return rotation + self.trainer.largest_bytes(self.rows_per_tree, self.target.n_outputs, options)

    @property
    def n_boosters(self) -> int:
        return self.holdout.n_boosters if self.holdout else 0

    def largest_bytes(self, n_members: int) -> int:
        """A bound on what the tasks return."""
        booster = largest_booster_bytes(self.rows_per_tree, self.target.n_outputs, self.options)
        return n_members * self.largest_member_bytes + self.n_boosters * booster

    def metadata(self, batch: Batch) -> RowMetadata:
        return self.labelling.metadata(batch)._replace(levels=self.statistics.indices(batch.table))

    def blocks(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        """Rows in groups small enough to encode at once, however wide or sparse the table."""
        step = max(min(_BLOCK_CELLS // self.encoder.width, _BLOCK_ROWS), 1)
        return (indices[start : start + step] for start in range(0, len(indices), step))

    def zero_moments(self, numbers: Sequence[int]) -> Moments | None:
        """For those of the members whose basis reads covariances, if any do."""
        bases = draw_bases(self.options, numbers)
        chosen = [number for number, basis in zip(numbers, bases, strict=True) if BASES[basis].reads_covariances]
        return Moments(chosen, self.encoder.width, self.options) if chosen else None

    def pooled_blocks(self, metadata: RowMetadata) -> Iterator[np.ndarray]:
        pooled = np.flatnonzero(self.pool.holds(metadata)).astype(np.uint32)
        return self.blocks(pooled[np.argsort(metadata.labels[pooled], kind="stable")])

    def add_moments(self, batch: Batch, moments: Moments) -> None:
        self._add_moments(self.labelling.metadata(batch), partial(self.encoder.encode, batch.table), moments)

    def stored_rotations(self, store: RowStore, numbers: Sequence[int]) -> dict[int, Axes]:
        """The rotations that the covariance pass would give, from a store that holds the pool."""
        if moments := self.zero_moments(numbers):
            self._add_moments(join_metadata(list(store.metadata())), store.features, moments)
        return rotations_from_moments(moments, self.options)

    def _add_moments(self, metadata: RowMetadata, encode: Callable[[np.ndarray], np.ndarray], moments: Moments) -> None:
        for rows in self.pooled_blocks(metadata):
            moments.add(EncodedRows(encode(rows), metadata.take(rows)), self.pool, self.target)
