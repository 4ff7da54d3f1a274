"""The family of estimators: what each one predicts, and which options have a meaning for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from spark_rotforest.core.data.schema import Task
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options.declaration import OPTIONS, Option, Options, refuse_unknown

OptionNamer = Callable[[Option], str]

_FOR_CLASSES = {"criterion", "pruning_confidence", "class_weight"}
_FOR_BOOSTING = {"boosting", "n_rounds", "learning_rate", "max_response"}
_FOR_LOCAL_LINEAR = {"ridge_penalty", "max_stored_rows"}
_FOR_LOSSES = {"loss", "tweedie_power"}
_FOR_BLENDS = {"n_boosters", *_FOR_LOSSES}
_FOR_UPDATES = {"trees_per_update", "max_trees"}
_PLAIN = {"level_statistics": 0, "leaf_smoothing": 0.0}


@dataclass(frozen=True, eq=False)
class EstimatorSpec:
    name: str  # in saved models
    title: str
    task: Task
    spark_model: str  # Spark's loaders find a pipeline stage's class by this path, so it must never change
    lacks: set[str]
    defaults: Mapping[str, Any] = field(default_factory=dict)  # where they differ from those of `Options`
    untuned: Mapping[str, Any] = field(default_factory=dict)  # what unset options mean where nothing chose them
    member_noun: str = "trees"  # what `n_estimators` counts
    stores_rows: bool = False  # if so, a prediction is a local fit to them, and no sum over the trees

    @cached_property
    def options(self) -> tuple[Option, ...]:
        kept = (option for option in OPTIONS if option.name not in self.lacks)
        return tuple(replace(option, default=self.defaults.get(option.name, option.default)) for option in kept)

    @property
    def has_committees(self) -> bool:
        return "boosting" not in self.lacks

    @property
    def is_blend(self) -> bool:
        return "n_boosters" not in self.lacks

    @property
    def update_refusal(self) -> str:
        reason = "weighs its parts on the rows of one fit" if self.is_blend else "holds the rows that it learnt"
        return f"A {self.title} {reason}, so it cannot be updated. Train anew, or use a plain forest."

    def trainer_name(self, options: Options) -> str:
        return options.boosting if self.has_committees else "tree"

    def values(self, options: Options, spell: OptionNamer = lambda option: option.name) -> dict[str, Any]:
        return {spell(option): getattr(options, option.name) for option in self.options}

    def refuse_lacking(self, names: Iterable[str], spell: OptionNamer) -> None:
        lacking = {spell(option) for option in OPTIONS if option.name in self.lacks}
        for name in lacking.intersection(names):
            raise InputError(f"{name} has no meaning for a {self.title}. Remove it.")

    def make_options(self, values: Mapping[str, Any], spell: OptionNamer = lambda option: option.name) -> Options:
        """Check `values`, whose keys are spelt as `spell` says; the rest keep their defaults."""
        declared = {spell(option): option for option in self.options}
        self.refuse_lacking(values, spell)
        refuse_unknown(values, declared)
        checked = {declared[key].name: declared[key].check(value, key) for key, value in values.items()}
        options = Options(self.name, **{**self.defaults, **checked})
        changed = {o.name: key for key, o in declared.items() if getattr(options, o.name) != o.default}
        for name, reason in _idle_options(options, {o.name: key for key, o in declared.items()}):
            if name in changed:
                raise InputError(f"{changed[name]} {reason}")
        return options


def _idle_options(options: Options, spelt: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Options that must stay at their defaults, given the others, and why."""
    if options.n_feature_subsets is not None:
        yield "n_features_per_subset", f"and {spelt['n_feature_subsets']} are alternatives. Set only one."
    if options.update_size > options.window:
        yield "trees_per_update", f"is past the window of {options.window:,}. Lower it, or raise {spelt['max_trees']}."
    idle = [] if set(options.bases) - {"none", "random"} else [("sample_fraction", "rotation")]
    if set(options.bases) == {"none"}:
        idle += [
            ("n_features_per_subset", "rotation"),
            ("n_feature_subsets", "rotation"),
            ("original_axes", "rotation"),
        ]
    if "boosting" in spelt:
        is_logit = options.boosting == "logitboost"
        idle += [(name, "boosting") for name in (["criterion", "pruning_confidence"] if is_logit else ["max_response"])]
    if "loss" in spelt and options.loss != "tweedie":
        idle.append(("tweedie_power", "loss"))
    for name, cause in idle:
        yield name, f"has no meaning when {spelt[cause]} is {getattr(options, cause)!r}. Remove it."


