"""Which rows are held out, and from which members.

A table that is not long lends its rows to extra members, each of which leaves out a fold and is then thrown away.
A long one spares a few rows from every member, so that the forest itself is measured.
"""

import math
from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.data.schema import Task
from spark_rotforest.core.kernels.hashing import derive
from spark_rotforest.core.model.specs import SPECS
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.seeds import Purpose, member_seeds

FEWEST_ROWS = 30
LONG_ROWS = 100_000
PILOT_ROWS = 20_000
SPARED = -1  # stands for a fold's number

_FOLD_SHARE = 0.2
_MOST_SPARED_SHARE = 0.05
_ENOUGH_HELD_ROWS = 3000
_MOST_HELD_ROWS = 20_000
_MOST_HELD_SCORES = 1 << 20
_FEWEST_SPARING = 40  # rows of a class that can spare some
_FEWEST_BOOSTED_ROWS = 60
_MOST_BOOSTED_OUTPUTS = 32
_HALF_FOLD_ROWS = 10_000  # from which a blend's folds are smaller, since its boosters never learn them
_MOST_BOOSTERS = 16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Holdout:
    """Each row has a position from 0 to 1. The spared rows come first, and then the sample that folds divide."""

    spared_share: float
    sample_share: float
    fold_share: float
    n_folds: int
    n_members: int  # for each fold
    most_held: int  # rows, over all folds
    class_counts: np.ndarray
    seed: np.uint64
    n_boosters: int

    def fold_of_booster(self, number: int) -> int:
        return SPARED if self.spared_share else number % self.n_folds

    def spread(self, ranks: np.ndarray) -> np.ndarray:
        """Positions for rows in canonical order. Steps of the golden ratio put each class evenly in any interval."""
        return (((ranks.astype(np.uint64) + self.seed) * _GOLDEN) >> np.uint64(11)) * 2.0**-53

    def scatter(self, keys: np.ndarray) -> np.ndarray:
        """Positions for rows that have sampling keys, since no task has them all."""
        return (derive(keys, np.full(1, self.seed)) >> np.uint64(11)) * 2.0**-53

    def is_spared(self, positions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (positions < self.spared_share) & (self.class_counts[labels] >= _FEWEST_SPARING)

    def is_sampled(self, positions: np.ndarray) -> np.ndarray:
        return (positions >= self.spared_share) & (positions < self.spared_share + self.sample_share)

    def fold(self, number: int, ranks: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of some sampled rows, those that a fold's members learn from, and those that they score."""
        depths = self.spread(ranks) / self.fold_share - number
        is_held = (depths >= 0) & (depths < 1) & (self.class_counts[labels] > 1)
        scored_share = self.most_held / self.n_folds / max(int(is_held.sum()), 1)
        return np.flatnonzero(~is_held), np.flatnonzero(is_held & (depths < scored_share))


def choose_holdout(counts: np.ndarray, budget: int, n_outputs: int, options: Options) -> Holdout | None:
    n_rows, spec = int(counts.sum()), SPECS[options.estimator]
    share = options.holdout or (_FOLD_SHARE / 2 if spec.is_blend and n_rows >= _HALF_FOLD_ROWS else _FOLD_SHARE)
    if min(n_rows, budget) < FEWEST_ROWS or not (options.tune or options.holdout):
        return None
    most_held = min(max(_MOST_HELD_SCORES // n_outputs, 500), _MOST_HELD_ROWS)
    spared = min(share, _MOST_SPARED_SHARE, most_held / n_rows) if options.tune and n_rows >= LONG_ROWS else 0.0
    n_extra = max(min(options.n_estimators, 250) * 2 // 5, min(options.n_estimators, 4))
    # Once enough rows are held out, more members for each fold tell more than further folds would.
    n_folds = max(
        min(
            n_extra // (2 if spec.has_committees else 8),
            5,
            int(1 / share),
            max(math.ceil(_ENOUGH_HELD_ROWS / (share * n_rows)), 2),
        ),
        1,
    )
    n_boosters = _count_boosters(counts, budget, n_outputs, options) if spec.is_blend else 0
    if n_boosters and not spared:
        n_extra = max(n_extra, min(8 * n_boosters, options.n_estimators))
        n_folds = min(n_boosters, int(1 / share), n_extra)
    n_sampled = min(PILOT_ROWS if spared else LONG_ROWS, budget)
    seed = member_seeds(options.random_state, [0], Purpose.HOLDOUT)[0]
    return Holdout(spared, n_sampled / n_rows, share, n_folds, n_extra // n_folds, most_held, counts, seed, n_boosters)


def _count_boosters(counts: np.ndarray, budget: int, n_outputs: int, options: Options) -> int:
    """A short table gains most from averaging. Past the row budget, there are enough to reach every row."""
    n_rows, has_one_class = int(counts.sum()), n_outputs == 1 and SPECS[options.estimator].task == Task.CLASSIFICATION
    if min(n_rows, budget) < _FEWEST_BOOSTED_ROWS or n_outputs > _MOST_BOOSTED_OUTPUTS or has_one_class:
        return 0
    if n_rows < LONG_ROWS:
        return options.n_boosters or (5 if n_rows < 5000 else 3)
    return options.n_boosters or min(max(math.ceil(n_rows / budget), 2), _MOST_BOOSTERS)
