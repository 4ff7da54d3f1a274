"""What a model holds, as text or as plain data."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from spark_rotforest.core.data.schema import Column, Kind, quote_all
from spark_rotforest.core.data.times import PARTS
from spark_rotforest.core.model.blend import Blend
from spark_rotforest.core.model.forest import Forest, Provenance
from spark_rotforest.core.model.validation import Validation

_MOST_LISTED = 200


@dataclass(frozen=True, repr=False)
class Description:
    title: str
    labels: list[str]  # the columns that it predicts
    classes: list[Any]  # or the members of its label sets; none for a regression
    provenance: Provenance
    columns: list[dict[str, str]]  # name, kind, and use: what training made of the column
    options: dict[str, Any]
    leaves: list[int]  # of each tree
    n_members: int  # rotations
    n_stored_rows: int
    n_bytes: int
    chosen: dict[str, Any]  # by tuning, for options that were unset
    calibration: str
    validation: Validation
    blend: Blend | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(replace(self, validation=Validation())) | {"validation": dict(self.validation)}

    @property
    def holding_note(self) -> str:
        note = f"The model holds {self.n_stored_rows:,} training rows, with their targets. Guard it as you do the data."
        return note if self.n_stored_rows else ""

    def columns_text(self, most: int = _MOST_LISTED) -> str:
        rows = [(printable(column["name"]), column["kind"], column["use"]) for column in self.columns]
        return aligned(rows[:most]) + (f"\n  and {len(rows) - most:,} more" if len(rows) > most else "")

    def __repr__(self) -> str:
        provenance, leaves = self.provenance, self.leaves
        unset = {name: "unset" for name, value in self.options.items() if value is None}
        shown = (
            self.options | unset | {name: f"{value} (chosen)" for name, value in self.chosen.items() if name in unset}
        )
        options = aligned([(name, str(value)) for name, value in shown.items()])
        lines = [f"{self.title[0].upper()}{self.title[1:]}: {provenance.rows_note}"]
        if provenance.n_updates:
            retired = provenance.n_grown - self.n_members
            lines += [f"It has been updated {provenance.n_updates:,} time(s), and has retired {retired:,} rotation(s)."]
        lines += filter(None, [self.holding_note, str(self.validation), self.calibration, str(self.blend or "")])
        lines += [
            "",
            f"{'Labels' if self.labels[1:] else 'Label'}: {', '.join(map(printable, self.labels[:_MOST_LISTED]))}",
        ]
        if self.classes and self.classes != self.labels:
            lines += [f"Classes ({len(self.classes):,}): {quote_all(self.classes, _MOST_LISTED)}"]
        committees = (
            f" in {self.n_members:,} {'rotations' if self.blend else 'committees'}"
            if self.n_members < len(leaves)
            else ""
        )
        return "\n".join(lines) + (
            f"\n\nColumns ({len(self.columns):,}):\n{self.columns_text()}\n"
            f"\nOptions:\n{options}\n"
            f"\nTrees: {len(leaves):,}{committees}, with {min(leaves):,} to {max(leaves):,} leaves "
            f"(median {np.median(leaves):,.0f}), {self.n_bytes / 1e3:,.0f} kB in all; {provenance.leaves_note}"
        )


def printable(text: str) -> str:
    """A name that cannot steer a terminal."""
    return text if text.isprintable() else repr(text)


def aligned(rows: Sequence[Sequence[str]], numbers_right: bool = False) -> str:
    """With `numbers_right`, all columns but the first are set to the right."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    justify = str.rjust if numbers_right else str.ljust
    return "\n".join(
        "  ".join(["", row[0].ljust(widths[0]), *map(justify, row[1:], widths[1:])]).rstrip() for row in rows
    )


def describe(forest: Forest) -> Description:
    encoder, schema = forest.encoder, forest.schema
    n_numeric = len(encoder.sources) - len(encoder.levels)
    used, gappy = np.zeros((2, schema.n_features), bool)
    used[encoder.sources[encoder.scales != 0]] = True
    gappy[encoder.sources[n_numeric:][np.isnan(encoder.levels)]] = True
    columns = []
    for column, first in zip(schema.columns, schema.feature_offsets, strict=True):
        cells = slice(first, first + column.n_features)
        use = _statistics_use(forest, first) or _use(column, used[cells])
        use += "; learns from missing cells" if gappy[cells].any() else ""
        use += "; read from text" if column.was_text else ""
        columns.append({"name": column.name, "kind": str(column.kind), "use": use})
    return Description(
        title=forest.spec.title,
        labels=list(schema.labels),
        classes=list(forest.target.classes),
        provenance=forest.provenance,
        columns=columns,
        options=forest.spec.values(forest.options),
        leaves=forest.leaf_counts.tolist(),
        n_members=forest.n_members,
        n_stored_rows=len(forest.shared.rows.weights) if forest.shared.rows else 0,
        n_bytes=forest.n_bytes,
        chosen=dict(forest.shared.choices),
        calibration=f"Calibration: {calibration}." if (calibration := forest.shared.calibration) else "",
        validation=forest.shared.validation,
        blend=forest.shared.blend,
    )


def _statistics_use(forest: Forest, feature: int) -> str:
    encoder, names, offsets = forest.encoder, forest.schema.names, forest.schema.feature_offsets
    own = [len(table.keys) for table in encoder.tables if table.sources == (feature,)]
    if not own:
        return ""
    pairs = (table.sources for table in encoder.tables if table.sources[1:] and feature in table.sources)
    partners = list(dict.fromkeys(names[bisect(offsets, sum(pair) - feature) - 1] for pair in pairs))
    n_indicated = len(set(encoder.levels[(encoder.indicator_sources == feature) & ~np.isnan(encoder.levels)]))
    paired = f", also paired with {quote_all(partners)}" if partners else ""
    return f"indicators for its {n_indicated:,} commonest levels; statistics for {max(own):,}{paired}"


def _use(column: Column, used: np.ndarray) -> str:
    if column.kind == Kind.CATEGORY and column.has_other_levels:
        levels = f": {quote_all(list(column.levels), 3)}" if column.levels else ""
        return f"indicators for its {len(column.levels):,} commonest levels{levels}"
    if not used.any():
        return "unused, since it never varies"
    if column.kind == Kind.CATEGORY:
        return f"indicators for {len(column.levels):,} level(s): {quote_all(list(column.levels), 3)}"
    if column.kind in (Kind.DATE, Kind.TIMESTAMP):
        return ", ".join(part for part, varies in zip(PARTS, used, strict=True) if varies)
    if column.kind == Kind.VECTOR:
        nominal = f", {len(column.nominal_slots):,} nominal" if column.nominal_slots else ""
        return f"{column.length:,} slots, {used.sum():,} used{nominal}"
    return "indicators for its levels" if column.nominal_slots else "standardised"
