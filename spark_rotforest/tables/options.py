"""What a user may say about how a file is written."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """The commands' flags of the same names."""

    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    skip_ragged: bool = False
    number_duplicates: bool = False
