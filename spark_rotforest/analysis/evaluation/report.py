"""How an evaluation is laid out."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from spark_rotforest.analysis.inspection.permutation import MOST_SHUFFLED, N_SHUFFLES
from spark_rotforest.analysis.inspection.residuals import MOST_CURVES
from spark_rotforest.analysis.rendering import plots
from spark_rotforest.analysis.rendering.report import Report, Section, figure

_MOST_CLASSES = 26
_MOST_COLUMNS = 20
_TITLES = {
    **{key: key.upper() for key in ("auc", "rmse", "mae", "f1")},
    **{"r2": "R²", "micro_f1": "Micro-F1", "macro_f1": "Macro-F1"},
}


def title_of(key: str) -> str:
    return _TITLES.get(key, key.replace("_", " ").capitalize())


class Evaluation(Report):
    """Print it, show it in a notebook, index it like `to_dict()`, or call `save_html`."""

    @property
    def metrics(self) -> dict[str, float | None]:
        return dict(self["metrics"])

    def _sections(self) -> Iterator[Section]:
        metrics, names = self.metrics, self["labels"]
        labels = ", ".join([*names[:MOST_CURVES], "..."] if names[MOST_CURVES:] else names)
        table = [list(map(title_of, metrics)), [figure(value, "#.4g") for value in metrics.values()]]
        yield Section(f"Evaluation of {labels}", f"A {self['model']}, on {self['n_rows']:,} rows.", table)
        if unseen := sorted(self["unseen"].items(), key=lambda each: -each[1])[:_MOST_COLUMNS]:
            rows = ([name, f"{count:,}", f"{count / self['n_rows']:.1%}"] for name, count in unseen)
            note = "Training never met these values, or too rarely to learn from them."
            yield Section("Unseen categories", note, [["Column", "Cells", "Share of the rows"], *rows])
        yield from self._numbers() if "targets" in self._results else self._classes()
        if "importance" in self._results:
            yield from self._columns()
        if "growth" in self._results:
            yield self._members()

    @property
    def _amount(self) -> str:
        return "Weight" if self["is_weighted"] else "Rows"

    def _commonest(self, most: int) -> list[int]:
        """Places of the classes or labels with the most weight, in their own order."""
        return sorted(np.argsort([-row["weight"] for row in self["classes"]], kind="stable")[:most].tolist())

    def _plotted(self) -> dict[int, str]:
        names = self["outputs"]
        if "confusion" in self._results and len(names) == 2:
            return {1: names[1]}
        indices = range(len(names))[:MOST_CURVES] if "targets" in self._results else self._commonest(MOST_CURVES)
        return {index: names[index] for index in indices if index < len(names)}

    def _sampled(self, n_rows: int) -> str:
        return (
            f"all {n_rows:,} rows"
            if n_rows == self["n_rows"]
            else f"a random sample of {n_rows:,} of the {self['n_rows']:,} rows"
        )

    def _classes(self) -> Iterator[Section]:
        classes, shown, keys = self["classes"], self._commonest(_MOST_CLASSES), ("precision", "recall", "f1", "auc")
        kind, names = "Class" if "confusion" in self._results else "Label", [classes[at]["name"] for at in shown]
        note = f"The {len(shown)} commonest of {len(classes):,}." if len(shown) < len(classes) else ""
        rows = [
            [row["name"], *(figure(row[key]) for key in keys), f"{row['weight']:,.10g}"]
            for row in map(classes.__getitem__, shown)
        ]
        table, weights = [[kind, *map(title_of, keys), self._amount], *rows], self._confusion(shown)
        drawn = [partial(plots.confusion, names, weights)] if weights.any() else []
        yield Section(f"By {kind.lower()}", note, table, drawn)
        if weights.any():
            rows = [[name, *(f"{weight:,.10g}" for weight in row)] for name, row in zip(names, weights, strict=True)]
            yield Section("Confusion matrix", note, [["True \\ predicted", *names], *rows], table_in_page=False)
        yield self._probabilities()

    def _confusion(self, shown: list[int]) -> np.ndarray:
        weights, indices = np.zeros((len(shown), len(shown))), {at: index for index, at in enumerate(shown)}
        for true, said, weight in zip(*self._results.get("confusion", {}).values(), strict=True):
            if true in indices and said in indices:
                weights[indices[true], indices[said]] = weight
        return weights

    def _probabilities(self) -> Section:
        bins = self["calibration"]
        curves = {name: self["roc"][at] for at, name in self._plotted().items() if self["roc"][at]}
        rows = [
            [figure(said), figure(seen), f"{w:,.10g}"]
            for said, seen, w in zip(bins["predicted"], bins["observed"], bins["weight"], strict=True)
        ]
        return Section(
            "Probabilities",
            f"Calibration is of {bins['of']}. On average the observed rate is {bins['error']:.3f} away from it.",
            [["Predicted", "Observed", self._amount], *rows],
            ([partial(plots.roc, curves)] if curves else []) + [partial(plots.calibration, bins)],
            False,
        )

    def _numbers(self) -> Iterator[Section]:
        if self["targets"][1:]:
            keys = list(self["targets"][0])[1:]
            rows = ([row["name"], *(figure(row[key], "#.4g") for key in keys)] for row in self["targets"])
            yield Section("By target", "", [["Target", *map(title_of, keys)], *rows])
        if grids := self._results.get("residuals"):
            note = f"From {self._sampled(grids['n_rows'])}. A dot's size shows how many lie there."
            yield Section("Residuals", note, plots=[partial(plots.residuals, self["outputs"], grids["targets"])])

    def _columns(self) -> Iterator[Section]:
        importance, dependence = self["importance"], self["dependence"]
        columns, n_columns = importance["columns"][:_MOST_COLUMNS], len(importance["columns"])
        note = (
            f"Permutation importance is the share of the labels' variance that is no longer explained once a column is "
            f"shuffled, over {N_SHUFFLES} shuffles of {self._sampled(importance['n_rows'])}. "
            "Impurity importance comes from training."
        )
        note += f" These are the first {len(columns)} of {n_columns:,} columns." if len(columns) < n_columns else ""
        note += f" Only the {MOST_SHUFFLED} that lead by impurity were shuffled." if n_columns > MOST_SHUFFLED else ""
        rows = ([name, *map(figure, figures)] for name, *figures in map(dict.values, columns))
        table = [["Column", "Permutation", "Spread", "Impurity"], *rows]
        yield Section("Which columns matter", note, table, [partial(plots.importance, columns)], False)
        if dependence["columns"]:
            is_number, outputs = "targets" in self._results, self._plotted()
            groups = [dict([each]) for each in outputs.items()] if is_number else [outputs]  # targets differ in units
            unit = "Mean prediction" if is_number else "Mean probability"
            yield Section(
                "Partial dependence",
                f"The {unit.lower()} with a column set to each value, over {self._sampled(dependence['n_rows'])}.",
                plots=[partial(plots.dependence, dependence["columns"], group, unit) for group in groups],
            )

    def _members(self) -> Section:
        growth, pairs = self["growth"], self._results.get("diversity")
        title, drawn = f"The {growth['voters']}", [partial(plots.growth, growth)]
        if not pairs:
            return Section(title, plots=drawn)
        first = "first " if pairs["n_paired"] < growth["count"][-1] else ""
        note = f"Kappa and error are of each pair of the {first}{pairs['n_paired']} {pairs['voters']}, on all rows."
        table = [["Mean kappa", "Mean error"], [figure(pairs["mean_kappa"]), figure(pairs["mean_error"])]]
        return Section(title, note, table, [*drawn, partial(plots.kappa_error, {"Kappa-error diagram": pairs})], False)
