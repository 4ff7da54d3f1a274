"""A forest as a JSON header and named arrays, and back."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spark_rotforest.core.encoder import Encoder
from spark_rotforest.core.forest import Forest, Provenance
from spark_rotforest.core.grove import make_grove
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import SPLIT, Tree
from spark_rotforest.core.local_linear import LocalLinearForest
from spark_rotforest.core.options import Options
from spark_rotforest.core.relatives import LOCAL_LINEAR, RELATIVES
from spark_rotforest.core.schema import Column, Kind, Schema, Task
from spark_rotforest.core.target import LabelSetTarget, NumberTarget, Target, make_class_target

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


def arrays_of(relative: str) -> dict[str, tuple[Any, int]]:
    return ARRAYS | STORED_ARRAYS if relative == LOCAL_LINEAR.name else ARRAYS


def take_apart(forest: Forest) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    header = {
        "relative": forest.relative.name,
        "options": forest.relative.values(forest.options),
        "schema": asdict(forest.schema),
        "target": asdict(forest.target),
        "provenance": asdict(forest.provenance),
    }
    encoder, grove = forest.encoder, forest.grove
    arrays = (encoder.sources, encoder.levels, encoder.centres, encoder.scales, *grove.trees, *grove.axes, *grove[2:4])
    stored = {name: getattr(forest, name) for name in arrays_of(forest.relative.name) if name in STORED_ARRAYS}
    return header, dict(zip(ARRAYS, arrays, strict=True)) | stored


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def _schema(stored: dict[str, Any]) -> Schema:
    columns = [Column(**_with_tuples(column | {"kind": Kind(column["kind"])})) for column in stored["columns"]]
    return Schema(**_with_tuples(stored | {"columns": columns, "task": Task(stored["task"])}))


def _target(stored: dict[str, Any], task: Task, options: Options) -> Target:
    if task == Task.CLASSIFICATION:
        return make_class_target(tuple(stored["classes"]), options)
    return NumberTarget(**_with_tuples(stored)) if task == Task.REGRESSION else LabelSetTarget(**_with_tuples(stored))


def put_together(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Forest:
    relative = RELATIVES[header["relative"]]
    options, ordered = relative.make_options(header["options"]), [arrays[name] for name in arrays_of(relative.name)]
    return (LocalLinearForest if relative is LOCAL_LINEAR else Forest)(
        options,
        _schema(header["schema"]),
        _target(header["target"], relative.task, options),
        Encoder(*ordered[:4]),
        make_grove(Tree(*ordered[4:9]), Axes(*ordered[9:11]), *ordered[11:13]),
        Provenance(**{key: int(count) for key, count in header["provenance"].items()}),
        *ordered[13:],
    )
