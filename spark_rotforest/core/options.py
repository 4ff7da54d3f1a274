"""Every training option, declared once. The estimators, flags, TOML keys and reference table follow from this."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from spark_rotforest.core.errors import InputError

CRITERIA = ("entropy", "gini", "gain_ratio")
MOST_LEVELS = 10_000
_LARGEST_INT = 2**31 - 1


@dataclass(frozen=True)
class Domain:
    """The values that an option takes."""

    kind: type
    text: str
    holds: Callable[[Any], bool]


def _whole(least: int, most: int = _LARGEST_INT) -> Domain:
    text = f"a whole number, at least {least}" if most == _LARGEST_INT else f"a whole number from {least} to {most}"
    return Domain(int, text, lambda value: least <= value <= most)


def _number(least: float, most: float) -> Domain:
    return Domain(float, f"a number from {least:g} to {most:g}", lambda value: least <= value <= most)


def _one_of(*choices: str) -> Domain:
    return Domain(str, f"one of {', '.join(choices)}", lambda value: value in choices)


def _option(default: Any, spark_name: str, domain: Domain, about: str) -> Any:
    return field(default=default, metadata={"spark_name": spark_name, "domain": domain, "about": about})


@dataclass(frozen=True)
class Options:
    """Checked option values, under their scikit-learn names."""

    n_estimators: int = _option(100, "numTrees", _whole(1), "Number of trees.")
    n_features_per_subset: int = _option(
        3, "featuresPerSubset", _whole(1), "Columns in each rotated subset (the paper's M)."
    )
    n_feature_subsets: int | None = _option(
        None, "numFeatureSubsets", _whole(1), "Number of subsets (the paper's K), in place of their size."
    )
    sample_fraction: float = _option(
        0.75, "sampleFraction", _number(0, 1), "Size of each subset's PCA bootstrap; 0 takes every row once."
    )
    criterion: str = _option("entropy", "impurity", _one_of(*CRITERIA), "How splits are scored.")
    max_depth: int | None = _option(None, "maxDepth", _whole(0), "Most splits from root to leaf; no limit if unset.")
    min_samples_leaf: int = _option(1, "minInstancesPerNode", _whole(1), "Fewest rows in a leaf.")
    min_weight_fraction_leaf: float = _option(
        0.0, "minWeightFractionPerNode", _number(0, 0.5), "Least share of the total weight in a leaf."
    )
    min_info_gain: float = _option(0.0, "minInfoGain", _number(0, 16), "Least fall in a node's impurity for a split.")
    max_leaf_nodes: int | None = _option(
        None, "maxLeaves", _whole(1), "Most leaves in a tree, keeping its best splits; if unset, what fits in 3 MB."
    )
    max_rows_per_tree: int | None = _option(
        None, "maxRowsPerTree", _whole(2, 2**30), "Past this, each tree takes a sample; if unset, what fits in 512 MB."
    )
    pruning_confidence: float | None = _option(
        None,
        "pruningConfidence",
        Domain(float, "a number above 0, up to 0.5", lambda value: 0 < value <= 0.5),
        "Turns on C4.5's error-based pruning; lower prunes more, and 0.25 is the paper's.",
    )
    leaf_smoothing: float = _option(
        6.0, "leafSmoothing", _number(0, 1000), "Bits of evidence at which a split is half trusted; 0 for plain leaves."
    )
    max_categories: int = _option(
        100, "maxCategories", _whole(1, MOST_LEVELS), "Most indicators for one nominal column: its commonest levels."
    )
    class_weight: str | None = _option(
        None, "classWeight", Domain(str, '"balanced"', "balanced".__eq__), "Gives every class the same total weight."
    )
    random_state: int = _option(
        0, "seed", Domain(int, "a 64-bit whole number", lambda value: -(2**63) <= value < 2**63), "Random seed."
    )


@dataclass(frozen=True)
class Option:
    """The declaration of one field of `Options`."""

    name: str
    default: Any
    spark_name: str
    domain: Domain
    about: str

    def check(self, value: Any, spelling: str) -> Any:
        """The value as a plain Python one. `spelling` is the name under which the user gave it."""
        if value is None and self.default is None:
            return None
        kind = self.domain.kind
        accepted = {int: Integral, float: Real}.get(kind, kind)
        if isinstance(value, bool) or not isinstance(value, accepted) or not self.domain.holds(value):
            raise InputError(f"{spelling} must be {self.domain.text}, not {value!r}.")
        return kind(value)


OPTIONS = tuple(Option(entry.name, entry.default, **entry.metadata) for entry in fields(Options))


def refuse_unknown(names: Iterable[str], known: Iterable[str], what: str = "option") -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known[:40])}."
            raise InputError(f"There is no {what} {name!r}. {remedy}")


def make_options(values: Mapping[str, Any], spell: Callable[[Option], str] = lambda option: option.name) -> Options:
    """Check `values`, whose keys are spelt as `spell` says; the rest keep their defaults."""
    declared = {spell(option): option for option in OPTIONS}
    refuse_unknown(values, declared)
    options = Options(**{declared[key].name: declared[key].check(value, key) for key, value in values.items()})
    if options.n_feature_subsets is not None and options.n_features_per_subset != Options.n_features_per_subset:
        size, count = (key for key, option in declared.items() if option.name.startswith("n_feature"))
        raise InputError(f"{size} and {count} are alternatives. Set only one.")
    return options
