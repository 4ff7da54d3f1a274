"""A forest as a JSON header and named arrays, and back."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spark_rotforest.core.encoder import Encoder
from spark_rotforest.core.forest import Forest, Provenance
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import SPLIT, Grove, Tree
from spark_rotforest.core.options import make_options
from spark_rotforest.core.schema import Column, Kind, Schema
from spark_rotforest.core.target import ClassTarget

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
    "axis_columns": ("<u4", 2),
    "axis_loadings": ("<f4", 2),
    "tree_starts": ("<i8", 2),
    "tree_weights": ("<f8", 1),
}


def take_apart(forest: Forest) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    header = {
        "task": "classification",
        "options": asdict(forest.options),
        "schema": asdict(forest.schema),
        "classes": forest.target.classes,
        "provenance": asdict(forest.provenance),
    }
    encoder, grove = forest.encoder, forest.grove
    arrays = (encoder.sources, encoder.levels, encoder.centres, encoder.scales, *grove.trees, *grove.axes, *grove[2:])
    return header, dict(zip(ARRAYS, arrays, strict=True))


def _column(stored: dict[str, Any]) -> Column:
    values: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
    return Column(kind=Kind(values.pop("kind")), **values)


def put_together(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Forest:
    if header["task"] != "classification":
        raise ValueError(f"unknown task {header['task']!r}")
    ordered = [arrays[name] for name in ARRAYS]
    columns = tuple(map(_column, header["schema"]["columns"]))
    return Forest(
        make_options(header["options"]),
        Schema(**{**header["schema"], "columns": columns}),
        ClassTarget(tuple(header["classes"])),
        Encoder(*ordered[:4]),
        Grove(Tree(*ordered[4:8]), Axes(*ordered[8:10]), *ordered[10:]),
        Provenance(**{key: int(count) for key, count in header["provenance"].items()}),
    )
