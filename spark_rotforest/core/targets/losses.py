"""What gradient boosting minimises. Scores, means and truths are (outputs, rows) here, which suits NumPy."""

from abc import ABC, abstractmethod

import numpy as np

from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.targets.calibration import rescale_steps, softmax, softmax_steps
from spark_rotforest.core.targets.numbers import NumberTarget

_REACH = 30  # of a score that is exponentiated
_LEAST_CHANCE = 1e-6


class Loss(ABC):
    first_output = 0  # of the target's, the first that has a score
    is_quadratic = False  # if so, a Newton step is exact, however long

    @abstractmethod
    def truth(self, metadata: RowMetadata) -> np.ndarray: ...

    @abstractmethod
    def link(self, means: np.ndarray) -> np.ndarray:
        """The scores that give these means."""

    @abstractmethod
    def means(self, scores: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def derivatives(self, means: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With respect to the scores: the negative gradient, and the curvature."""

    @abstractmethod
    def deviances(self, means: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """For each row."""

    def penalty(self, descents: np.ndarray, curvatures: np.ndarray) -> float:
        """The L2 penalty on a leaf's step, given the first round's weighted derivatives."""
        return 3.0

    def balance(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A last shift for each output's scores."""
        return np.zeros(len(scores))

    @abstractmethod
    def mix(self, forest: np.ndarray, votes: np.ndarray, share: float) -> np.ndarray:
        """A forest's predictions with a share of the boosters' votes. All are (rows, outputs)."""

    @abstractmethod
    def mix_steps(self, starts: tuple[np.ndarray, ...], steps: tuple[np.ndarray, ...], share: float) -> np.ndarray:
        """Parts (rows, parts, outputs) of changes in both, as parts of the change in their mix."""

    @abstractmethod
    def log_likelihoods(self, candidates: list[np.ndarray], truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of several sets of predictions (rows, outputs), up to a constant."""


class LogLoss(Loss):
    def __init__(self, n_classes: int) -> None:
        self._classes = np.arange(n_classes)[self.first_output :, None]

    def truth(self, metadata: RowMetadata) -> np.ndarray:
        return (metadata.labels == self._classes).astype(np.float32)

    def link(self, means: np.ndarray) -> np.ndarray:
        return np.log(means + _LEAST_CHANCE)

    def means(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    def derivatives(self, means: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return truth - means, means * (1 - means) + 1e-10

    def deviances(self, means: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return -np.log((means * truth).sum(axis=0) + 1e-12)

    def mix(self, forest: np.ndarray, votes: np.ndarray, share: float) -> np.ndarray:
        return softmax((1 - share) * LogLoss.link(self, forest) + share * votes)

    def mix_steps(self, starts: tuple[np.ndarray, ...], steps: tuple[np.ndarray, ...], share: float) -> np.ndarray:
        logs = rescale_steps(starts[0], steps[0], lambda chances: LogLoss.link(self, chances))
        start = (1 - share) * LogLoss.link(self, starts[0]) + share * starts[1]
        return softmax_steps(start, (1 - share) * logs + share * steps[1])

    def log_likelihoods(self, candidates: list[np.ndarray], truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array([-weights @ LogLoss.deviances(self, each.T, truth.T) for each in candidates])


class BinaryLogLoss(LogLoss):
    """The first class's score stays at zero."""

    first_output = 1

    def link(self, means: np.ndarray) -> np.ndarray:
        return super().link(means) - super().link(1 - means)

    def means(self, scores: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(np.minimum(-scores, _REACH)))

    def deviances(self, means: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return -np.log(np.abs(1 - truth[0] - means[0]) + 1e-12)


class SquaredError(Loss):
    """On standardised targets."""

    is_quadratic = True

    def __init__(self, target: NumberTarget) -> None:
        self._target, self._origins, self._units = target, np.array(target.centres), np.array(target.spreads)

    def truth(self, metadata: RowMetadata) -> np.ndarray:
        assert metadata.values is not None
        return metadata.values.T.copy()

    def link(self, means: np.ndarray) -> np.ndarray:
        return means

    def means(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def derivatives(self, means: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return truth - means, np.ones_like(means)

    def deviances(self, means: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.square(truth - means, dtype=float).sum(axis=0)

    def penalty(self, descents: np.ndarray, curvatures: np.ndarray) -> float:
        return 9.0

    def _decode(self, votes: np.ndarray) -> np.ndarray:
        return self.means(votes) * self._units + self._origins

    def mix(self, forest: np.ndarray, votes: np.ndarray, share: float) -> np.ndarray:
        return (1 - share) * forest + share * self._decode(votes)

    def mix_steps(self, starts: tuple[np.ndarray, ...], steps: tuple[np.ndarray, ...], share: float) -> np.ndarray:
        return (1 - share) * steps[0] + share * self._units * rescale_steps(starts[1], steps[1], self.means)

    def log_likelihoods(self, candidates: list[np.ndarray], truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The dispersion is taken to be the least mean deviance."""
        own_truth, *others = (((each - self._origins) / self._units).T for each in (truth, *candidates))
        totals = np.array([weights @ self.deviances(each, own_truth) for each in others])
        return -totals / (totals.min() + 1e-300) * weights.sum() / 2


class Tweedie(SquaredError):
    """A log link, and a variance that goes as a power of the mean. The power 1 is Poisson's."""

    is_quadratic = False

    def __init__(self, target: NumberTarget, power: float) -> None:
        super().__init__(target)
        self._power, self._origins, self._units = power, 0 * self._origins, self._units + np.abs(self._origins)

    def truth(self, metadata: RowMetadata) -> np.ndarray:
        return (self._target.true_scores_of(metadata) / self._units).clip(0).T.astype(np.float32, order="C")

    def link(self, means: np.ndarray) -> np.ndarray:
        return np.log(means + np.exp(-_REACH))

    def means(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores.clip(-_REACH, _REACH))

    def derivatives(self, means: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factors = means ** (1 - self._power)
        return (truth - means) * factors, means * factors

    def deviances(self, means: np.ndarray, truth: np.ndarray) -> np.ndarray:
        means, truth, power = means.astype(float).clip(1e-12), truth.astype(float).clip(0), self._power
        if power == 1:
            return 2 * (truth * np.log((truth + 1e-300) / means) - truth + means).sum(axis=0)
        ideal = truth ** (2 - power) / (1 - power) / (2 - power)
        return 2 * (ideal + means ** (1 - power) * (means / (2 - power) - truth / (1 - power))).sum(axis=0)

    def penalty(self, descents: np.ndarray, curvatures: np.ndarray) -> float:
        """In units of the dispersion, so that the targets' scale does not matter."""
        return 3 * float(max(np.square(descents, dtype=float).sum() / curvatures.sum(), 3 * curvatures.mean()))

    def balance(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Makes the weighted total right, which this loss alone does not."""
        return self.link(np.average(truth, 1, weights) / np.average(self.means(scores), 1, weights))


def loss_of(target: Target, options: Options) -> Loss:
    if not isinstance(target, NumberTarget):
        return (BinaryLogLoss if target.n_outputs == 2 else LogLoss)(target.n_outputs)
    if options.loss == "squared_error":
        return SquaredError(target)
    return Tweedie(target, options.tweedie_power if options.loss == "tweedie" else 1)
