"""The corrected resampled t-test (Nadeau and Bengio), and the tables that follow from it."""

from typing import NamedTuple

import numpy as np

LEVEL = 0.05


def corrected_t_test(differences: np.ndarray, test_over_train: float) -> tuple[np.ndarray, np.ndarray]:
    """t and its two-sided p, for paired differences along the last axis."""
    from scipy.special import stdtr

    count, mean = differences.shape[-1], differences.mean(axis=-1)
    error = differences.std(axis=-1, ddof=1) * np.sqrt(1 / count + test_over_train)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(np.abs(mean) > 1e-12, mean / error, 0)
    return t, 2 * stdtr(count - 1, -np.abs(t))


class PairwiseTests(NamedTuple):
    """(tables, methods, methods): the row's method against the column's."""

    wins: np.ndarray
    significant_wins: np.ndarray
    p_values: np.ndarray


def pairwise_tests(accuracies: np.ndarray, n_folds: int) -> PairwiseTests:
    """`accuracies` is (tables, methods, folds of all repeats)."""
    t, p_values = corrected_t_test(accuracies[:, :, None] - accuracies[:, None], 1 / (n_folds - 1))
    return PairwiseTests(t > 0, (t > 0) & (p_values < LEVEL), p_values)
