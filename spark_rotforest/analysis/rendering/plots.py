"""The reports' plots. Each draws plain data on a Matplotlib figure, its last argument."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spark_rotforest.core.model.description import printable

_WIDE = 10.4  # inches
_GUIDE = {"color": "#9aa5b1", "linewidth": 1, "linestyle": "--"}
_MOST_POINTS = 1500


def _short(name: str, most: int = 26) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2 - 1) :]}"


def _panels(figure: Any, count: int, across: int, height: float, **sharing: bool) -> list[Any]:
    across = min(across, count)
    down = -(-count // across)
    figure.set_size_inches(min(_WIDE, 4.7 * across), height * down)
    panels = list(figure.subplots(down, across, squeeze=False, **sharing).flat)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def confusion(names: Sequence[str], weights: np.ndarray, figure: Any) -> None:
    figure.set_size_inches(*(min(3.2 + 0.34 * len(names), _WIDE) * np.array([1.1, 0.85])))
    axes, shares = figure.subplots(), weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (true, said), weight in np.ndenumerate(weights):
        if weight or len(names) <= 6:
            text = f"{weight:,.0f}" if weight % 1 == 0 else f"{weight:.3g}"
            colour = "w" if shares[true, said] > 0.6 else "k"
            size = min(9, 150 / len(names) ** 0.7 / len(text))
            axes.text(said + 0.5, true + 0.5, text, ha="center", va="center", color=colour, size=size)
    ticks, labels = np.arange(len(names)) + 0.5, [_short(name, 18) for name in names]
    slant = {"rotation": 45, "ha": "right"} if max(map(len, labels)) * len(labels) > 30 + 2 * len(labels) else {}
    axes.set_xticks(ticks, labels, **slant)
    axes.set_yticks(ticks, labels)
    axes.set(title="Confusion matrix", xlabel="Predicted", ylabel="True", ylim=(len(names), 0))


def roc(curves: Mapping[str, Sequence[Sequence[float]]], figure: Any) -> None:
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], **_GUIDE)
    lines = [axes.plot(*curve)[0] for curve in curves.values()]
    axes.legend(lines, [f" {_short(name)}" for name in curves], loc="lower right")  # a leading _ would hide a name
    axes.set(title="ROC curve", xlabel="False positive rate", ylabel="True positive rate")


def calibration(bins: dict[str, Any], figure: Any) -> None:
    axes, weights = figure.subplots(), np.array(bins["weight"])
    axes.plot([0, 1], [0, 1], **_GUIDE)
    axes.plot(bins["predicted"], bins["observed"], linewidth=1)
    axes.scatter(bins["predicted"], bins["observed"], 8 + 160 * weights / weights.max())
    axes.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed rate")


def residuals(names: Sequence[str], grids: Sequence[dict[str, Any]], figure: Any) -> None:
    for axes, name, grid in zip(_panels(figure, len(grids), 3, 3.3), names, grids, strict=False):
        counts = np.transpose(grid["counts"])
        across, up = (np.convolve(grid[edges], [0.5, 0.5], "valid") for edges in ("predicted", "residual"))
        rows, columns = np.nonzero(counts)
        axes.axhline(0, **_GUIDE)
        axes.scatter(across[columns], up[rows], 4 + 36 * counts[rows, columns] / counts.max(), alpha=0.7, linewidths=0)
        axes.set(title=_short(name), xlabel="Predicted", ylabel="True less predicted")


def importance(columns: Sequence[dict[str, Any]], figure: Any) -> None:
    left, right = _panels(figure, 2, 2, 0.9 + 0.25 * len(columns), sharey=True)
    indices, (names, drops, spreads, shares) = range(len(columns)), zip(*map(dict.values, columns), strict=True)
    left.barh(indices, drops, xerr=spreads, error_kw={"linewidth": 1})
    right.barh(indices, shares, color="C2")
    left.set_yticks(indices, list(map(_short, names)))
    left.set(title="Permutation importance", xlabel="Explained variance lost", ylim=(len(columns) - 0.4, -0.6))
    right.set(title="Impurity importance", xlabel="Share of the fall in impurity")


def dependence(columns: Sequence[dict[str, Any]], outputs: Mapping[int, str], unit: str, figure: Any) -> None:
    for index, (axes, column) in enumerate(
        zip(_panels(figure, len(columns), 3, 2.7, sharey=True), columns, strict=True)
    ):
        values, is_level = column["values"], column["kind"] in ("category", "boolean")
        across = (
            values if column["kind"] == "number" else np.arange(len(values)) if is_level else np.array(values, "M8[s]")
        )
        lines = [axes.plot(across, column["scores"][at], "o" if is_level else ".-")[0] for at in outputs]
        if is_level:
            axes.set_xticks(across, [_short(value, 14) for value in values])
            axes.set_xlim(-0.5, len(values) - 0.5)
        if column["kind"] != "number":
            axes.tick_params("x", labelrotation=40, labelsize=8)
        axes.set(title=_short(column["name"], 34), ylabel="" if index % 3 else unit)
    figure.legend(lines, [f" {_short(name, 18)}" for name in outputs.values()], loc="outside upper center", ncols=6)


def growth(curve: dict[str, Any], figure: Any) -> None:
    axes = figure.subplots()
    axes.plot(curve["count"], curve["quality"], ".-")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(
        title=f"Quality as {curve['voters']} are added", xlabel=f"Number of {curve['voters']}", ylabel=curve["metric"]
    )


def kappa_error(clouds: Mapping[str, dict[str, Any]], figure: Any, title: str = "") -> None:
    """One panel for each cloud, on the same scales."""
    panels = _panels(figure, len(clouds), 4, 3.3 if len(clouds) == 1 else 2.7, sharex=True, sharey=True)
    for axes, (name, cloud) in zip(panels, clouds.items(), strict=True):
        kappa, error, step = cloud["kappa"], cloud["error"], 1 + len(cloud["kappa"]) // _MOST_POINTS
        axes.plot(
            kappa[::step], error[::step], "o", markersize=3, alpha=min(0.15 + 20 / len(kappa), 1), markeredgewidth=0
        )
        axes.plot(np.mean(kappa), np.mean(error), "X", markersize=9, markeredgecolor="w")
        axes.set(title=name, xlabel="Kappa (lower is more diverse)", ylabel="Mean error of the pair")
        axes.label_outer()
    if title:
        figure.suptitle(_short(title, 60))
