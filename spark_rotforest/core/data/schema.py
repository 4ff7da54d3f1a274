"""The columns that a model reads, and those that it predicts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from itertools import accumulate

import numpy as np

from spark_rotforest.core.data.times import PARTS
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.text.levels import LevelMatcher, value_of
from spark_rotforest.core.text.parsing import Spelling


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    DATE = "date"
    TIMESTAMP = "timestamp"
    VECTOR = "vector"


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    MULTILABEL = "multilabel"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    length: int = 1  # of a vector
    nominal_slots: tuple[int, ...] = ()  # of a number or a vector: those that hold a category's index
    levels: tuple[str, ...] = ()  # of a fitted category: those that have an indicator or statistics
    has_other_levels: bool = False  # whether training met levels that have none
    rare_share: float = 0.0  # of the training cells, those at such levels
    slot_names: tuple[str, ...] = ()  # of a vector, if all its slots have one
    spelling: Spelling = Spelling()
    was_text: bool = False  # whether a DataFrame's text was found to spell this kind
    exact_levels: tuple[str, ...] = ()  # those that match only as written, since training met other spellings too
    has_value_levels: bool = False  # whether the levels are numbers or dates, which were spelt for want of texts

    @cached_property
    def matcher(self) -> LevelMatcher:
        return LevelMatcher(self.levels, self.exact_levels)

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The markers that are numbers: -999 also stands for -999.0."""
        values = (
            value_of(text.replace(",", ".") if self.spelling.decimal == "," else text) for text in self.spelling.missing
        )
        return [float(value) for value in values if isinstance(value, Decimal)]

    @property
    def n_features(self) -> int:
        """How many raw features, which are the columns of a `Table`, this one fills."""
        return len(PARTS) if self.kind in (Kind.DATE, Kind.TIMESTAMP) else self.length


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool  # false for one bare matrix or vector column, whose name is only a default
    labels: tuple[str, ...] = ("label",)
    task: Task = Task.CLASSIFICATION
    has_label_sets: bool = False  # whether one column holds a list of each row's labels

    @property
    def label_text(self) -> str:
        return f"{'One of the labels' if self.labels[1:] else 'The label'} {quote_all(self.labels)}"

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def n_features(self) -> int:
        return sum(column.n_features for column in self.columns)

    @cached_property
    def feature_offsets(self) -> list[int]:
        return list(accumulate((column.n_features for column in self.columns[:-1]), initial=0))

    @cached_property
    def nominal_features(self) -> list[int]:
        slots = ((0,) if column.kind == Kind.CATEGORY else column.nominal_slots for column in self.columns)
        return [first + slot for first, each in zip(self.feature_offsets, slots, strict=True) for slot in each]

    @cached_property
    def missing_numbers(self) -> np.ndarray:
        """(markers, raw features): the numbers that stand for a gap in each, padded with NaN."""
        markers = np.full((max(len(column.missing_numbers) for column in self.columns), self.n_features), np.nan)
        for column, first in zip(self.columns, self.feature_offsets, strict=True):
            if column.kind in (Kind.NUMBER, Kind.VECTOR) and (own := column.missing_numbers):
                markers[: len(own), first : first + column.length] = np.array(own)[:, None]
        return markers

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the cells are the user's own numbers, so that a bare matrix can stand for the columns."""
        return all(column.kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.VECTOR) for column in self.columns)

    def renamed(self, names: Sequence[str]) -> "Schema":
        """The same columns. Names that are only reordered keep their meaning; new ones are matched by position."""
        if len(names) != len(self.columns):
            raise InputError(
                f"The model reads {len(self.columns)} column(s), not {len(names)}: {quote_all(self.names)}."
            )
        order = match_names(self.names, names, "The list of columns") or range(len(names))
        return replace(
            self, columns=tuple(replace(c, name=names[at]) for c, at in zip(self.columns, order, strict=True))
        )

    def as_vector(self, name: str) -> "Schema":
        """The same features, read from one vector."""
        if not self.named:
            return self.renamed([name])
        if not self.is_numeric:
            raise InputError(f"The model needs a table with the columns {quote_all(self.names)}, not bare numbers.")
        slot_names = tuple(self.names) if self.n_features == len(self.columns) else ()
        spelling = max((column.spelling for column in self.columns), key=lambda each: len(each.missing))
        vector = Column(name, Kind.VECTOR, self.n_features, slot_names=slot_names, spelling=spelling)
        return replace(self, columns=(vector,), named=False)


def match_names(wanted: Sequence[str], present: Sequence[str], what: str) -> list[int] | None:
    """Where each wanted name is, as written or else in another case. None means that position must decide."""
    for key in (str, str.lower):
        counts, index_of = Counter(map(key, present)), {key(name): index for index, name in enumerate(present)}
        if all(counts[key(name)] == 1 for name in wanted) and len(set(map(key, wanted))) == len(wanted):
            return [index_of[key(name)] for name in wanted]
    moved = [name for at, name in enumerate(wanted) if index_of.get(name.lower(), at) != at]
    if moved:
        absent = [name for name in wanted if counts[name.lower()] != 1]
        raise InputError(
            f"{what} has {quote_all(moved)} in another position than in training, but not exactly one of "
            f"{quote_all(absent)}. Give it the model's names: {quote_all(wanted)}."
        )
    return None


def matrix_schema(width: int, slot_names: Sequence[str] = ()) -> Schema:
    return Schema((Column("features", Kind.VECTOR, width, slot_names=tuple(slot_names)),), named=False)


def require_columns(wanted: Sequence[str], present: Iterable[str], table: str = "The table") -> None:
    """Refuse a table that lacks a wanted column or has it twice."""
    present = list(present)
    counts = Counter(present)
    absent = [name for name in wanted if not counts[name]]
    if absent:
        raise InputError(f"{table} has no column {quote_all(absent)}. Its columns are {quote_all(present)}.")
    doubled = [name for name in wanted if counts[name] > 1]
    if doubled:
        raise InputError(f"{table} has more than one column {quote_all(doubled)}. Rename or drop the copies.")


def quote_all(names: Sequence[object], most: int = 20) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
