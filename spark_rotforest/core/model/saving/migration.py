"""Bringing a model of an older format up to date, in memory."""

from typing import Any

import numpy as np

from spark_rotforest.core.kernels.columns import FARTHEST


def from_version_1(metadata: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    header, spelling = metadata["forest"], metadata.get("spelling") or {}  # only the commands saved a spelling
    for column in header["schema"]["columns"]:
        column["spelling"] = {
            "missing": [] if column["kind"] == "vector" else spelling.get("missing", []),
            "decimal": "," if spelling.get("decimalComma") else None,
        }
        # Nothing says how the other levels were spelt, so none may be taken for one of these.
        column["exact_levels"] = column["levels"] if column["has_other_levels"] else []
        column["rare_share"] = (0.5 if column["levels"] else 1.0) if column["has_other_levels"] else 0.0  # unknown
    provenance, n_members = header["provenance"], len(np.unique(arrays["tree_starts"][:-1, 2]))
    provenance["largest_batch"] = 2**31 if provenance["n_updates"] else provenance["n_rows"]
    arrays["member_weights"] = np.ones(n_members)
    arrays["member_rows"] = np.full(n_members, provenance["rows_per_tree"], np.int64)
    header |= {"tables": [], "choices": {}, "calibration": None, "blend": None, "validation": {}}
    if header["relative"] in ("classifier", "regressor", "multilabel"):  # so that updates continue the same method
        header["options"]["level_statistics"] = 0
    if header["relative"] != "local_linear":
        header["options"]["tune"] = False
    arrays["encoder_highs"] = np.full(len(arrays["encoder_sources"]), FARTHEST)
    arrays["encoder_lows"] = -arrays["encoder_highs"]
    arrays["table_keys"], arrays["table_values"] = np.empty(0, np.uint64), np.empty(0, np.float32)
