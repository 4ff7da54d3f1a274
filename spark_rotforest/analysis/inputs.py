"""The user's own columns, to which explanations refer."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.forest import Forest
from spark_rotforest.core.schema import Column, Kind


class Inputs(NamedTuple):
    """The named columns; or, for a model of one bare vector, its slots."""

    names: list[str]
    columns: list[Column]
    first_cells: np.ndarray
    owners: np.ndarray  # for each encoded column, the input that it came from


def inputs_of(forest: Forest) -> Inputs:
    schema = forest.schema
    columns, first_cells = list(schema.columns), np.array(schema.first_cells)
    if not schema.named:
        (vector,), nominal = columns, set(schema.nominal_cells)
        names = vector.slot_names or [f"{vector.name}[{slot}]" for slot in range(vector.length)]
        columns = [Column(name, Kind.NUMBER, 1, (0,) * (slot in nominal)) for slot, name in enumerate(names)]
        first_cells = np.arange(vector.length)
    owners = np.searchsorted(first_cells, forest.encoder.sources, "right") - 1
    return Inputs([column.name for column in columns], columns, first_cells, owners)
