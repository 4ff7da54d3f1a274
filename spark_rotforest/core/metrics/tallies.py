"""Sums that merge across batches and partitions."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np


class Additive:
    """A base for dataclasses that merge field by field. A field may be None in all of them."""

    def __add__(self: Any, other: Any) -> Any:
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return type(self)(*(None if mine is None else mine + theirs for mine, theirs in pairs))


@dataclass(frozen=True)
class SparseSums:
    """A weight for each of the whole numbers that occur."""

    keys: np.ndarray  # ascending
    weights: np.ndarray

    @staticmethod
    def of(keys: np.ndarray, weights: np.ndarray, kind: Any = None) -> "SparseSums":
        order = np.argsort(keys, kind=kind)
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return SparseSums(keys[starts], np.add.reduceat(weights[order], starts))

    def __add__(self, other: "SparseSums") -> "SparseSums":
        # The stable sort merges two sorted runs in one sweep.
        return self.of(np.append(self.keys, other.keys), np.append(self.weights, other.weights), "stable")


def ratio(numerator: Any, denominator: Any, otherwise: float = np.nan) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(denominator > 0, np.divide(numerator, denominator), otherwise)[()]
