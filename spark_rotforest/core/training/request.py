"""What an interface asks of training."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spark_rotforest.core.data.batch import Batch, make_batch
from spark_rotforest.core.data.labels import Labels
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.weights import weigh_classes
from spark_rotforest.core.targets.base import Target


@dataclass(frozen=True)
class FitRequest:
    """Which members to grow. A member's number is all that its randomness takes from the others."""

    options: Options
    numbers: range
    earlier: Target | None = None  # of the forest that they will join
    full_batch: int = 1  # with fewer rows than this, fewer members grow
    choices: Mapping[str, Any] | None = None  # for unset options; None in a first fit, which may hold rows out
    started: float = field(default_factory=time.time)  # the time limit counts from here, on every machine

    def make_batch(self, table: Table, labels: Labels, weights: np.ndarray | None) -> Batch:
        labels = self.earlier.respelt(labels) if self.earlier and self.options.match_levels else labels
        return make_batch(table, labels, weigh_classes(labels, weights, self.options))

    def numbers_for(self, n_rows: int) -> range:
        return self.numbers[: -(-len(self.numbers) * n_rows // self.full_batch)]