CLASSIFIER = EstimatorSpec(
    "classifier",
    "Rotation Forest classifier",
    Task.CLASSIFICATION,
    "spark_rotforest.ml.classification.RotationForestClassificationModel",
    _FOR_BOOSTING | _FOR_BLENDS | _FOR_LOCAL_LINEAR,
    untuned={"leaf_smoothing": 3.0},
)
REGRESSOR = EstimatorSpec(
    "regressor",
    "Rotation Forest regressor",
    Task.REGRESSION,
    "spark_rotforest.ml.regression.RotationForestRegressionModel",
    _FOR_CLASSES | _FOR_BOOSTING | _FOR_BLENDS | _FOR_LOCAL_LINEAR,
    untuned={"leaf_smoothing": 1.0, "min_samples_split": 6},
)
MULTILABEL = EstimatorSpec(
    "multilabel",
    "multi-label Rotation Forest",
    Task.MULTILABEL,
    "spark_rotforest.ml.multilabel.RotationForestMultiLabelModel",
    _FOR_CLASSES | _FOR_BOOSTING | _FOR_BLENDS | _FOR_LOCAL_LINEAR | {"leaf_smoothing"},
    {"leaf_smoothing": 0.0},
)
BOOSTER = EstimatorSpec(
    "booster",
    "boosted Rotation Forest",
    Task.CLASSIFICATION,
    "spark_rotforest.ml.classification.RotationBoostClassificationModel",
    _FOR_LOCAL_LINEAR | _FOR_BLENDS | {"level_statistics", "leaf_smoothing", "bootstrap", "max_samples"},
    {**_PLAIN, "n_estimators": 10, "max_depth": 5},
    member_noun="committees",
)
LOCAL_LINEAR = EstimatorSpec(
    "local_linear",
    "local linear Rotation Forest",
    Task.REGRESSION,
    "spark_rotforest.ml.regression.LocalLinearForestRegressionModel",
    _FOR_CLASSES
    | _FOR_BOOSTING
    | _FOR_BLENDS
    | _FOR_UPDATES
    | {"tune", "level_statistics", "leaf_smoothing", "max_rows_per_tree"},
    {**_PLAIN, "tune": False, "min_samples_leaf": 5},
    stores_rows=True,
)
_NOT_FOR_BLENDS = {"tune", "boosting", "max_response", "bootstrap", "max_samples", *_FOR_LOCAL_LINEAR, *_FOR_UPDATES}
BLEND_CLASSIFIER = EstimatorSpec(
    "blend_classifier",
    "Rotation Blend classifier",
    Task.CLASSIFICATION,
    "spark_rotforest.ml.classification.RotationBlendClassificationModel",
    _NOT_FOR_BLENDS | _FOR_LOSSES,
    {"n_estimators": 50, "n_rounds": 1000, "learning_rate": 0.15},
    CLASSIFIER.untuned,
    member_noun="rotations",
)
BLEND_REGRESSOR = replace(
    BLEND_CLASSIFIER,
    name="blend_regressor",
    title="Rotation Blend regressor",
    task=Task.REGRESSION,
    spark_model="spark_rotforest.ml.regression.RotationBlendRegressionModel",
    lacks=_NOT_FOR_BLENDS | _FOR_CLASSES,
    untuned=REGRESSOR.untuned,
)

SPECS = {
    spec.name: spec
    for spec in (CLASSIFIER, REGRESSOR, MULTILABEL, BOOSTER, LOCAL_LINEAR, BLEND_CLASSIFIER, BLEND_REGRESSOR)
}


def defaults_text(option: Option) -> str:
    """The option's default, and where it differs."""
    others = (
        f"{spec.defaults[option.name]} for a {'blend' if spec.is_blend else spec.title}"
        for spec in SPECS.values()
        if option.name in spec.defaults and option.name not in spec.lacks
    )
    return "; ".join(["unset" if option.default is None else str(option.default), *dict.fromkeys(others)])
