"""Every training option, declared once. The estimators, flags, TOML keys and reference table follow from this."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options.domains import (
    CLASS_WEIGHTS,
    SWITCH,
    Domain,
    number,
    one_of,
    portion,
    positive,
    some_of,
    whole,
)

CRITERIA = ("entropy", "gini", "gain_ratio")
MOST_LEVELS = 10_000


def _option(default: Any, spark_name: str, domain: Domain, about: str) -> Any:
    return field(default=default, metadata={"spark_name": spark_name, "domain": domain, "about": about})


@dataclass(frozen=True)
class Options:
    """Checked option values, under their scikit-learn names. An estimator's spec says which ones it takes."""

    estimator: str = "classifier"  # the name of its spec

    n_estimators: int = _option(100, "numTrees", whole(1), "Number of rotations: trees, or boosted committees.")
    tune: bool = _option(
        True, "tune", SWITCH, "Whether held-out rows choose the settings left unset, and calibrate the scores."
    )
    holdout: float | None = _option(
        None,
        "holdout",
        number(0, 0.9),
        "Share of the rows in each held-out fold; 0 gives no estimate. If unset, 0.2 when tuning.",
    )
    rotation: str | list[str] = _option(
        "pca",
        "rotation",
        some_of("pca", "sparse_pca", "ica", "random", "none"),
        "The basis of each subset; from a list, each tree draws one.",
    )
    original_axes: bool | None = _option(
        None,
        "originalAxes",
        SWITCH,
        "Whether trees see the columns themselves beside the rotated axes; tuned if unset.",
    )
    n_features_per_subset: int | None = _option(
        None,
        "featuresPerSubset",
        whole(1),
        "Columns in each rotated subset (the paper's M); if unset, 3, or 4 when tuning on 8 or more.",
    )
    n_feature_subsets: int | None = _option(
        None, "numFeatureSubsets", whole(1), "Number of subsets (the paper's K), in place of their size."
    )
    sample_fraction: float = _option(
        0.75, "sampleFraction", number(0, 1), "Size of each subset's PCA bootstrap; 0 takes every row once."
    )
    subspace_fraction: float = _option(
        1.0, "subspaceFraction", positive(1), "Random share of the encoded columns that each tree rotates and uses."
    )
    max_features: str | int | float | None = _option(
        None,
        "featureSubsetStrategy",
        portion("all", "sqrt", "log2", "onethird"),
        "Random axes that each node chooses from; all if unset.",
    )
    bootstrap: bool = _option(False, "bootstrap", SWITCH, "Whether each tree draws its rows with replacement.")
    max_samples: float | None = _option(
        None, "subsamplingRate", positive(1), "Share of the rows that each tree draws; all if unset."
    )
    criterion: str = _option("entropy", "impurity", one_of(*CRITERIA), "How splits are scored.")
    max_depth: int | None = _option(None, "maxDepth", whole(0), "Most splits from root to leaf; no limit if unset.")
    min_samples_leaf: int | None = _option(
        None, "minInstancesPerNode", whole(1), "Fewest rows in a leaf; tuned if this and the next are unset."
    )
    min_samples_split: int | None = _option(
        None, "minInstancesPerSplit", whole(2), "Fewest rows in a node that is split; tuned with the last."
    )
    min_weight_fraction_leaf: float = _option(
        0.0, "minWeightFractionPerNode", number(0, 0.5), "Least share of the total weight in a leaf."
    )
    min_info_gain: float = _option(
        0.0, "minInfoGain", number(0, 16), "Least fall in a node's impurity for a split; targets are standardised."
    )
    max_leaf_nodes: int | None = _option(
        None, "maxLeaves", whole(1), "Most leaves in a tree, keeping its best splits; if unset, what fits in 3 MB."
    )
    max_rows_per_tree: int | None = _option(
        None, "maxRowsPerTree", whole(2, 2**30), "Past this, each tree takes a sample; if unset, what fits in 512 MB."
    )
    pruning_confidence: float | None = _option(
        None,
        "pruningConfidence",
        positive(0.5),
        "Turns on C4.5's error-based pruning; lower prunes more, and 0.25 is the paper's.",
    )
    leaf_smoothing: float | None = _option(
        None,
        "leafSmoothing",
        number(0, 1000),
        "How far weak splits are shrunk toward their parents; 0 for plain leaves, and tuned if unset.",
    )
    max_categories: int = _option(
        100, "maxCategories", whole(1, MOST_LEVELS), "Most indicators for one nominal column: its commonest levels."
    )
    level_statistics: int = _option(
        16,
        "levelStatistics",
        whole(0, MOST_LEVELS),
        "A column with more levels keeps this many indicators, and gains each level's mean label; 0 turns this off.",
    )
    match_levels: bool = _option(
        True, "matchLevels", SWITCH, "Whether scoring matches a category to a level that is only spelt otherwise."
    )
    class_weight: str | dict[Any, float] | None = _option(
        None, "classWeight", CLASS_WEIGHTS, "A factor for each class's rows, or the same total weight for every class."
    )
    time_limit: float | None = _option(
        None, "timeLimit", positive(1e9), "Seconds within which to stop adding trees, even if some are still due."
    )
    trees_per_update: int | None = _option(
        None, "treesPerUpdate", whole(1), "Trees that an update adds; if unset, a tenth of the number of trees."
    )
    max_trees: int | None = _option(
        None, "maxTrees", whole(1), "The window: an update keeps this many newest trees; if unset, the number of trees."
    )
    boosting: str = _option(
        "rotboost", "boosting", one_of("rotboost", "multiboost", "logitboost"), "What runs inside each rotation."
    )
    n_rounds: int = _option(
        50,
        "numRounds",
        whole(1, 10_000),
        "Rounds of boosting in each committee; in a blend, the most for each booster.",
    )
    learning_rate: float = _option(1.0, "stepSize", positive(1), "Share of each round's step that is taken.")
    max_response: float = _option(4.0, "maxResponse", number(1, 1000), "LogitBoost's clip on its responses (z_max).")
    n_boosters: int | None = _option(
        None, "numBoosters", whole(1, 1000), "Boosters that a blend averages; if unset, 2 to 16, by the table's length."
    )
    loss: str = _option(
        "squared_error", "loss", one_of("squared_error", "poisson", "tweedie"), "What a blend's regression minimises."
    )
    tweedie_power: float = _option(
        1.5, "variancePower", number(1, 1.99), "The power of the mean to which the Tweedie loss takes the variance."
    )
    ridge_penalty: float = _option(0.01, "ridgePenalty", number(1e-9, 1e9), "The penalty on the local slopes (lambda).")
    max_stored_rows: int = _option(
        100_000, "maxStoredRows", whole(2, 10**7), "Most rows that the model learns from and holds; a sample past this."
    )
    random_state: int = _option(0, "seed", whole(-(2**63), 2**63 - 1, "a 64-bit whole number"), "Random seed.")

    @property
    def bases(self) -> list[str]:
        return [self.rotation] if isinstance(self.rotation, str) else self.rotation

    def with_unset(self, values: Mapping[str, Any]) -> "Options":
        """These values for the options that the user left unset."""
        return replace(self, **{name: value for name, value in values.items() if getattr(self, name) is None})

    @property
    def window(self) -> int:
        return self.max_trees or self.n_estimators

    @property
    def update_size(self) -> int:
        return self.trees_per_update or min(-(-self.n_estimators // 10), self.window)


@dataclass(frozen=True)
class Option:
    """The declaration of one field of `Options`."""

    name: str
    default: Any
    spark_name: str
    domain: Domain
    about: str
    may_be_unset: bool

    def check(self, value: Any, spelling: str) -> Any:
        """The value as a plain Python one. `spelling` is the name under which the user gave it."""
        plain = self.domain.read(value)
        if plain is None and not (value is None and self.may_be_unset):
            raise InputError(f"{spelling} must be {self.domain.text}, not {value!r}.")
        return plain


OPTIONS = tuple(
    Option(entry.name, entry.default, **entry.metadata, may_be_unset=entry.default is None)
    for entry in fields(Options)
    if entry.metadata
)


def refuse_unknown(names: Iterable[str], known: Iterable[str], what: str = "option") -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known[:40])}."
            raise InputError(f"There is no {what} {name!r}. {remedy}")
