"""The paper's protocol: its methods on this package's tree engine, and one fold of its cross-validation."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from spark_rotforest.analysis.inspection.staged import StagedPredictions
from spark_rotforest.core.data.batch import Batch, make_batch
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.specs import BOOSTER, CLASSIFIER
from spark_rotforest.core.options.declaration import Options, refuse_unknown
from spark_rotforest.core.options.domains import whole
from spark_rotforest.core.seeds import children
from spark_rotforest.core.targets.classes import best_classes
from spark_rotforest.core.training.fitting import fit_forest
from spark_rotforest.core.training.request import FitRequest

OUTSIDE_CHECK = "scikit-learn's forest"
DIAGRAMMED = ("Rotation Forest, pruned", "Bagging, pruned", "AdaBoost, pruned", "Random forest")


@dataclass(frozen=True)
class Protocol:
    n_trees: int = 10
    n_features_per_subset: int = 3
    n_repeats: int = 15
    n_folds: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        for what, value, domain in (
            ("The number of trees", self.n_trees, whole(2, 300)),
            ("The subset size", self.n_features_per_subset, whole(1)),
            ("The number of repeats", self.n_repeats, whole(1, 1000)),
            ("The number of folds", self.n_folds, whole(2, 100)),
            ("The seed", self.seed, whole(0)),
        ):
            if domain.read(value) is None:
                raise InputError(f"{what} must be {domain.text}, not {value!r}.")

    @classmethod
    def of(cls, settings: Mapping[str, int]) -> "Protocol":
        refuse_unknown(settings, (field.name for field in fields(cls)), "setting")
        return cls(**settings)

    def methods(self) -> dict[str, Options]:
        trees, unrotated = self.n_trees, {"rotation": "none"}
        plain = CLASSIFIER.make_options(
            {"n_estimators": trees, "leaf_smoothing": 0, "tune": False, "level_statistics": 0}
        )
        kinds = {
            "Rotation Forest": replace(plain, n_features_per_subset=self.n_features_per_subset),
            "AdaBoost": BOOSTER.make_options({"n_estimators": 1, "n_rounds": trees, "max_depth": None, **unrotated}),
            "Bagging": replace(plain, bootstrap=True, rotation="none"),
            "One tree": replace(plain, n_estimators=1, rotation="none"),
        }
        methods = {
            f"{kind}, {pruning}": replace(
                options, criterion="gain_ratio", min_samples_leaf=2, pruning_confidence=confidence
            )
            for kind, options in kinds.items()
            for pruning, confidence in (("pruned", 0.25), ("unpruned", None))
        }
        return methods | {"Random forest": replace(kinds["Bagging"], max_features="log2")}


@dataclass(frozen=True)
class Problem:
    """A whole labelled table."""

    batch: Batch
    schema: Schema


def held_out_rows(batch: Batch, protocol: Protocol, number: int) -> np.ndarray:
    """Marks the test rows of a fold, counted through all repeats. Each class is shuffled, then dealt out in turn."""
    repeat, fold = divmod(number, protocol.n_folds)
    keys = children(children(np.uint64(protocol.seed), [repeat])[0], np.arange(len(batch.order)))
    dealt = batch.order[np.lexsort((keys, batch.labels.indices[batch.order]))]
    is_test = np.zeros(len(dealt), bool)
    is_test[dealt[fold :: protocol.n_folds]] = True
    return is_test


def run_fold(problem: Problem, protocol: Protocol, number: int) -> dict[str, Any]:
    """Each method's accuracy; in the first repeat, also kappa-error points. Every fit makes its own encoder."""
    batch, is_test = problem.batch, held_out_rows(problem.batch, protocol, number)
    train, test = (
        make_batch(batch.table.take(rows), batch.labels.take(rows), None)
        for rows in map(np.flatnonzero, (~is_test, is_test))
    )
    seed, accuracies, clouds = protocol.seed * 10**6 + number, {}, {}
    for name, options in protocol.methods().items():
        forest = fit_forest(
            train, problem.schema, FitRequest(replace(options, random_state=seed), range(options.n_estimators))
        )
        accuracies[name] = np.mean(best_classes(forest.predict(test.table), None) == test.labels.indices).item()
        if number < protocol.n_folds and name in DIAGRAMMED:
            clouds[name] = _cloud(forest, test)
    accuracies[OUTSIDE_CHECK] = _outside_check(forest, train, test, protocol.n_trees, seed)
    return {"accuracies": accuracies, "clouds": clouds}


def _cloud(forest: Forest, test: Batch) -> list[list[float]]:
    truth = forest.target.true_scores(test.labels)
    pairs = StagedPredictions(forest, None).predict(forest.encode(test.table), truth, np.ones(len(truth)))[1].pairs
    return np.round(pairs.points(), 4).tolist() if pairs else [[], []]  # boosting may stop at one flawless tree


def _outside_check(forest: Forest, train: Batch, test: Batch, n_trees: int, seed: int) -> float:
    """scikit-learn's forest with the settings of ours, on the same encoded columns."""
    from sklearn.ensemble import RandomForestClassifier

    features = forest.encoder.encode(train.table, train.order)
    model = RandomForestClassifier(
        n_trees, criterion="entropy", max_features=features.shape[1].bit_length(), random_state=seed % 2**32
    )
    return float(
        model.fit(features, train.labels.indices[train.order]).score(forest.encode(test.table), test.labels.indices)
    )
