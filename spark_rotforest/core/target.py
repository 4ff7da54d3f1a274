"""The target seam: how labels are encoded for the trees, and how the trees' votes are decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.kernels.columns import FARTHEST
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.labels import Labels, check_classes, check_outputs
from spark_rotforest.core.options import Options

Thresholds = Sequence[float] | None


class _Target:
    def carried(self, values: Any) -> np.ndarray:
        """(labels, rows): where a PCA chooses its rows by the labels that they carry; otherwise no labels."""
        return np.empty((0, 0), bool)

    def decode_steps(self, start: np.ndarray, steps: np.ndarray, n_members: int) -> np.ndarray:
        """Parts (rows, parts, outputs) of a change in votes, as parts of the change in scores; in place."""
        return np.divide(steps, n_members, out=steps)


@dataclass(frozen=True)
class _Named(_Target):
    """A target whose outputs are probabilities of named things."""

    classes: tuple[Any, ...]  # booleans, whole numbers or strings

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @property
    def names(self) -> list[str]:
        plain = (str(c).lower() if isinstance(c, bool) else int(c) if isinstance(c, float) else c for c in self.classes)
        return list(map(str, plain))

    def places(self, classes: Sequence[Any]) -> np.ndarray:
        place = {label: index for index, label in enumerate(self.classes)}
        return np.array([place[label] for label in classes], np.uint16)

    def joined(self, newer: Self) -> Self:
        """The target that covers both."""
        if set(newer.classes) <= set(self.classes):
            return self
        old, new = self.classes[0], newer.classes[0]
        if type(old) is not type(new) and {type(old), type(new)} != {int, float}:
            raise InputError(f"The model's labels are like {old!r}, but the new ones are like {new!r}. Convert them.")
        classes = tuple(sorted({*self.classes, *map(type(old), newer.classes)}))
        check_classes(classes, "The label")
        return replace(self, classes=classes)

    def translate(self, tree: Tree, source: Self) -> Tree:
        """A tree that grew for `source`, in this target's terms."""
        return tree._replace(leaf_outputs=self.places(source.classes)[tree.leaf_outputs])

    def _probability_columns(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {f"probability_{name}": column for name, column in zip(self.names, scores.T, strict=True)}


@dataclass(frozen=True)
class ClassTarget(_Named):
    """One class a row. Leaves hold a probability a class, and each PCA keeps a random subset of the classes."""

    def encode(self, labels: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's class number, and the values that squared-error trees learn, if any."""
        return self.places(labels.classes)[labels.places], None

    def decode(self, votes: np.ndarray, n_members: int) -> np.ndarray:
        """Summed leaves to scores, in place."""
        return np.divide(votes, votes @ np.ones((self.n_outputs, 1)), out=votes)

    def columns(self, scores: np.ndarray, thresholds: Thresholds) -> dict[str, np.ndarray]:
        """Scores as a flat table."""
        guess = np.array(self.classes)[best_classes(scores, thresholds)]
        return {"prediction": guess, **self._probability_columns(scores)}


@dataclass(frozen=True)
class LogitTarget(ClassTarget):
    """Classes whose leaves hold steps in log odds."""

    def decode(self, votes: np.ndarray, n_members: int) -> np.ndarray:
        return super().decode(np.exp((votes - votes.max(axis=1, keepdims=True)) / n_members, out=votes), n_members)

    def decode_steps(self, start: np.ndarray, steps: np.ndarray, n_members: int) -> np.ndarray:
        """A probability changes by the logarithmic mean of its two ends times the change in its logarithm."""
        steps /= n_members
        ends = (start / n_members)[None], start / n_members + steps.sum(axis=1)
        before, after = (end - np.logaddexp.reduce(end, axis=1, keepdims=True) for end in ends)
        gap = np.abs(after - before) + 1e-300
        means = (np.exp(np.maximum(before, after)) * -np.expm1(-gap) / gap)[:, None]
        return means * (steps - (means * steps).sum(axis=2, keepdims=True) / means.sum(axis=2, keepdims=True))

    def joined(self, newer: Self) -> Self:
        if newer.classes != self.classes:
            raise InputError(
                "LogitBoost can average only committees that learnt the same classes, and these rows have others. "
                "Give it rows of all the model's classes and no new one, or use another kind of boosting."
            )
        return self


@dataclass(frozen=True)
class LabelSetTarget(_Named):
    """Any number of labels a row. Each PCA keeps the rows that carry one of a random subset of the labels."""

    from_columns: bool  # whether `classes` names label columns, rather than the members of one column's lists

    def encode(self, labels: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        values = np.zeros((len(labels.places), self.n_outputs), np.float32)
        values[:, labels.outputs if self.from_columns else self.places(labels.outputs)] = labels.values
        return labels.places, values

    def decode(self, votes: np.ndarray, n_members: int) -> np.ndarray:
        return np.divide(votes, n_members, out=votes).clip(0, 1, out=votes)

    def carried(self, values: Any) -> np.ndarray:
        return np.ascontiguousarray(values.T > 0)

    def joined(self, newer: Self) -> Self:
        check_outputs((target := newer if self.from_columns else super().joined(newer)).n_outputs)
        return target

    def translate(self, tree: Tree, source: Self) -> Tree:
        return tree if self.from_columns else super().translate(tree, source)

    def columns(self, scores: np.ndarray, thresholds: Thresholds) -> dict[str, np.ndarray]:
        guesses = zip(self.names, carried_labels(scores, thresholds).T.astype(np.int32), strict=True)
        return {f"prediction_{name}": column for name, column in guesses} | self._probability_columns(scores)


@dataclass(frozen=True)
class NumberTarget(_Target):
    """One number a row, or several. Leaves hold their standardised means, and PCAs keep every row."""

    names: tuple[str, ...]
    centres: tuple[float, ...]
    spreads: tuple[float, ...]

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    def encode(self, labels: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        return labels.places, self._standardise(labels.values, slice(None))

    def decode(self, votes: np.ndarray, n_members: int) -> np.ndarray:
        return np.add(votes / n_members * self.spreads, self.centres, out=votes)

    def decode_steps(self, start: np.ndarray, steps: np.ndarray, n_members: int) -> np.ndarray:
        return np.multiply(steps, np.divide(self.spreads, n_members), out=steps)

    def joined(self, newer: Self) -> Self:
        return newer

    def translate(self, tree: Tree, source: Self) -> Tree:
        if source == self:
            return tree
        outputs = tree.leaf_outputs
        plain = tree.leaf_values * np.take(source.spreads, outputs) + np.take(source.centres, outputs)
        return tree._replace(leaf_values=self._standardise(plain, outputs))

    def columns(self, scores: np.ndarray, thresholds: Thresholds, title: str = "prediction") -> dict[str, np.ndarray]:
        names = [f"{title}_{name}" for name in self.names] if self.names[1:] else [title]
        return dict(zip(names, scores.T, strict=True))

    @staticmethod
    def squeezed(scores: np.ndarray) -> np.ndarray:
        """A vector, if there is one target."""
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _standardise(self, values: Any, outputs: np.ndarray | slice) -> np.ndarray:
        with np.errstate(over="ignore"):
            standard = (values - np.array(self.centres)[outputs]) / np.array(self.spreads)[outputs]
        return standard.clip(-FARTHEST, FARTHEST).astype(np.float32)


Target: TypeAlias = ClassTarget | LabelSetTarget | NumberTarget


def make_class_target(classes: tuple[Any, ...], options: Options) -> ClassTarget:
    return LogitTarget(classes) if options.boosting == "logitboost" else ClassTarget(classes)


def check_thresholds_fit(thresholds: Thresholds, n_classes: int) -> None:
    if thresholds is not None and len(thresholds) != n_classes:
        raise InputError(
            f"thresholds has {len(thresholds)} values, but there are {n_classes} classes. Give one each, or unset it."
        )


def best_classes(probabilities: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """The place of each row's greatest probability over threshold."""
    if thresholds is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            probabilities = np.where(probabilities > 0, probabilities / np.array(thresholds), 0)
    if probabilities.shape[1] == 2:  # argmax is slow on short rows
        return (probabilities[:, 1] > probabilities[:, 0]).astype(np.intp)
    return probabilities.argmax(axis=1)


def carried_labels(probabilities: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Whether each label's probability reaches its threshold."""
    return probabilities >= (0.5 if thresholds is None else np.array(thresholds))
