"""Saving and loading a model folder.

A save adds its arrays under a fresh name, then the metadata that points to them, and only then removes the old
model. Whenever it stops, the folder holds a whole model.
"""

import hashlib
import json
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spark_rotforest.core.errors import InputError, ModelError
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.saving.folders import Folder
from spark_rotforest.core.model.saving.layout import arrays_of, put_together, take_apart
from spark_rotforest.core.model.saving.validation import validate

FORMAT_VERSION = 1

_ARRAYS_FOLDER = re.compile(r"arrays-[0-9a-f]{32}")
_STAGE_KEYS = ("uid", "paramMap", "labelAttribute", "classThresholds", "spelling")
_PIECE_BYTES = 1 << 20
_FILE_BYTES = 16 << 20

Metadata = dict[str, Any]


def check_destination(folder: Folder, overwrite: bool, remedy: str, any_stage: bool = False) -> None:
    """Refuse to save where something would be lost. `remedy` says how this interface asks for overwriting.

    With `any_stage`, other Spark stages count as models too, as they do for Spark's own writers.
    """
    names = [name for name in folder.names() if not _ARRAYS_FOLDER.fullmatch(name)]
    has_model = bool(_parts(folder, "metadata")) and (any_stage or len(names) < len(folder.names()))
    if has_model and not overwrite:
        raise InputError(f"{folder} already exists. Choose another path, or {remedy}.")
    if not has_model and names and (names != ["metadata"] or _parts(folder, "metadata")):
        raise InputError(f"{folder} already exists and is not a saved forest. Choose a new or empty folder.")


def save_forest(forest: Forest, folder: Folder, stage: Metadata | None = None) -> None:
    """Write a model, replacing any that is there. `stage` holds the Spark stage's own metadata."""
    stale = [f"metadata/{name}" for name in _parts(folder, "metadata")]
    stale += [name for name in folder.names() if _ARRAYS_FOLDER.fullmatch(name)]
    header, arrays = take_apart(forest)
    token = uuid.uuid4().hex
    for number, content in enumerate(_parquet_files(arrays)):
        folder.write(f"arrays-{token}/part-{number:05d}.parquet", content)
    metadata = {
        "class": forest.spec.spark_model,
        "timestamp": time.time_ns() // 1_000_000,
        "uid": f"RotationForest_{token[:12]}",
        "paramMap": {},
        **(stage or {}),
        "formatVersion": FORMAT_VERSION,
        "forest": header,
        "arraysFolder": f"arrays-{token}",
        "arrayShapes": {name: array.shape for name, array in arrays.items()},
        "arraysSha256": _digest(arrays.values()),
    }
    folder.write(f"metadata/part-{token}.json", json.dumps(seal(metadata)).encode() + b"\n")
    for name in stale:
        folder.remove(name)


def load_forest(folder: Folder) -> tuple[Forest, Metadata]:
    """The checked forest, and the Spark stage's own metadata."""
    try:
        metadata = _read_metadata(folder)
        forest = put_together(metadata["forest"], _read_arrays(folder, metadata))
        stage = {key: metadata[key] for key in _STAGE_KEYS if key in metadata}
        validate(forest, stage.get("classThresholds"))
    except ModelError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        OSError,
        pa.ArrowException,
    ) as error:
        raise ModelError(
            f"The model in {folder} is damaged: {error}. Restore it from a copy, or train it again."
        ) from error
    return forest, stage


def seal(metadata: Metadata) -> Metadata:
    """The metadata with its own checksum."""
    content = {key: value for key, value in metadata.items() if key != "sha256"}
    return {**content, "sha256": _digest([json.dumps(content, sort_keys=True).encode()])}


def _digest(buffers: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for buffer in buffers:
        digest.update(buffer)
    return digest.hexdigest()


def _parts(folder: Folder, subfolder: str) -> list[str]:
    return sorted(name for name in folder.names(subfolder) if name.startswith("part-"))


def _parquet_files(arrays: dict[str, np.ndarray]) -> Iterator[bytes]:
    """Parquet, because every Spark deployment can write it; in small files, so that none strains a driver."""
    pieces: list[dict[str, Any]] = []
    for name, array in arrays.items():
        raw = array.reshape(-1).view(np.uint8)
        for offset in range(0, len(raw), _PIECE_BYTES):
            pieces.append({"array": name, "offset": offset, "bytes": raw[offset : offset + _PIECE_BYTES].data})
    step = _FILE_BYTES // _PIECE_BYTES
    for start in range(0, len(pieces), step):
        sink = pa.BufferOutputStream()
        pq.write_table(
            pa.Table.from_pylist(pieces[start : start + step]), sink, use_dictionary=False, write_statistics=False
        )
        yield sink.getvalue().to_pybytes()


def _read_metadata(folder: Folder) -> Metadata:
    found = [json.loads(folder.read(f"metadata/{name}")) for name in _parts(folder, "metadata")]
    if not found:
        raise ModelError(f"There is no saved model in {folder}. Give the folder that training or save() wrote.")
    metadata = max(found, key=lambda each: each["timestamp"])  # an interrupted overwrite can leave two
    if "formatVersion" not in metadata:
        raise ModelError(
            f"{folder} holds a {metadata['class']}, not a fitted Rotation Forest. "
            "If it is a pipeline, give the forest's own folder under stages/."
        )
    if metadata["formatVersion"] > FORMAT_VERSION:
        raise ModelError(
            f"The model in {folder} has format version {metadata['formatVersion']}, which is newer than this "
            f"release reads ({FORMAT_VERSION}). Upgrade spark-rotforest."
        )
    if seal(metadata)["sha256"] != metadata["sha256"]:
        raise ValueError("its metadata does not match its checksum")
    if not _ARRAYS_FOLDER.fullmatch(metadata["arraysFolder"]):
        raise ValueError("its arrays are not in its own folder")
    return metadata


def _read_arrays(folder: Folder, metadata: Metadata) -> dict[str, np.ndarray]:
    pieces: dict[str, dict[int, bytes]] = defaultdict(dict)
    for name in _parts(folder, metadata["arraysFolder"]):
        file = pq.ParquetFile(pa.BufferReader(folder.read(f"{metadata['arraysFolder']}/{name}")))
        table = file.read(use_threads=False)
        table.validate(full=True)
        for piece in table.to_pylist():
            pieces[piece["array"]][piece["offset"]] = piece["bytes"]
    kinds = arrays_of(metadata["forest"]["relative"])
    raw = {name: b"".join(piece for _, piece in sorted(pieces.pop(name, {}).items())) for name in kinds}
    if _digest(raw.values()) != metadata["arraysSha256"]:
        raise ValueError("its arrays do not match their checksum")
    arrays = {name: np.frombuffer(raw[name], kinds[name][0]).reshape(metadata["arrayShapes"][name]) for name in kinds}
    if any(array.ndim != kinds[name][1] for name, array in arrays.items()):
        raise ValueError("an array has the wrong number of dimensions")
    return arrays
