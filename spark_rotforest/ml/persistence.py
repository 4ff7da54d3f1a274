"""Spark's writer and reader for a fitted model, over the core's format."""

import os
from typing import TYPE_CHECKING

from pyspark.ml.util import MLReader, MLWriter

from spark_rotforest.core.options import OPTIONS
from spark_rotforest.core.saving.files import check_destination, load_forest, save_forest
from spark_rotforest.ml.hadoop import HadoopFolder

if TYPE_CHECKING:
    from spark_rotforest.ml.classification import RotationForestClassificationModel as Model


class ModelWriter(MLWriter):
    def __init__(self, model: "Model") -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        """Unlike Spark's own writers, this deletes the old model only once the new one is whole."""
        model, folder = self._model, HadoopFolder(self.sparkSession, os.fspath(path))
        check_destination(folder, self.shouldOverwrite, "use write().overwrite().save(path)")
        in_forest = {option.spark_name for option in OPTIONS}
        params = {p.name: model.getOrDefault(p) for p in model.params if model.isSet(p) and p.name not in in_forest}
        save_forest(
            model.forest, folder, {"uid": model.uid, "paramMap": params, "labelAttribute": model._label_attribute}
        )


class ModelReader(MLReader["Model"]):
    def __init__(self, model_class: "type[Model]") -> None:
        super().__init__()
        self._model_class = model_class

    def load(self, path: str) -> "Model":
        forest, metadata = load_forest(HadoopFolder(self.sparkSession, os.fspath(path)))
        model = self._model_class(forest, metadata.get("labelAttribute"))
        return model._resetUid(metadata["uid"])._set(**metadata["paramMap"])
