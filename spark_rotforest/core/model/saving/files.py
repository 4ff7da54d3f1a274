"""Saving and loading a model folder.

A save adds its arrays under a fresh name, then the metadata that points to them. It reads both back, and only then
removes the files that were there before it began. So whenever it stops, the folder holds a whole model; and of two
saves at once, at most one can remove the other's files, and that one has the later timestamp.
"""

import hashlib
import json
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spark_rotforest.core.errors import InputError, ModelError
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.saving.checks import validate
from spark_rotforest.core.model.saving.folders import Folder
from spark_rotforest.core.model.saving.layout import array_types, put_together, take_apart
from spark_rotforest.core.model.saving.migration import from_version_1

FORMAT_VERSION = 2

_ARRAYS_FOLDER = re.compile(r"arrays-[0-9a-f]{32}")
_STAGE_KEYS = ("uid", "paramMap", "labelAttribute", "classThresholds")
_PIECE_BYTES = 1 << 20
_FILE_BYTES = 16 << 20
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    OSError,
    pa.ArrowException,
)

Metadata = dict[str, Any]


def check_destination(folder: Folder, overwrite: bool, remedy: str, any_stage: bool = False) -> None:
    """Refuse to save where something would be lost. `remedy` says how this interface asks for overwriting.

    With `any_stage`, other Spark stages count as models too, as they do for Spark's own writers.
    """
    names = [name for name in folder.names() if not _ARRAYS_FOLDER.fullmatch(name)]
    texts = (folder.read(f"metadata/{name}") for name in _parts(folder, "metadata"))
    is_forest = len(names) < len(folder.names()) or any(b'"arraysFolder"' in text for text in texts)
    has_model = bool(_parts(folder, "metadata")) and (any_stage or is_forest)
    if has_model and not overwrite:
        raise InputError(f"{folder} already exists. Choose another path, or {remedy}.")
    if not has_model and names and (names != ["metadata"] or _parts(folder, "metadata")):
        raise InputError(f"{folder} already exists and is not a saved forest. Choose a new or empty folder.")


def save_forest(forest: Forest, folder: Folder, stage: Metadata | None = None) -> None:
    """Write a model, replacing any that is there. `stage` holds the Spark stage's own metadata."""
    stale, token = _model_files(folder), uuid.uuid4().hex
    time.sleep(0.002)  # so that the timestamp is later than that of any save whose files were just listed
    header, arrays = take_apart(forest)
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
    try:
        _write_and_check(folder, token, seal(metadata), arrays, stale)
    except _DAMAGE as error:
        if _take_back(folder, token, stale):
            return
        raise OSError(f"The model could not be saved in {folder}, which is as it was: {error}.") from error
    for name in stale:
        folder.remove(name)


def _model_files(folder: Folder) -> list[str]:
    metadata = [f"metadata/{name}" for name in _parts(folder, "metadata")]
    return metadata + [name for name in folder.names() if _ARRAYS_FOLDER.fullmatch(name)]


def _write_and_check(
    folder: Folder, token: str, metadata: Metadata, arrays: dict[str, np.ndarray], stale: list[str]
) -> None:
    for number, content in enumerate(_parquet_files(arrays)):
        folder.write(f"arrays-{token}/part-{number:05d}.parquet", content)
    _read_arrays(folder, metadata)
    folder.write(f"metadata/part-{token}.json", (text := json.dumps(metadata).encode()) + b"\n")
    if text not in (content.strip() for content in _new_metadata(folder, stale).values()):
        raise ValueError("its metadata is not as written")


def _new_metadata(folder: Folder, stale: list[str]) -> dict[str, bytes]:
    """The content of the metadata files since `stale` was listed. On Connect, Spark chooses their names."""
    found = {}
    for name in {f"metadata/{name}" for name in _parts(folder, "metadata")} - set(stale):
        with suppress(FileNotFoundError):  # a later save has removed it
            found[name] = folder.read(name)
    return found


def _take_back(folder: Folder, token: str, stale: list[str]) -> bool:
    """Remove the files of a save that failed. Return whether another save has put its own model there meanwhile."""
    found = _new_metadata(folder, stale)
    own = [name for name, text in found.items() if token.encode() in text or not text.strip().endswith(b"}")]
    for name in (*own, f"arrays-{token}"):
        folder.remove(name)
    return len(found) > len(own)


def load_forest(folder: Folder) -> tuple[Forest, Metadata]:
    """The checked forest, and the Spark stage's own metadata."""
    while True:
        listed = _parts(folder, "metadata")
        try:
            return _load(folder)
        except (ModelError, PermissionError):
            raise
        except _DAMAGE as error:
            if _parts(folder, "metadata") == listed:  # otherwise a save replaced the model while it was being read
                remedy = "Restore it from a copy, or train it again"
                raise ModelError(f"The model in {folder} is damaged: {error}. {remedy}.") from error


def _load(folder: Folder) -> tuple[Forest, Metadata]:
    metadata = _read_metadata(folder)
    arrays = _read_arrays(folder, metadata)
    if metadata["formatVersion"] == 1:
        from_version_1(metadata, arrays)
    forest, stage = (
        put_together(metadata["forest"], arrays),
        {key: metadata[key] for key in _STAGE_KEYS if key in metadata},
    )
    validate(forest, stage.get("classThresholds"))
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
    files: dict[int, list[dict[str, Any]]] = defaultdict(list)
    n_bytes = 0
    for name, array in arrays.items():
        raw = array.reshape(-1).view(np.uint8)
        for offset in range(0, len(raw), _PIECE_BYTES):
            piece = raw[offset : offset + _PIECE_BYTES]
            files[n_bytes // _FILE_BYTES].append({"array": name, "offset": offset, "bytes": piece.data})
            n_bytes += len(piece)
    for pieces in files.values():
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(pieces), sink, use_dictionary=False, write_statistics=False)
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
    kinds = array_types(metadata["arrayShapes"])
    raw = {name: b"".join(piece for _, piece in sorted(pieces.pop(name, {}).items())) for name in kinds}
    if _digest(raw.values()) != metadata["arraysSha256"]:
        raise ValueError("its arrays do not match their checksum")
    arrays = {name: np.frombuffer(raw[name], kinds[name][0]).reshape(metadata["arrayShapes"][name]) for name in kinds}
    if any(array.ndim != kinds[name][1] for name, array in arrays.items()):
        raise ValueError("an array has the wrong number of dimensions")
    return arrays
