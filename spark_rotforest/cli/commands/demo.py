"""rotforest demo: the ordinary commands, on the Wisconsin breast cancer data that scikit-learn ships."""

import shlex

import pandas as pd
from sklearn.datasets import load_breast_cancer

from spark_rotforest.cli.main import parse, run_command
from spark_rotforest.cli.settings import Settings
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.model.saving.folders import local_path

_MARKER = ".rotforest-demo"
_N_NEW = 120


def run(settings: Settings) -> None:
    folder = local_path(settings.folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise InputError(f"{folder} holds files that the demo did not write. Choose another --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    names = "tumours.csv", "new.csv", "model", "scores.csv", "report.html"
    known, new, model, scores, report = (str(folder / name) for name in names)

    data = load_breast_cancer(as_frame=True)
    table = data.data.assign(diagnosis=data.target_names[data.target]).sample(frac=1, random_state=0)
    table[_N_NEW:].to_csv(known, index=False)
    table[:_N_NEW].to_csv(new, index=False)
    print("Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian:")
    print(f"{len(table) - _N_NEW} tumours to learn from are in {known}, and {_N_NEW} others in {new}.")
    print("The first run after installing also compiles the tree engine, which takes some seconds.")

    _show(["train", "--input", known, "--label", "diagnosis", "--model", model, "--overwrite"])
    _show(["predict", "--input", new, "--model", model, "--output", scores, "--explain", "1", "--overwrite"])
    print(f"\nThe first rows and last columns of {scores}:")
    print(pd.read_csv(scores).iloc[:5, -6:].round(3).to_string(index=False))
    _show(["evaluate", "--input", new, "--model", model, "--report", report, "--overwrite"])
    print("Open it in a browser for the plots.")


def _show(arguments: list[str]) -> None:
    print(f"\n$ rotforest {shlex.join(arguments)}", flush=True)
    run_command(parse(arguments))
