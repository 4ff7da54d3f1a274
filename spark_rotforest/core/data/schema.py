"""The columns that a model reads, and those that it predicts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import accumulate

from spark_rotforest.core.data.times import PARTS
from spark_rotforest.core.errors import InputError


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
    levels: tuple[str, ...] = ()  # of a fitted category: those that have an indicator
    has_other_levels: bool = False  # whether training met levels that have none
    slot_names: tuple[str, ...] = ()  # of a vector, if all its slots have one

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
    def is_numeric(self) -> bool:
        """Whether the cells are the user's own numbers, so that a bare matrix can stand for the columns."""
        return all(column.kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.VECTOR) for column in self.columns)

    def renamed(self, names: Sequence[str]) -> "Schema":
        """The same columns. Names that are only reordered keep their meaning; new ones are matched by position."""
        if sorted(names) == sorted(self.names):
            return self
        if len(names) != len(self.columns):
            raise InputError(
                f"The model reads {len(self.columns)} column(s), not {len(names)}: {quote_all(self.names)}."
            )
        return replace(self, columns=tuple(replace(c, name=name) for c, name in zip(self.columns, names, strict=True)))

    def as_vector(self, name: str) -> "Schema":
        """The same cells, read by position from one vector."""
        if not self.is_numeric:
            raise InputError(f"The model needs a table with the columns {quote_all(self.names)}, not bare numbers.")
        return replace(self, columns=matrix_schema(self.n_features, name).columns, named=False)


def matrix_schema(width: int, name: str = "features") -> Schema:
    return Schema((Column(name, Kind.VECTOR, width),), named=False)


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
