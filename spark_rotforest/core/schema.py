"""The columns that a model reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from spark_rotforest.core.errors import InputError


class Kind(StrEnum):
    NUMBER = "number"
    VECTOR = "vector"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    length: int = 1  # of a vector

    @property
    def n_cells(self) -> int:
        """How many columns of a `Table` this one fills."""
        return self.length


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool  # false for one bare matrix or vector column, whose name is only a default
    label: str = "label"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def n_cells(self) -> int:
        return sum(column.n_cells for column in self.columns)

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
        return matrix_schema(self.n_cells, name, self.label)


def matrix_schema(width: int, name: str = "features", label: str = "label") -> Schema:
    return Schema((Column(name, Kind.VECTOR, width),), named=False, label=label)


def require_columns(wanted: Sequence[str], present: Iterable[str]) -> None:
    """Refuse a table that lacks a wanted column or has it twice."""
    present = list(present)
    counts = Counter(present)
    absent = [name for name in wanted if not counts[name]]
    if absent:
        raise InputError(f"The table has no column {quote_all(absent)}. Its columns are {quote_all(present)}.")
    doubled = [name for name in wanted if counts[name] > 1]
    if doubled:
        raise InputError(f"The table has more than one column {quote_all(doubled)}. Rename or drop the copies.")


def quote_all(names: list[str], most: int = 20) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
