"""What the summary fixes for a whole table, and the steps that follow from it. Executors and threads run the same."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from spark_rotforest.core.data.batch import Batch
from spark_rotforest.core.data.rows import EncodedRows, RowMetadata, join_metadata
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.learners.members import MemberTrainer
from spark_rotforest.core.model.local_linear import StoredRows
from spark_rotforest.core.model.packed_trees import Member
from spark_rotforest.core.model.specs import SPECS, EstimatorSpec
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.encoder import Encoder
from spark_rotforest.core.preprocessing.weights import Weighting
from spark_rotforest.core.rotation.bases import BASES, draw_bases, rotation_from_rows, rotations_from_moments
from spark_rotforest.core.rotation.covariance import Moments
from spark_rotforest.core.rotation.sampling import Pool
from spark_rotforest.core.rotation.subsets import subset_size, subspace_size
from spark_rotforest.core.seeds import Purpose, member_seeds
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.threads import run_all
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
class Grown:
    """Members by their numbers, and what grew beside them. Those of several tasks or waves add up."""

    members: dict[int, Member] = field(default_factory=dict)
    rows: StoredRows | None = None

    def __add__(self, other: "Grown") -> "Grown":
        return Grown(self.members | other.members, self.rows or other.rows)


@dataclass(frozen=True)
class Plan:
    options: Options
    schema: Schema
    target: Target
    encoder: Encoder
    trainer: type[MemberTrainer]
    pool: Pool
    n_rows: int
    weighting: Weighting
    sampler: Sampler | None

    @property
    def spec(self) -> EstimatorSpec:
        return SPECS[self.options.estimator]

    @property
    def rows_per_tree(self) -> int:
        return int(self.sampler.quotas.sum()) if self.sampler else self.n_rows

    @property
    def largest_member_bytes(self) -> int:
        options, width = self.options, self.encoder.width
        rotation = 8 * subspace_size(width, options) * subset_size(width, options)
        return rotation + self.trainer.largest_bytes(self.rows_per_tree, self.target.n_outputs, options)

    def covers(self, batch: Batch) -> bool:
        """Whether the summary met all the batch's labels."""
        try:
            self.target.encode(batch.labels.take(np.empty(0, int)))
        except KeyError:
            return False
        return True

    def metadata(self, batch: Batch) -> RowMetadata:
        labels, values = self.target.encode(batch.labels)
        return RowMetadata(labels, batch.hashes, self.weighting.apply(labels, batch.weights), values)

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
        self._add_moments(self.metadata(batch), partial(self.encoder.encode, batch.table), moments)

    def stored_rotations(self, store: RowStore, numbers: Sequence[int]) -> dict[int, Axes]:
        """The rotations that the covariance pass would give, from a store that holds the pool."""
        if moments := self.zero_moments(numbers):
            self._add_moments(join_metadata(list(store.metadata())), store.features, moments)
        return rotations_from_moments(moments, self.options)

    def _add_moments(self, metadata: RowMetadata, encode: Callable[[np.ndarray], np.ndarray], moments: Moments) -> None:
        for rows in self.pooled_blocks(metadata):
            moments.add(EncodedRows(encode(rows), metadata.take(rows)), self.pool, self.target)

    def grow(self, store: RowStore, solved: Mapping[int, Axes], numbers: Sequence[int], n_threads: int) -> Grown:
        """The members with the given numbers. Those without a `solved` rotation solve their own."""
        seeds, local = member_seeds(self.options.random_state, numbers, Purpose.GROWTH), threading.local()
        shared = None if self.sampler and not self.sampler.is_shared else self._rows(store, 0)

        def grow_member(index: int) -> Member:
            number = numbers[index]
            rows = shared or self._rows(store, number)
            axes = solved.get(number) or rotation_from_rows(rows, self.target, self.options, number)
            trainer = getattr(local, "trainer", None) or self.trainer(rows, axes, self.target, self.options)
            local.trainer = trainer if shared else None
            return trainer.train(axes, seeds[index])

        members = dict(zip(numbers, run_all(grow_member, range(len(numbers)), n_threads), strict=True))
        return Grown(members, StoredRows.of(shared) if shared and self.spec.stores_rows and 0 in members else None)

    def _rows(self, store: RowStore, number: int) -> EncodedRows:
        indices: np.ndarray | slice
        if self.sampler:
            indices, metadata = self.sampler.pick(store.metadata(), number)
        else:
            metadata = join_metadata(list(store.metadata()))
            metadata = metadata.take(indices := metadata.order())
        return EncodedRows(store.features(indices), metadata)
