"""Choosing the levels, and the pairs of categories, that get statistics. No level is kept for its labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import add

import numpy as np

from spark_rotforest.core.data.categories import Levels
from spark_rotforest.core.preprocessing.level_tables import keys_of

MOST_KEYS = 1 << 17  # of one column
FEWEST_PAIRED_ROWS = 1000
PAIR_SAMPLE_ROWS = 1 << 16

_MOST_PAIRED = 12  # columns
_MOST_PAIRS = 12
_LEAST_Z = 4.0
# A weak pair does more harm, by diluting the other columns, than good. So beyond its parts it must explain:
_LEAST_SHARE = 0.005  # of the labels' variance
_LEAST_GAIN = 0.3  # of what its parts explain


@dataclass(frozen=True)
class KeySample:
    """The keys whose rows have the smallest hashes. A level's chance of a place grows with its rows."""

    keys: np.ndarray
    hashes: np.ndarray

    @staticmethod
    def of(keys: np.ndarray, hashes: np.ndarray) -> "KeySample":
        order = np.argsort(hashes)
        firsts = order[np.sort(np.unique(keys[order], return_index=True)[1])[:MOST_KEYS]]
        return KeySample(keys[firsts], hashes[firsts])

    def __add__(self, other: "KeySample") -> "KeySample":
        fits = other.hashes <= self.hashes[-1] if len(self.keys) == MOST_KEYS else slice(None)
        return self.of(np.append(self.keys, other.keys[fits]), np.append(self.hashes, other.hashes[fits]))


@dataclass(frozen=True)
class RowSample:
    """Distinct rows, with their categories' cells."""

    identities: np.ndarray
    counts: np.ndarray
    cells: np.ndarray
    signals: np.ndarray

    def __add__(self, other: "RowSample") -> "RowSample":
        return self.of(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @staticmethod
    def of(identities: np.ndarray, counts: np.ndarray, cells: np.ndarray, signals: np.ndarray) -> "RowSample":
        distinct, firsts, indices = np.unique(identities, return_index=True, return_inverse=True)
        return RowSample(distinct, np.bincount(indices, counts, len(distinct)), cells[firsts], signals[firsts])


@dataclass(frozen=True)
class LevelSamples:
    keys: Sequence[KeySample]
    rows: RowSample

    def __add__(self, other: "LevelSamples") -> "LevelSamples":
        return LevelSamples(list(map(add, self.keys, other.keys)), self.rows + other.rows)


def paired_features(levels: Mapping[int, Levels]) -> list[int]:
    """The categories with the most levels that recur."""
    counts = {feature: np.count_nonzero(each.counts > 1) for feature, each in levels.items()}
    return sorted(
        sorted((feature for feature in counts if counts[feature] > 1), key=lambda f: -counts[f])[:_MOST_PAIRED]
    )


def find_pairs(sample: RowSample, is_large: Sequence[bool]) -> list[tuple[int, int]]:
    """Pairs of the sample's columns, one of them large, that clearly explain more than the sum of their parts."""
    columns = [np.unique(keys_of(cells), return_inverse=True)[1] for cells in sample.cells.T]
    pairs = [(a, b) for a, b in combinations(range(len(columns)), 2) if is_large[a] or is_large[b]]
    evidence = {(a, b): _interaction(columns[a], columns[b], sample) for a, b in pairs}
    return sorted((pair for pair in pairs if evidence[pair] > _LEAST_Z), key=lambda pair: -evidence[pair])[:_MOST_PAIRS]


def _interaction(first: np.ndarray, second: np.ndarray, sample: RowSample) -> float:
    """The z score of a two-way analysis of variance."""
    counts, cells = sample.counts, np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
    sizes = [np.bincount(each, counts) for each in (first, second, cells)]
    n_between, n_within = len(sizes[2]) - len(sizes[0]) - len(sizes[1]) + 1, counts.sum() - len(sizes[2])
    if min(n_between, n_within) < 8:
        return 0.0
    total = between = rest = 0.0
    for signal in sample.signals.T:
        residuals = signal - np.average(signal, weights=counts)
        total += (counts * residuals**2).sum()
        for _ in range(3):
            for levels, size in ((first, sizes[0]), (second, sizes[1])):
                residuals = residuals - (np.bincount(levels, counts * residuals) / size)[levels]
        between += (np.bincount(cells, counts * residuals) ** 2 / sizes[2]).sum()
        rest += (counts * residuals**2).sum()
    within = max((rest - between) / n_within, 1e-9 * total / counts.sum(), 1e-300)
    excess, of_parts = between - n_between * within, total - rest - (len(sizes[0]) + len(sizes[1])) * within
    needed = max(_LEAST_SHARE * total, _LEAST_GAIN * of_parts)
    return excess / within / np.sqrt(2 * n_between * (1 + n_between / n_within)) if excess > needed else 0.0
