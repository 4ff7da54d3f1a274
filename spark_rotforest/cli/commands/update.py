"""rotforest update."""

from spark_rotforest.cli.session import running_spark
from spark_rotforest.cli.settings import Settings, flag_of, given_options, read_options
from spark_rotforest.core.data.schema import quote_all
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.core.model.saving.files import check_destination
from spark_rotforest.ml.model import ForestModel, OnlineModel
from spark_rotforest.ml.params import SPARK_NAME
from spark_rotforest.ml.platform.hadoop import HadoopFolder
from spark_rotforest.tables.for_scoring import read_labelled


def run(settings: Settings) -> None:
    given, destination = given_options(settings), settings.output or settings.model
    if not settings.output and not settings.overwrite:
        raise InputError("Add --output DIR for the updated model, or --overwrite to replace the old one.")
    with running_spark(settings) as spark:
        check_destination(HadoopFolder(spark, destination), settings.overwrite, "add --overwrite")
        log.info("loading the model")
        model = ForestModel.load(settings.model)
        old, spec = model.forest, model.spec
        if not isinstance(model, OnlineModel):
            raise InputError(spec.update_refusal)
        options = spec.make_options(spec.values(old.options, flag_of) | given, flag_of)
        weight = settings.weight or model.getOrNone("weightCol")
        frame, source = read_labelled(spark, settings.input, read_options(settings), model, weight)
        updated = model.update(frame, weightCol=weight, **spec.values(options, SPARK_NAME))
        if updated is model:
            raise InputError(f"{settings.input} has no rows to learn from. Check the export that wrote it.")
        log.info("saving the model")
        updated.write().overwrite().save(destination)
    new, before = updated.forest, old.target.classes
    n_added = new.provenance.n_grown - old.provenance.n_grown
    for note in source.notes:
        print(note)
    print(
        f"Added {n_added:,} {spec.member_noun} that learnt {new.provenance.n_rows:,} rows, and retired "
        f"{old.n_members + n_added - new.n_members:,}. The model has {new.n_members:,}."
    )
    if late := [label for label in new.target.classes if label not in before]:
        print(f"New classes: {quote_all(late)}")
    print(f"Saved the model in {destination}")
