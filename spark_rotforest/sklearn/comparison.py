"""The paper's comparison of ensembles, on local tables."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from spark_rotforest.analysis.comparison import runner
from spark_rotforest.analysis.comparison.protocol import Problem, Protocol, run_fold
from spark_rotforest.analysis.comparison.report import Comparison
from spark_rotforest.core.data.batch import make_batch
from spark_rotforest.core.model.saving.folders import LocalFolder
from spark_rotforest.sklearn.estimators import RotationForestClassifier
from spark_rotforest.sklearn.labels import read_outcomes
from spark_rotforest.sklearn.tables import read_training_features


def compare(
    tables: Mapping[str, tuple[Any, Any]],
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    **protocol: int,
) -> Comparison:
    """Cross-validate Rotation Forest and its rivals on each named (X, y).

    `protocol` takes n_trees, n_features_per_subset, n_repeats, n_folds and seed. Finished folds are kept in the folder
    `checkpoint`, so that a second call resumes. `n_jobs` counts processes.
    """

    def problems() -> Iterator[tuple[str, Problem]]:
        for name, (X, y) in tables.items():
            table, schema = read_training_features(X, RotationForestClassifier())
            labels, _, schema = read_outcomes(table, schema, y, None, False)
            yield str(name), Problem(make_batch(table, labels, None), schema)

    def run(problem: Problem, settings: Protocol, numbers: Sequence[int]) -> list[dict[str, Any]]:
        return Parallel(n_jobs, max_nbytes=None)(delayed(run_fold)(problem, settings, number) for number in numbers)

    store = LocalFolder(checkpoint) if checkpoint else None
    return runner.compare(problems(), Protocol.of(protocol), run, effective_n_jobs(n_jobs), store)
