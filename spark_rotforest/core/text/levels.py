"""Matching a category's texts to the levels that training met."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.text.shapes import fold

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,4})?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def value_of(text: str) -> Hashable:
    """What texts that spell one number or instant share. Any other text gives its normal form."""
    form = fold(text)
    if _NUMBER.fullmatch(form):
        return Decimal(form)
    if _ISO_DATE.match(form):
        with suppress(ValueError):
            moment = datetime.fromisoformat(form.upper())
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return form


def contested(levels: Sequence[str], others: Iterable[str]) -> tuple[str, ...]:
    """The levels that one of the `others` would be taken for, though training kept them apart."""
    taken = set(map(value_of, others))
    return tuple(level for level in levels if value_of(level) in taken) if taken else ()


class LevelMatcher:
    """A text that is no level as written stands for the one level with its normal form, if there is just one."""

    def __init__(self, levels: Sequence[str], exact_levels: Sequence[str] = ()) -> None:
        self.levels, self._texts, self._exact = pa.array(levels, pa.large_string()), levels, set(exact_levels)
        self._by_key: dict[Callable, dict[Hashable, str]] = {}

    def match(self, texts: pa.Array, by_value: bool = False) -> pa.Array:
        """`texts` are distinct. With `by_value`, they are numbers or dates, which match however a level spells them."""
        is_level = pc.or_(pc.is_in(texts, self.levels), texts.is_null())
        if not is_level.false_count or len(self._exact) == len(self.levels):
            return texts
        key, is_new = value_of if by_value else fold, pc.invert(is_level)
        sole = self._sole_levels(key)
        matched = [sole.get(key(text), text) for text in texts.filter(is_new).to_pylist()]
        return pc.replace_with_mask(texts, is_new, pa.array(matched, texts.type))

    def _sole_levels(self, key: Callable[[str], Hashable]) -> dict[Hashable, str]:
        if key not in self._by_key:
            counts = Counter(keys := list(map(key, self._texts)))
            pairs = zip(keys, self._texts, strict=True)
            self._by_key[key] = {each: level for each, level in pairs if counts[each] == 1 and level not in self._exact}
        return self._by_key[key]
