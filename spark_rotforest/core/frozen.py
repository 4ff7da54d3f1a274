"""Keeping a model's arrays immutable."""

from typing import Any

import numpy as np


class Frozen:
    """A base for dataclasses of arrays, which it keeps read-only.

    Kernels compile once for writable arrays and again for read-only ones, so every model must have the same kind,
    whether it was fitted, loaded, mapped or unpickled.
    """

    def __post_init__(self) -> None:
        for value in vars(self).values():
            _freeze(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()


def _freeze(value: Any) -> None:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple):
        for item in value:
            _freeze(item)
