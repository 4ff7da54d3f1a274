"""rotforest train."""

from collections.abc import Iterator

from spark_rotforest.cli.session import running_spark
from spark_rotforest.cli.settings import Settings, flag_of, given_options, read_options
from spark_rotforest.core.data.schema import Task, quote_all
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.core.model.description import aligned, printable
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.saving.files import check_destination
from spark_rotforest.core.options.declaration import OPTIONS
from spark_rotforest.ml.classification import RotationBlendClassifier, RotationBoostClassifier, RotationForestClassifier
from spark_rotforest.ml.estimator import ForestEstimator
from spark_rotforest.ml.multilabel import RotationForestMultiLabelClassifier
from spark_rotforest.ml.params import SPARK_NAME
from spark_rotforest.ml.platform.hadoop import HadoopFolder
from spark_rotforest.ml.regression import LocalLinearForestRegressor, RotationBlendRegressor, RotationForestRegressor
from spark_rotforest.tables.for_training import Roles, prepare_for_training
from spark_rotforest.tables.reading import read_input

_PLAIN = (RotationForestClassifier, RotationForestRegressor, RotationForestMultiLabelClassifier)
_BLENDS = (RotationBlendClassifier, RotationBlendRegressor)
_HOLDOUT = 0.2  # so that a model that is not tuned gets an estimate too


def run(settings: Settings) -> None:
    given, special = given_options(settings), _special_estimator(settings)
    if settings.local_linear or settings.tune is False:
        given.setdefault("--holdout", _HOLDOUT)
    with running_spark(settings) as spark:
        check_destination(HadoopFolder(spark, settings.model), settings.overwrite, "add --overwrite")
        wanted = [name for name in (*settings.label, settings.weight, *settings.exclude, *settings.categorical) if name]
        task = special.spec.task if special else settings.task and Task(settings.task)
        task = task or (Task.REGRESSION if settings.loss else None)
        options = read_options(settings)
        roles = Roles(settings.label, settings.weight, settings.exclude, settings.categorical, settings.include)
        source = read_input(spark, settings.input, options, wanted)
        table = prepare_for_training(source, options, roles, task)
        make = special or next(
            (each for each in (_BLENDS if settings.blend else _PLAIN) if each.spec.task == table.task), None
        )
        if not make:
            raise InputError("--blend predicts one class or numbers, and not several labels. Remove it.")
        estimator = make(
            featuresCols=table.features,
            categoricalCols=table.categorical,
            weightCol=table.weight,
            **{"labelCols": table.labels} if table.labels[1:] else {"labelCol": table.labels[0]},
            **make.spec.values(make.spec.make_options(given, flag_of), SPARK_NAME),
        )
        model = estimator.fit(table.frame)
        log.info("saving the model")
        model.write().overwrite().save(settings.model)
    print(f"Columns:\n{model.describe().columns_text(most=len(table.features))}")
    if table.left_out:
        print(f"Left out:\n{aligned([(printable(name), reason) for name, reason in table.left_out.items()])}")
    print(
        *filter(None, [*source.notes, _account(model.forest), model.describe().holding_note, *_findings(model.forest)]),
        sep="\n",
    )
    print(f"Saved the model in {settings.model}")


def _special_estimator(settings: Settings) -> type[ForestEstimator] | None:
    flags = {"--boosting": RotationBoostClassifier} if settings.boosting else {}
    chosen = flags | ({"--local-linear": LocalLinearForestRegressor} if settings.local_linear else {})
    if len(chosen) > 1:
        raise InputError("--boosting is for classification, and --local-linear for regression. Give only one.")
    for flag, make in chosen.items():
        if settings.blend:
            raise InputError(f"--blend and {flag} are different estimators. Give only one.")
        if settings.task not in (None, make.spec.task):
            raise InputError(f"{flag} is for {make.spec.task}, not --task {settings.task}. Remove one of them.")
        return make
    return None


def _account(forest: Forest) -> str:
    goal = forest.target.goal.format(labels=quote_all(forest.schema.labels), count=forest.target.n_outputs)
    return (
        f"Trained {forest.n_members:,} {forest.spec.member_noun} on {forest.provenance.n_rows:,} rows and "
        f"{len(forest.schema.columns):,} columns, to {goal}."
    )


def _findings(forest: Forest) -> Iterator[str]:
    by_name = {option.name: flag_of(option) for option in OPTIONS}
    if choices := forest.shared.choices:
        yield f"Tuning chose {', '.join(f'{by_name[name][2:]} {value}' for name, value in choices.items())}."
    if forest.shared.blend:
        yield str(forest.shared.blend)
    if forest.options.holdout != 0:
        yield str(forest.shared.validation)
