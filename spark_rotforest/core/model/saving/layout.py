"""A forest as a JSON header and named arrays, and back."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from spark_rotforest.core.data.labels import class_name
from spark_rotforest.core.data.schema import Column, Kind, Schema, Task
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import SPLIT, Tree
from spark_rotforest.core.model.blend import Blend
from spark_rotforest.core.model.forest import Forest, Provenance, SharedParts
from spark_rotforest.core.model.local_linear import StoredRows
from spark_rotforest.core.model.packed_trees import make_packed
from spark_rotforest.core.model.specs import SPECS
from spark_rotforest.core.model.validation import Validation
from spark_rotforest.core.options.declaration import OPTIONS
from spark_rotforest.core.preprocessing.encoder import Encoder
from spark_rotforest.core.preprocessing.level_tables import LevelTable
from spark_rotforest.core.preprocessing.weights import by_class
from spark_rotforest.core.targets import TARGETS
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.targets.calibration import Calibration
from spark_rotforest.core.text.parsing import Spelling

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
    "member_weights": ("<f8", 1),
    "member_rows": ("<i8", 1),
    "encoder_lows": ("<f8", 1),
    "encoder_highs": ("<f8", 1),
    "table_keys": ("<u8", 1),
    "table_values": ("<f4", 1),
}

# A local linear forest's further arrays, which follow the others.
STORED_ARRAYS: dict[str, tuple[Any, int]] = {
    "stored_features": ("<f4", 2),
    "stored_values": ("<f4", 2),
    "stored_weights": ("<f4", 1),
}

_ALL_ARRAYS = ARRAYS | STORED_ARRAYS


def array_types(names: Collection[str]) -> dict[str, tuple[Any, int]]:
    """Those of the format's arrays that a model has, in the order of the checksum."""
    return {name: kind for name, kind in _ALL_ARRAYS.items() if name in names}


def take_apart(forest: Forest) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    options = forest.spec.values(forest.options)
    if isinstance(weights := forest.options.class_weight, dict):  # JSON's keys are texts
        options["class_weight"] = {
            class_name(key): each for key, each in by_class(weights, forest.target.classes).items()
        }
    encoder, packed, shared = forest.encoder, forest.packed, forest.shared
    header = {
        "relative": forest.spec.name,
        "options": options,
        "schema": asdict(forest.schema),
        "target": dict(vars(forest.target)),
        "provenance": asdict(forest.provenance),
        "tables": [{"sources": table.sources, "shape": table.values.shape} for table in encoder.tables],
        "choices": shared.choices,
        "calibration": shared.calibration and asdict(shared.calibration),
        "blend": shared.blend and asdict(shared.blend),
        "validation": {"figures": dict(shared.validation), **vars(shared.validation)},
    }
    arrays = [encoder.sources, encoder.levels, encoder.centres, encoder.scales, *packed.trees, *packed.axes]
    arrays += [packed.starts, packed.weights, shared.member_weights, shared.member_rows, encoder.lows, encoder.highs]
    arrays.append(np.concatenate([np.empty(0, np.uint64), *(table.keys for table in encoder.tables)]))
    arrays.append(np.concatenate([np.empty(0, np.float32), *(table.values.ravel() for table in encoder.tables)]))
    arrays += shared.rows or ()
    return header, dict(zip(_ALL_ARRAYS, arrays, strict=False))


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def _column(stored: dict[str, Any]) -> Column:
    return Column(**_with_tuples(stored | {"kind": Kind(stored["kind"]), "spelling": Spelling.of(stored["spelling"])}))


def _tables(stored: list[dict[str, Any]], keys: np.ndarray, values: np.ndarray) -> Iterator[LevelTable]:
    for each in stored:
        n_rows, n_columns = each["shape"]
        yield LevelTable(
            tuple(each["sources"]), keys[: n_rows - 1], values[: n_rows * n_columns].reshape(n_rows, n_columns)
        )
        keys, values = keys[n_rows - 1 :], values[n_rows * n_columns :]


def _calibration(stored: dict[str, Any], target: Target) -> Calibration | None:
    return target.calibration(**_with_tuples(stored["calibration"])) if stored["calibration"] else None


def put_together(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Forest:
    spec, schema, ordered = SPECS[header["relative"]], header["schema"], [arrays[name] for name in ARRAYS]
    options = spec.make_options(header["options"])
    target = TARGETS[spec.task].restore(options, **_with_tuples(header["target"]))
    if isinstance(options.class_weight, dict):
        options = replace(options, class_weight=by_class(options.class_weight, target.classes))
    blend = header["blend"] and Blend(
        header["blend"]["share"], tuple(header["blend"]["rounds"]), _calibration(header["blend"], target)
    )
    choices = {
        option.name: option.check(header["choices"][option.name], option.name)
        for option in OPTIONS
        if option.name in header["choices"]
    }
    sources, levels, centres, scales = ordered[:4]
    tables = tuple(_tables(header["tables"], arrays["table_keys"], arrays["table_values"]))
    rows = StoredRows(*(arrays[name] for name in STORED_ARRAYS)) if spec.stores_rows else None
    return Forest(
        options,
        Schema(
            **_with_tuples(schema | {"columns": list(map(_column, schema["columns"])), "task": Task(schema["task"])})
        ),
        target,
        Encoder(sources, levels, centres, scales, arrays["encoder_lows"], arrays["encoder_highs"], tables),
        make_packed(Tree(*ordered[4:9]), Axes(*ordered[9:11]), *ordered[11:13]),
        Provenance(**{key: int(count) for key, count in header["provenance"].items()}),
        SharedParts(
            arrays["member_weights"],
            arrays["member_rows"],
            choices,
            _calibration(header, target),
            Validation(**header["validation"]),
            rows,
            blend,
        ),
    )
