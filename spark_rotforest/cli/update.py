"""rotforest update."""

from spark_rotforest.cli.progress import log, showing_progress
from spark_rotforest.cli.session import start_spark
from spark_rotforest.cli.settings import Settings, flag_of, given_options
from spark_rotforest.cli.tables.preparation import read_labelled
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.saving.files import check_destination
from spark_rotforest.core.schema import quote_all
from spark_rotforest.ml.hadoop import HadoopFolder
from spark_rotforest.ml.model import ForestModel, OnlineModel
from spark_rotforest.ml.params import SPARK_NAME


def run(settings: Settings) -> None:
    given, destination = given_options(settings), settings.output or settings.model
    if not settings.output and not settings.overwrite:
        raise InputError("Add --output DIR for the updated model, or --overwrite to replace the old one.")
    spark = start_spark(settings)
    check_destination(HadoopFolder(spark, destination), settings.overwrite, "add --overwrite")
    with showing_progress(spark):
        log.info("loading the model")
        model = ForestModel.load(settings.model)
        old, relative = model.forest, model.relative
        if not isinstance(model, OnlineModel):
            raise InputError(f"A {relative.title} holds the rows that it learnt, so it cannot be updated. Train anew.")
        options = relative.make_options(relative.values(old.options, flag_of) | given, flag_of)
        weight = settings.weight or model._value("weightCol")
        frame, _ = read_labelled(spark, settings, model, weight)
        updated = model.update(frame, weightCol=weight, **relative.values(options, SPARK_NAME))
        if updated is model:
            raise InputError(f"{settings.input} has no rows to learn from. Check the export that wrote it.")
        log.info("saving the model")
        updated.write().overwrite().save(destination)
    new, before = updated.forest, getattr(old.target, "classes", ())
    n_added = new.provenance.n_grown - old.provenance.n_grown
    print(
        f"Added {n_added:,} {options.members} that learnt {new.provenance.n_rows:,} rows, and retired "
        f"{old.n_members + n_added - new.n_members:,}. The model has {new.n_members:,}."
    )
    if late := [label for label in getattr(new.target, "classes", ()) if label not in before]:
        print(f"New classes: {quote_all(late)}")
    print(f"Saved the model in {destination}")
