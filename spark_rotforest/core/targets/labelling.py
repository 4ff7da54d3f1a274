"""How batches' labels and weights become what trees learn."""

from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.data.batch import Batch
from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.preprocessing.weights import Weighting
from spark_rotforest.core.targets.base import Target


@dataclass(frozen=True)
class Labelling:
    target: Target
    weighting: Weighting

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
