"""Correcting a forest's scores by how it did on held-out rows. Every correction is drawn toward no change."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

# Penalties on a squared change, in units of one row's log loss.
_POWER_PRIOR = 10.0
_OFFSET_PRIOR = 10.0
_MOST_OFFSETS = 100  # classes
_SLOPE_SPREAD = 0.2  # how far from 1 a regression's slope is expected to be


def softmax_steps(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Parts (rows, parts, classes) of a change in log odds from `start`, as parts of the change in probabilities.

    A probability changes by the logarithmic mean of its two ends times the change in its logarithm.
    """
    ends = start[None], start + steps.sum(axis=1)
    means = _log_mean(*(end - np.logaddexp.reduce(end, axis=1, keepdims=True) for end in ends))[:, None]
    return means * (steps - (means * steps).sum(axis=2, keepdims=True) / means.sum(axis=2, keepdims=True))


def _log_mean(first_log: np.ndarray, second_log: np.ndarray) -> np.ndarray:
    gap = np.abs(second_log - first_log) + 1e-300
    return np.exp(np.maximum(first_log, second_log)) * -np.expm1(-gap) / gap


def rescale_steps(start: np.ndarray, steps: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Parts of a change in scores, as parts of the change in a function that takes each output alone."""
    change = steps.sum(axis=1)
    change = np.where(np.abs(change) > 1e-12 * np.abs(start), change, 1e-12 * np.abs(start) + 1e-300)
    return steps * ((function(start + change) - function(start[None])) / change)[:, None]


def _rounded(values: Any) -> tuple[float, ...]:
    """So that the last bits, which depend on how a machine sums, stay out of the model."""
    return tuple(float(f"{value:.7g}") for value in values)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits.clip(-600, 600))  # a floor under each probability keeps sound logits far inside this range
    return odds / np.einsum("ij->i", odds)[:, None]


def _evidence(chances: np.ndarray, shares: np.ndarray, n_members: int) -> np.ndarray:
    """As if one more member voted for the classes' shares, since a few members' unanimity is no certainty."""
    return np.log(chances.clip(0) / shares + 1 / n_members)


def _fit_power(evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The power, then an offset for each class, by Newton's method on the penalised log loss."""
    n_classes = len(shares)
    n_free = 1 + (n_classes if n_classes <= _MOST_OFFSETS else 0)
    origin = np.append(1.0, np.zeros(n_classes))
    penalties = 2 * np.append(_POWER_PRIOR, _OFFSET_PRIOR * np.minimum(shares * n_classes, 1) ** 0.5)

    def assess(point: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = softmax(point[0] * evidence + (np.log(shares) + point[1:]))
        loss = -weights @ np.log(np.einsum("ij,ij->i", fitted, truth) + 1e-300)
        return loss + penalties @ (point - origin) ** 2 / 2, fitted

    point, (loss, fitted) = origin, assess(origin)
    for _ in range(20):
        weighted, centred = fitted * weights[:, None], evidence - np.einsum("ij,ij->i", fitted, evidence)[:, None]
        errors, across = weighted - truth * weights[:, None], np.einsum("ij,ij->j", weighted, centred)
        slope = np.append(np.einsum("ij,ij", errors, evidence), np.ones(len(errors)) @ errors) + penalties * (
            point - origin
        )
        curvature = np.diag(penalties[:n_free])
        curvature[0, 0] += np.einsum("ij,ij,ij", weighted, centred, centred)
        if n_free > 1:
            curvature[0, 1:] = curvature[1:, 0] = across
            curvature[1:, 1:] += np.diag(weights @ fitted) - weighted.T @ fitted
        step = np.zeros(len(point))
        step[:n_free] = np.linalg.solve(curvature, slope[:n_free])
        if slope @ step < 1e-2:
            return point - step
        while (trial := assess(point - step))[0] > loss and slope @ step > 1e-9:
            step /= 2
        point, (loss, fitted) = point - step, trial
    return point


@dataclass(frozen=True)
class ClassCalibration:
    """A class's probability goes as share x (probability / share + 1 / members) ** power x exp(offset)."""

    powers: tuple[float, ...]  # one for all the classes
    offsets: tuple[float, ...]
    shares: tuple[float, ...]  # of the training weight
    n_members: int

    @classmethod
    def fit(cls, chances: np.ndarray, truth: np.ndarray, weights: np.ndarray, n_members: int) -> Self:
        shares = (weights @ truth + 0.5) / (weights.sum() + 0.5 * truth.shape[1])
        point = _fit_power(_evidence(chances, shares, n_members), truth, weights, shares)
        return cls((point[0],), tuple(point[1:]), tuple(shares), n_members)

    def _logits(self, chances: np.ndarray) -> np.ndarray:
        return self.powers[0] * _evidence(chances, np.array(self.shares), self.n_members) + (
            np.log(self.shares) + self.offsets
        )

    def apply(self, chances: np.ndarray) -> np.ndarray:
        return softmax(self._logits(chances))

    def apply_to_steps(self, start: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Parts (rows, parts, outputs) of a change in scores from `start`, as parts of the calibrated change."""
        return softmax_steps(self._logits(start), rescale_steps(start, steps, self._logits))

    def beyond(self, earlier: Self, reach: float, n_members: int) -> Self:
        """Farther along the line from another calibration through this one, by `reach` times their distance."""
        powers, offsets = (
            np.array(own) * (1 + reach) - reach * np.array(other)
            for own, other in ((self.powers, earlier.powers), (self.offsets, earlier.offsets))
        )
        return type(self)(_rounded(powers.clip(0.02, 6)), _rounded(offsets), _rounded(self.shares), n_members)

    def within(self, bounds: np.ndarray) -> Self:
        """Never past the least and greatest labels (2, outputs), which probabilities are anyway."""
        return self

    def after_update(self, before: Any, after: Any, bounds: np.ndarray) -> Self:
        """For the target `after`. `bounds` is the range of the new labels."""
        if after.n_outputs == before.n_outputs:
            return self
        return self._spread_over(after.indices(before.classes), after.n_outputs)

    def is_sound(self, n_outputs: int) -> bool:
        sizes = len(self.offsets) == len(self.shares) == n_outputs and len(self.powers) in (1, n_outputs)
        return (
            sizes
            and 1 <= self.n_members < 2**31
            and all(0 < share < 1 for share in self.shares)
            and max(map(abs, self.powers + self.offsets)) < 50
        )

    def __str__(self) -> str:
        return f"probabilities are raised to the power {np.mean(self.powers):.2f}, with an offset for each class"

    def _spread_over(self, indices: np.ndarray, n_outputs: int) -> Self:
        """A late class is treated like an average one."""
        offsets, shares = np.zeros(n_outputs), np.full(n_outputs, 1 / n_outputs)
        offsets[indices], shares[indices] = self.offsets, self.shares
        return replace(self, offsets=tuple(offsets.tolist()), shares=tuple(shares.tolist()))


@dataclass(frozen=True)
class LabelCalibration(ClassCalibration):
    """The same for each label alone, against its absence."""

    @classmethod
    def fit(cls, chances: np.ndarray, truth: np.ndarray, weights: np.ndarray, n_members: int) -> Self:
        pairs = ((np.column_stack([1 - each, each]) for each in both) for both in zip(chances.T, truth.T, strict=True))
        fits = [ClassCalibration.fit(said, true, weights, n_members) for said, true in pairs]
        powers, offsets, shares = zip(
            *((f.powers[0], f.offsets[1] - f.offsets[0], f.shares[1]) for f in fits), strict=True
        )
        return cls(powers, offsets, shares, n_members)

    def apply(self, chances: np.ndarray) -> np.ndarray:
        shares = np.array(self.shares)
        evidence = _evidence(chances, shares, self.n_members) - _evidence(1 - chances, 1 - shares, self.n_members)
        return 1 / (1 + np.exp(-(self.powers * evidence + self.offsets)) * (1 - shares) / shares)

    def apply_to_steps(self, start: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return rescale_steps(start, steps, self.apply)

    def _spread_over(self, indices: np.ndarray, n_outputs: int) -> Self:
        powers = np.ones(n_outputs)
        powers[indices] = self.powers
        return replace(super()._spread_over(indices, n_outputs), powers=tuple(powers.tolist()))


@dataclass(frozen=True)
class NumberCalibration:
    """A prediction is stretched about a pivot and shifted, and then held within the range of the training targets."""

    slopes: tuple[float, ...]
    offsets: tuple[float, ...]
    pivots: tuple[float, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]

    @classmethod
    def fit(cls, guesses: np.ndarray, truth: np.ndarray, weights: np.ndarray, n_members: int) -> Self:
        total, pivots = weights.sum(), (guesses * (weights / weights.sum())[:, None]).sum(axis=0)
        units = np.abs(truth - pivots).max(axis=0) + 1e-300  # so that no square overflows
        spread, errors = (guesses - pivots) / units, (truth - guesses) / units
        noise, bias = weights @ errors**2 / total + 1e-30, weights @ errors / total
        slopes = 1 + weights @ (spread * errors) / (weights @ spread**2 + noise / _SLOPE_SPREAD**2)
        offsets = bias * units * np.maximum(1 - noise / (total * bias**2 + 1e-300), 0)  # James and Stein's shrinkage
        return cls(
            tuple(slopes), tuple(offsets), tuple(pivots.tolist()), (-np.inf,) * len(pivots), (np.inf,) * len(pivots)
        )

    def apply(self, guesses: np.ndarray) -> np.ndarray:
        return (guesses + (guesses - self.pivots) * np.subtract(self.slopes, 1) + self.offsets).clip(
            self.lows, self.highs
        )

    def apply_to_steps(self, start: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return rescale_steps(start, steps, self.apply)

    def beyond(self, earlier: Self, reach: float, n_members: int) -> Self:
        slopes = np.array(self.slopes) * (1 + reach) - reach * np.array(earlier.slopes)
        return replace(self, slopes=_rounded(slopes.clip(0.02, 2)), offsets=_rounded(self.offsets))

    def within(self, bounds: np.ndarray) -> Self:
        return replace(self, lows=tuple(bounds[0].tolist()), highs=tuple(bounds[1].tolist()))

    def after_update(self, before: Any, after: Any, bounds: np.ndarray) -> Self:
        """The pivot follows the targets, so that a drift is not stretched too."""
        moved = replace(self, pivots=tuple(np.add(self.pivots, np.subtract(after.centres, before.centres)).tolist()))
        return moved.within(np.array([np.minimum(self.lows, bounds[0]), np.maximum(self.highs, bounds[1])]))

    def is_sound(self, n_outputs: int) -> bool:
        return np.shape(values := list(vars(self).values())) == (5, n_outputs) and bool(np.isfinite(values).all())

    def __str__(self) -> str:
        return f"predictions are stretched about their mean by {np.mean(self.slopes):.2f}"


Calibration = ClassCalibration | NumberCalibration
