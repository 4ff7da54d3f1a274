"""Updating a forest without its old rows: new members grow on the new rows alone, and then join the old ones."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.categories import codes_of
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.model.forest import Forest, SharedParts
from spark_rotforest.core.model.packed_trees import Member, members_of, pack
from spark_rotforest.core.model.validation import OUTDATED, Validation
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.encoder import Encoder
from spark_rotforest.core.preprocessing.level_tables import keys_of
from spark_rotforest.core.training.request import FitRequest

FULL_BATCH = 200  # rows


def next_request(forest: Forest | None, options: Options, count: int | None = None) -> FitRequest:
    """The members that follow a forest's. Without a `count` it is an update, which a small batch makes smaller."""
    if not forest:
        return (
            FitRequest(options, range(count)) if count else FitRequest(options, range(options.update_size), choices={})
        )
    if (forest.options.boosting == "logitboost") != (options.boosting == "logitboost"):
        raise InputError("LogitBoost's committees cannot be averaged with other kinds. Fit a new model instead.")
    first = forest.provenance.n_grown
    numbers = range(first, first + (count or options.update_size))
    full_batch = 1 if count else _full_batch(forest.provenance.largest_batch)
    return FitRequest(options, numbers, forest.target, full_batch, forest.shared.choices)


def _full_batch(largest_batch: int) -> int:
    """The rows with which a batch counts in full. A forest that has only met small batches asks for no more."""
    return min(largest_batch, FULL_BATCH)


def join(old: Forest, new: Forest, request: FitRequest, window: int) -> Forest:
    """The newest members of both, up to a total weight of `window`.

    Each keeps the encoding that it grew on, so it votes as it did.
    """
    largest = max(old.provenance.largest_batch, new.provenance.n_rows)
    share = min(new.provenance.n_rows / _full_batch(largest), 1)
    old_factor = _full_batch(old.provenance.largest_batch) / _full_batch(largest)
    new_factor = share * len(request.numbers) / len(request.numbers_for(new.provenance.n_rows))
    weights = np.concatenate([old.shared.member_weights * old_factor, np.full(new.n_members, new_factor)])
    # A member retires once the newer ones fill the window without it.
    n_retired = min(int(np.sum(weights.sum() - weights.cumsum() > window - 1e-9)), old.n_members)
    # A few rows give a poor scale for the older leaves.
    target = old.target if old.target.is_continuous and share < 1 else old.target.joined(new.target)
    kept = list(members_of(old.packed))[n_retired:]
    used = np.unique(np.concatenate([np.empty(0, np.uint32), *(member.axes.columns.ravel() for member in kept)]))
    encoder, old_indices, new_indices = _join_encoders(old.encoder, used, new.encoder)
    n_terms = max(forest.packed.axes.columns.shape[1] for forest in (old, new))

    def moved(member: Member, source: Forest, indices: np.ndarray, factor: float) -> Member:
        columns, loadings = member.axes
        padding = ((0, 0), (0, n_terms - columns.shape[1]))
        trees = [(weight * factor, target.translate(tree, source.target)) for weight, tree in member.trees]
        return Member(Axes(np.pad(indices[columns], padding, "edge"), np.pad(loadings, padding)), trees)

    members = [moved(member, old, old_indices, old_factor) for member in kept]
    members += [moved(member, new, new_indices, new_factor) for member in members_of(new.packed)]
    provenance = replace(new.provenance, n_updates=old.provenance.n_updates + 1, largest_batch=largest)
    rows = np.concatenate([old.shared.member_rows, new.shared.member_rows])
    calibration = old.shared.calibration and old.shared.calibration.after_update(old.target, target, _leaf_range(new))
    validation = Validation(note=OUTDATED) if old.shared.validation else old.shared.validation
    shared = SharedParts(weights[n_retired:], rows[n_retired:], old.shared.choices, calibration, validation)
    return Forest(
        new.options, _join_levels(old.schema, new.schema, encoder), target, encoder, pack(members), provenance, shared
    )


