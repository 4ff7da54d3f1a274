"""Running the protocol over tables, keeping finished folds so that an interrupted run resumes."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from spark_rotforest.analysis.comparison.protocol import DIAGRAMMED, OUTSIDE_CHECK, Problem, Protocol
from spark_rotforest.analysis.comparison.report import Comparison
from spark_rotforest.analysis.comparison.significance import pairwise_tests
from spark_rotforest.analysis.evaluation.evaluator import plain
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.core.kernels.jit import ENGINE_DIGEST
from spark_rotforest.core.model.saving.folders import Folder

MAX_CELLS = 20_000_000

_SECONDS_A_STEP = 30  # the most work that an interruption should lose

FoldRunner = Callable[[Problem, Protocol, Sequence[int]], list[dict[str, Any]]]


def check_size(name: str, n_rows: int, n_features: int) -> None:
    if n_rows * n_features > MAX_CELLS:
        raise InputError(
            f"{name} has over {MAX_CELLS:,} cells, which is the limit for a comparison, since every fold holds the "
            "whole table. Compare on a sample of its rows."
        )


def compare(
    problems: Iterable[tuple[str, Problem]], protocol: Protocol, run: FoldRunner, n_workers: int, store: Folder | None
) -> Comparison:
    tables = []
    for name, problem in problems:
        n_rows, n_classes = len(problem.batch.table), len(problem.batch.labels.classes)
        check_size(name, n_rows, problem.schema.n_features)
        if n_rows < protocol.n_folds or n_classes < 2:
            raise InputError(
                f"{name} has {n_rows:,} row(s) in {n_classes} class(es). It needs two classes, and a row for each fold."
            )
        folds = _all_folds(name, problem, protocol, run, n_workers, store)
        clouds = {
            method: np.hstack([fold["clouds"][method] for fold in folds[: protocol.n_folds]]) for method in DIAGRAMMED
        }
        tables.append(
            {
                "name": name,
                "n_rows": n_rows,
                "n_classes": n_classes,
                "accuracies": [[fold["accuracies"][method] for fold in folds] for method in folds[0]["accuracies"]],
                "diversity": {method: {"kappa": kappa, "error": error} for method, (kappa, error) in clouds.items()},
            }
        )
    if not tables:
        raise InputError("There is no table to compare on. Give at least one.")
    return Comparison(plain(_judge(tables, protocol)))


def _all_folds(
    name: str, problem: Problem, protocol: Protocol, run: FoldRunner, n_workers: int, store: Folder | None
) -> list[dict[str, Any]]:
    # More repeats extend the same folds; any other change starts afresh.
    identity = (
        problem.batch.fingerprint(),
        problem.schema,
        replace(protocol, n_repeats=1),
        protocol.methods(),
        ENGINE_DIGEST,
    )
    folder = "folds/" + hashlib.sha256(repr(identity).encode()).hexdigest()[:24]
    done: dict[int, Any] = {}
    for file in store.names(folder) if store else ():
        if store and file.startswith("part-"):
            done |= _read_folds(store, f"{folder}/{file}")
    numbers = range(protocol.n_repeats * protocol.n_folds)
    pending, size = [number for number in numbers if number not in done], 4 * n_workers
    log.info(f"{name}: {len(pending):,} of {len(numbers):,} folds to run")
    while pending:
        start, (step, pending) = time.monotonic(), (pending[:size], pending[size:])
        results = dict(zip(step, run(problem, protocol, step), strict=True))
        if store:
            store.write(f"{folder}/part-{step[0]}.json", json.dumps(results).encode())
        done |= results
        size = n_workers * max(int(size / n_workers * _SECONDS_A_STEP / max(time.monotonic() - start, 0.01)), 1)
    return [done[number] for number in numbers]


def _read_folds(store: Folder, name: str) -> dict[int, Any]:
    try:
        return {int(number): fold for number, fold in json.loads(store.read(name)).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"{store}/{name} is damaged. Delete it, and its folds will run again.") from error


def _judge(tables: list[dict[str, Any]], protocol: Protocol) -> dict[str, Any]:
    methods = [*protocol.methods(), OUTSIDE_CHECK]
    outcome = pairwise_tests(np.array([table["accuracies"] for table in tables]), protocol.n_folds)
    significant = outcome.significant_wins.sum(axis=0)
    wins, losses = significant[:-1, :-1].sum(axis=1), significant[:-1, :-1].sum(axis=0)  # without the outside check
    return {
        "protocol": asdict(protocol),
        "methods": methods,
        "ranking": [
            {"method": methods[at], "wins": wins[at], "losses": losses[at]}
            for at in np.argsort(losses - wins, kind="stable")
        ],
        "wins": outcome.wins.sum(axis=0),
        "significant_wins": significant,
        "tables": [table | {"p_values": p_values} for table, p_values in zip(tables, outcome.p_values, strict=True)],
    }
