"""rotforest evaluate."""

import json

from spark_rotforest.cli.session import running_spark
from spark_rotforest.cli.settings import Settings, read_options
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.ml.model import ForestModel
from spark_rotforest.ml.platform.hadoop import HadoopPath
from spark_rotforest.tables.for_scoring import read_labelled
from spark_rotforest.tables.writing import overlaps, refuse_overlap, replace_file


def run(settings: Settings) -> None:
    with running_spark(settings) as spark:
        files = {kind: HadoopPath(spark, path) for kind in ("report", "json") if (path := getattr(settings, kind))}
        for kind, path in files.items():
            if path.is_folder() or (path.exists() and not settings.overwrite):
                remedy = "Name a file" if path.is_folder() else f"Choose another --{kind}, or add --overwrite"
                raise InputError(f"{path} already exists. {remedy}.")
        if len(files) == 2 and overlaps(*files.values()):
            raise InputError("--report and --json name the same file. Give each its own.")
        log.info("loading the model")
        model = ForestModel.load(settings.model)
        model.set(model.weightCol, settings.weight)
        frame, source = read_labelled(spark, settings.input, read_options(settings), model, settings.weight)
        for kind, path in files.items():
            refuse_overlap(path, [*source.paths, HadoopPath(spark, settings.model)], f"--{kind}")
        evaluation = model.evaluate(frame, explain=not settings.metrics_only)
        for kind, path in files.items():
            log.info(f"writing the {'report' if kind == 'report' else 'JSON'}")
            text = evaluation.to_html() if kind == "report" else json.dumps(evaluation.to_dict()) + "\n"
            replace_file(path, text.encode())
    print(*source.notes, evaluation, sep="\n")
    for kind in files:
        print(f"\nWrote {getattr(settings, kind)}")