def declare_classes(forest: Forest, classes: Sequence[Any]) -> Forest:
    """The same forest, with outputs for classes that it has not met."""
    met: Any = forest.target
    target = met.joined(replace(met, classes=tuple(sorted({*classes}))))
    outputs = target.indices(met.classes)[forest.packed.trees.leaf_outputs]
    packed = forest.packed._replace(trees=forest.packed.trees._replace(leaf_outputs=outputs))
    calibration = forest.shared.calibration and forest.shared.calibration.after_update(met, target, np.empty(0))
    return replace(forest, target=target, packed=packed, shared=forest.shared._replace(calibration=calibration))


def _leaf_range(forest: Forest) -> np.ndarray:
    """(2, outputs), for a regression."""
    if not forest.target.is_continuous:
        return np.empty(0)
    values = forest.packed.trees.leaf_values.reshape(-1, forest.target.n_outputs)
    return forest.target.decode(np.array([values.min(axis=0), values.max(axis=0)], float), 1)


def _join_encoders(old: Encoder, used: np.ndarray, new: Encoder) -> tuple[Encoder, np.ndarray, np.ndarray]:
    """The new outputs and the `used` old ones, each distinct one once; and where both encoders' outputs went."""
    plain = used[used < len(old.sources)]
    rows = np.concatenate([_as_rows(new), _as_rows(old)[plain]])
    _, first, indices = np.unique(rows.view(np.uint64), axis=0, return_index=True, return_inverse=True)
    is_indicator, sources, levels, centres, scales, lows, highs = rows[
        first
    ].T.copy()  # sorted, so the indicators come last
    indices, old_indices = indices.ravel().astype(np.uint32), np.zeros(old.width, np.uint32)
    old_indices[plain] = indices[len(new.sources) :]
    tables, starts = list(new.tables), [start - len(new.sources) + len(sources) for start in new.table_starts]
    new_indices = np.append(indices[: len(new.sources)], np.arange(starts[0], starts[-1])).astype(np.uint32)
    for table, (start, end) in zip(old.tables, pairwise(old.table_starts), strict=True):
        if ((used >= start) & (used < end)).any():
            twins = (at for at, other in enumerate(tables) if table.equals(other))
            if (at := next(twins, len(tables))) == len(tables):
                tables.append(table)
                starts.append(starts[-1] + end - start)
            old_indices[start:end] = np.arange(starts[at], starts[at + 1])
    encoder = Encoder(sources.astype(np.uint32), levels[is_indicator > 0], centres, scales, lows, highs, tuple(tables))
    return encoder, old_indices, new_indices


def _as_rows(encoder: Encoder) -> np.ndarray:
    n_numeric = len(encoder.sources) - len(encoder.levels)
    is_indicator, levels = np.arange(len(encoder.sources)) >= n_numeric, np.pad(encoder.levels, (n_numeric, 0))
    return np.column_stack(
        [is_indicator, encoder.sources, levels, encoder.centres, encoder.scales, encoder.lows, encoder.highs]
    )


def _join_levels(old: Schema, new: Schema, encoder: Encoder) -> Schema:
    """The new schema, which also names the old levels that the encoder still knows."""
    columns = []
    for before, column, feature in zip(old.columns, new.columns, new.feature_offsets, strict=True):
        if before.levels:
            is_lasting = np.isin(keys_of(codes_of(pa.array(before.levels, pa.string()))), encoder.known_keys(feature))
            lasting = list(compress(before.levels, is_lasting | (len(before.levels) == 1)))  # a sole level has none
            column = replace(
                column,
                levels=tuple(dict.fromkeys([*column.levels, *lasting])),
                has_other_levels=column.has_other_levels or before.has_other_levels,
                exact_levels=tuple(
                    dict.fromkeys([*column.exact_levels, *sorted(set(before.exact_levels) & set(lasting))])
                ),
            )
        columns.append(column)
    return replace(new, columns=tuple(columns))
