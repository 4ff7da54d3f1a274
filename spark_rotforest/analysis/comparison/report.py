"""How a comparison is laid out."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from spark_rotforest.analysis.comparison.protocol import DIAGRAMMED
from spark_rotforest.analysis.comparison.significance import LEVEL
from spark_rotforest.analysis.rendering import plots
from spark_rotforest.analysis.rendering.report import Report, Section

_MOST_DIAGRAMS = 4


class Comparison(Report):
    """Print it, show it in a notebook, index it like `to_dict()`, or call `save_html`."""

    def _sections(self) -> Iterator[Section]:
        protocol, methods, tables = self["protocol"], self["methods"], self["tables"]
        numbers = [str(number) for number in range(1, len(methods) + 1)]
        yield Section(
            "Rotation Forest against other ensembles",
            f"{len(tables)} table(s), {protocol['n_repeats']} x {protocol['n_folds']}-fold stratified "
            f"cross-validation, {protocol['n_trees']} trees. Methods are ranked by significant wins less losses "
            f"against each other, by the corrected resampled t-test at {LEVEL}.",
            [
                ["Method", "Wins", "Losses", "Wins less losses"],
                *(
                    [name, str(wins), str(losses), f"{wins - losses:+}"]
                    for name, wins, losses in map(dict.values, self["ranking"])
                ),
            ],
        )
        rows = [
            [
                f"{numbers[at]}. {method}",
                *(f"{all_} ({sure})" if other != at else "-" for other, (all_, sure) in enumerate(pairs)),
            ]
            for at, method in enumerate(methods)
            for pairs in [zip(self["wins"][at], self["significant_wins"][at], strict=True)]
        ]
        note = "The tables on which the row's method beats the column's, with significant wins in brackets."
        yield Section("Pairwise wins", note, [["Method", *numbers], *rows])
        means = 100 * np.mean([table["accuracies"] for table in tables], axis=2)
        rows = [
            [table["name"], *map(_marked, row, row - row[0], table["p_values"][0])]
            for table, row in zip(tables, means, strict=True)
        ]
        note = "In percent, for the methods above. + and - mark those significantly better and worse than the first."
        yield Section(
            "Accuracy", note, [["Table", *numbers], *rows, ["Mean", *(f"{mean:.2f} " for mean in means.mean(axis=0))]]
        )
        yield self._diagrams(tables)

    def _diagrams(self, tables: list[dict[str, Any]]) -> Section:
        paired = [table for table in tables if all(cloud["kappa"] for cloud in table["diversity"].values())]
        centres = {
            method: {key: [np.mean(table["diversity"][method][key]) for table in paired] for key in ("kappa", "error")}
            for method in DIAGRAMMED
        }
        largest = sorted(tables, key=lambda table: -table["n_rows"])[:_MOST_DIAGRAMS]
        drawn = [partial(plots.kappa_error, centres, title="One point for each table")] if len(paired) > 1 else []
        for table in largest:
            clouds = {method: cloud for method, cloud in table["diversity"].items() if cloud["kappa"]}
            drawn.append(partial(plots.kappa_error, clouds, title=table["name"]))
        rows = [
            [method, *(f"{np.mean(values):.3f}" for values in each.values())]
            for method, each in centres.items()
            if paired
        ]
        note = "Each pair of trees, on the held-out rows of the first repeat; a cross marks the mean."
        note += f" The {len(largest)} longest tables are drawn in full." if len(largest) < len(tables) else ""
        return Section("Kappa and error", note, [["Method", "Mean kappa", "Mean error"], *rows] if rows else [], drawn)


def _marked(accuracy: float, lead: float, p_value: float) -> str:
    return f"{accuracy:.2f}{' ' if p_value >= LEVEL else '+' if lead > 0 else '-'}"
