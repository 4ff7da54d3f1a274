"""Runs the benchmarks, one at a time, and prints their tables as Markdown.

The data folder has subfolders of public tables: business, business_regression, continuous, large, regression and
wide, as Parquet with a `label` column; multilabel, with `label_*` columns; and uci, as ARFF with the class last.
"""

import argparse
import logging
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

# Each part is a function of the data folder and a scratch folder, in the module of its group.
GROUPS = {
    "accuracy": ("losses",),
    "local": ("peers", "small_tables", "one_row", "threads_and_memory", "cold_start", "avx2", "cycles", "chart"),
    "on_spark": ("spark_peers", "spark_small", "spark_blend"),
    "grid": ("local_shapes", "spark_shapes", "estimators", "commands"),
    "explaining": ("report_time", "importance_agreement"),
    "estimators": (
        "classifiers",
        "adaboost",
        "regressors",
        "regression_speed",
        "multilabel",
        "wide",
        "online",
        "contract",
    ),
    "raw_columns": ("raw_columns",),
    "at_scale": ("rows", "executors", "big_model", "growth"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    names = list(dict.fromkeys(name for group, parts in GROUPS.items() for name in (group, *parts)))
    parser.add_argument("--only", nargs="+", choices=names, default=list(GROUPS), metavar="PART", help=", ".join(names))
    arguments = parser.parse_args()
    logging.getLogger("spark_rotforest").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pyspark")
    for group, parts in GROUPS.items():
        for part in (part for part in parts if {group, part} & set(arguments.only)):
            run = getattr(import_module(group), part)
            print(f"\n## {part}", flush=True)
            with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
                run(arguments.data, Path(folder))


if __name__ == "__main__":
    main()
