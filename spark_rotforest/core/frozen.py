"""Keeping a model's arrays immutable."""

from dataclasses import fields
from typing import Any

import numpy as np


class Frozen:
    """A base for dataclasses of arrays, which it keeps read-only. Cached properties stay out of pickles.

    Kernels compile once for writable arrays and again for read-only ones, so every model must have the same kind,
    whether it was fitted, loaded, mapped or unpickled.
    """

    def __post_init__(self) -> None:
        freeze(tuple(vars(self).values()))

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()


def freeze(value: Any) -> None:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple):
        for item in value:
            freeze(item)
