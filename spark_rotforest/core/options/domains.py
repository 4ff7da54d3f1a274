"""The values that options take."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

_LARGEST_INT = 2**31 - 1


@dataclass(frozen=True)
class Domain:
    kind: type  # of its flag
    text: str
    read: Callable[[Any], Any]  # to a plain Python value, or None for one outside the domain


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(least: int, most: int = _LARGEST_INT, text: str = "") -> Domain:
    span = f", at least {least}" if most == _LARGEST_INT else f" from {least} to {most}"
    return Domain(
        int, text or f"a whole number{span}", lambda n: int(n) if _is(n, Integral) and least <= n <= most else None
    )


def number(least: float, most: float) -> Domain:
    text = f"a number from {least:g} to {most:g}"
    return Domain(float, text, lambda x: float(x) if _is(x, Real) and least <= x <= most else None)


def positive(most: float) -> Domain:
    text = f"a number above 0, up to {most:,.10g}"
    return Domain(float, text, lambda x: float(x) if _is(x, Real) and 0 < x <= most else None)


def one_of(*choices: str) -> Domain:
    text = f"one of {', '.join(choices)}" if choices[1:] else f'"{choices[0]}"'
    return Domain(str, text, lambda value: str(value) if isinstance(value, str) and value in choices else None)


def some_of(*choices: str) -> Domain:
    one = one_of(*choices)

    def read(value: Any) -> str | list[str] | None:
        chosen = [one.read(item) for item in (value if isinstance(value, list | tuple) else [value])]
        if not chosen or None in chosen:
            return None
        return chosen if chosen[1:] else chosen[0]

    return Domain(list, f"{one.text}, or a list of them", read)


def portion(*names: str) -> Domain:
    """A count, a share or a named rule. MLlib and the flags write the numbers as text."""

    def read(value: Any) -> str | int | float | None:
        if isinstance(value, str) and value.replace(".", "", 1).isdecimal():
            value = float(value) if "." in value else int(value)
        return one_of(*names).read(value) or whole(1).read(value) or positive(1).read(value)

    return Domain(str, f"a count, a share up to 1.0, or one of {', '.join(names)}", read)


SWITCH = Domain(bool, "true or false", lambda value: bool(value) if isinstance(value, bool | np.bool_) else None)


def _read_class_weights(value: Any) -> str | dict[Any, float] | None:
    if isinstance(value, str) and "=" in value:  # as a flag writes them
        pairs = (pair.rpartition("=") for pair in value.split(","))
        with suppress(ValueError):
            value = {label.strip(): float(weight) for label, _, weight in pairs}
    if not isinstance(value, Mapping):
        return one_of("balanced").read(value)
    labels = [label.item() if isinstance(label, np.generic) else label for label in value]
    weights = list(map(number(0, np.finfo(float).max).read, value.values()))
    return None if None in weights else dict(zip(labels, weights, strict=True))


CLASS_WEIGHTS = Domain(str, '"balanced", or finite weights of zero or more by class', _read_class_weights)
