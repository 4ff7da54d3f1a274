"""The user's own columns, to which explanations refer."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.data.schema import Column, Kind
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.model.forest import Forest


class Inputs(NamedTuple):
    """The named columns; or, for a model of one bare vector, its slots."""

    names: list[str]
    columns: list[Column]
    feature_offsets: np.ndarray
    owners: np.ndarray  # (1 or 2, encoded columns): the input that each came from; or, if there are pairs, both

    def of_terms(self, axes: Axes) -> tuple[np.ndarray, np.ndarray]:
        """The input behind each term of each axis, and the term's size. A pair's term is shared by its two inputs."""
        sizes = np.abs(axes.loadings, dtype=float) / len(self.owners)
        return np.hstack([each[axes.columns] for each in self.owners]), np.tile(sizes, len(self.owners))


def inputs_of(forest: Forest) -> Inputs:
    schema = forest.schema
    columns, feature_offsets = list(schema.columns), np.array(schema.feature_offsets)
    if not schema.named:
        (vector,), nominal = columns, set(schema.nominal_features)
        names = vector.slot_names or [f"{vector.name}[{slot}]" for slot in range(vector.length)]
        columns = [Column(name, Kind.NUMBER, 1, (0,) if slot in nominal else ()) for slot, name in enumerate(names)]
        feature_offsets = np.arange(vector.length)
    owners = np.searchsorted(feature_offsets, forest.encoder.all_sources, "right") - 1
    owners = owners[:1] if (owners[0] == owners[1]).all() else owners
    return Inputs([column.name for column in columns], columns, feature_offsets, owners)
