"""What the summary fixes for a whole table, and the steps that follow from it. Executors and threads run the same."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from spark_rotforest.core import covariance
from spark_rotforest.core.bases import Rotator, draw_bases
from spark_rotforest.core.batch import Batch
from spark_rotforest.core.encoder import Encoder
from spark_rotforest.core.grove import Member
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.members import MemberTrainer
from spark_rotforest.core.options import Options
from spark_rotforest.core.rotation import subset_size, subspace_size
from spark_rotforest.core.rows import EncodedRows, Keys, join_keys
from spark_rotforest.core.sampling import Sampler
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.seeds import Purpose, member_seeds
from spark_rotforest.core.target import ClassTarget, Target
from spark_rotforest.core.threads import run_all
from spark_rotforest.core.weights import Weighting

_BLOCK_CELLS = 1 << 22
_BLOCK_ROWS = 1 << 14


class RowStore(Protocol):
    """Where trees get their rows. Threads may read it at once."""

    def keys(self) -> Iterator[Keys]:
        """All the rows' keys, in pieces; with lots for hashes, if trees take samples."""

    def features(self, places: np.ndarray | slice) -> np.ndarray:
        """The encoded features of the rows at these places."""


@dataclass(frozen=True)
class Plan:
    options: Options
    schema: Schema
    target: Target
    encoder: Encoder
    trainer: type[MemberTrainer]
    pool: covariance.Pool
    n_rows: int
    weighting: Weighting
    sampler: Sampler | None

    @property
    def rows_per_tree(self) -> int:
        return int(self.sampler.quotas.sum()) if self.sampler else self.n_rows

    @property
    def n_values(self) -> int:
        """The width of `Keys.values`."""
        return 0 if isinstance(self.target, ClassTarget) else self.target.n_outputs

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

    def keys(self, batch: Batch) -> Keys:
        labels, values = self.target.encode(batch.labels)
        return Keys(labels, batch.hashes, self.weighting.apply(labels, batch.weights), values)

    def blocks(self, places: np.ndarray) -> Iterator[np.ndarray]:
        """Rows in groups small enough to encode at once, however wide or sparse the table."""
        step = max(min(_BLOCK_CELLS // self.encoder.width, _BLOCK_ROWS), 1)
        return (places[start : start + step] for start in range(0, len(places), step))

    def zero_moments(self, numbers: Sequence[int]) -> covariance.Moments | None:
        """For those of the members that take a PCA, if any do."""
        bases = draw_bases(self.options, numbers)
        chosen = [number for number, basis in zip(numbers, bases, strict=True) if basis == "pca"]
        return covariance.Moments(chosen, self.encoder.width, self.options) if chosen else None

    def add_moments(self, batch: Batch, moments: covariance.Moments) -> None:
        keys = self.keys(batch)
        pooled = np.flatnonzero(self.pool.holds(keys)).astype(batch.order.dtype)
        for rows in self.blocks(pooled[np.argsort(keys.labels[pooled], kind="stable")]):
            moments.add(EncodedRows(self.encoder.encode(batch.table, rows), keys.take(rows)), self.pool, self.target)

    def grow(self, store: RowStore, pcas: Mapping[int, Axes], numbers: Sequence[int], n_threads: int) -> list[Member]:
        """The members with the given numbers. Those without one of the `pcas` solve their own basis."""
        seeds, local = member_seeds(self.options.random_state, numbers, Purpose.GROWTH), threading.local()
        shared = None if self.sampler and not self.sampler.is_shared else self._rows(store, 0)

        def grow_member(place: int) -> Member:
            number = numbers[place]
            rows = shared or self._rows(store, number)
            axes = pcas.get(number) or Rotator(rows, self.target, self.options).rotation(number)
            trainer = getattr(local, "trainer", None) or self.trainer(rows, axes, self.target.n_outputs, self.options)
            local.trainer = shared and trainer
            return trainer.train(axes, seeds[place], number)

        return run_all(grow_member, range(len(numbers)), n_threads)

    def _rows(self, store: RowStore, number: int) -> EncodedRows:
        places: np.ndarray | slice
        if self.sampler:
            places, keys = self.sampler.pick(store.keys(), number)
        else:
            keys = join_keys(list(store.keys()))
            keys = keys.take(places := keys.order())
        return EncodedRows(store.features(places), keys)
