"""What a user may say about how a file is written."""

from collections.abc import Sequence
from dataclasses import dataclass

from spark_rotforest.core.text.parsing import Spelling


@dataclass(frozen=True)
class ReadOptions:
    """The commands' flags of the same names."""

    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None
    quotes: str | None = None
    missing: Sequence[str] = ()
    skip_ragged: bool = False
    number_duplicates: bool = False

    @property
    def spelling(self) -> Spelling:
        day_first = None if self.date_order is None else self.date_order == "day-first"
        return Spelling(tuple(self.missing), self.decimal, day_first, self.first_year)
