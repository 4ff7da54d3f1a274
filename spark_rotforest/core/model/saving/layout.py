"""A forest as a JSON header and named arrays, and back."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spark_rotforest.core.data.schema import Column, Kind, Schema, Task
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import SPLIT, Tree
from spark_rotforest.core.model.forest import Forest, Provenance, SharedParts
from spark_rotforest.core.model.local_linear import StoredRows
from spark_rotforest.core.model.packed_trees import make_packed
from spark_rotforest.core.model.specs import SPECS
from spark_rotforest.core.preprocessing.encoder import Encoder
from spark_rotforest.core.targets import TARGETS

# In the order of the checksum: each array's type and number of dimensions.
ARRAYS: dict[str, tuple[Any, int]] = {
    "encoder_sources": ("<u4", 1),
    "encoder_levels": ("<f8", 1),
    "encoder_centres": ("<f8", 1),
    "encoder_scales": ("<f8", 1),
    "splits": (SPLIT, 1),
    "leaf_starts": ("<u4", 1),
    "leaf_outputs": ("<u2", 1),
    "leaf_values": ("<f4", 1),
    "leaf_weights": ("<f4", 1),
    "axis_columns": ("<u4", 2),
    "axis_loadings": ("<f4", 2),
    "tree_starts": ("<i8", 2),
    "tree_weights": ("<f8", 1),
}

# A local linear forest's further arrays, which follow the others.
STORED_ARRAYS: dict[str, tuple[Any, int]] = {
    "stored_features": ("<f4", 2),
    "stored_values": ("<f4", 2),
    "stored_weights": ("<f4", 1),
}


def arrays_of(estimator: str) -> dict[str, tuple[Any, int]]:
    return ARRAYS | STORED_ARRAYS if SPECS[estimator].stores_rows else ARRAYS


def take_apart(forest: Forest) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    header = {
        "relative": forest.spec.name,
        "options": forest.spec.values(forest.options),
        "schema": asdict(forest.schema),
        "target": dict(vars(forest.target)),
        "provenance": asdict(forest.provenance),
    }
    encoder, packed = forest.encoder, forest.packed
    arrays = (
        encoder.sources,
        encoder.levels,
        encoder.centres,
        encoder.scales,
        *packed.trees,
        *packed.axes,
        *packed[2:4],
    )
    return header, dict(zip(arrays_of(forest.spec.name), (*arrays, *(forest.shared.rows or ())), strict=True))


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def _schema(stored: dict[str, Any]) -> Schema:
    columns = [Column(**_with_tuples(column | {"kind": Kind(column["kind"])})) for column in stored["columns"]]
    return Schema(**_with_tuples(stored | {"columns": columns, "task": Task(stored["task"])}))


def put_together(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Forest:
    spec = SPECS[header["relative"]]
    options, ordered = spec.make_options(header["options"]), [arrays[name] for name in arrays_of(spec.name)]
    return Forest(
        options,
        _schema(header["schema"]),
        TARGETS[spec.task].restore(options, **_with_tuples(header["target"])),
        Encoder(*ordered[:4]),
        make_packed(Tree(*ordered[4:9]), Axes(*ordered[9:11]), *ordered[11:13]),
        Provenance(**{key: int(count) for key, count in header["provenance"].items()}),
        SharedParts(StoredRows(*ordered[13:]) if spec.stores_rows else None),
    )
