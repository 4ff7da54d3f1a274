"""Spark's writers and reader, over the core's format."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pyspark.ml.util import DefaultParamsWriter, MLReader, MLWriter

from spark_rotforest.core.errors import ModelError
from spark_rotforest.core.model.saving.files import check_destination, load_forest, save_forest
from spark_rotforest.ml.platform import compat, sessions

if TYPE_CHECKING:
    from spark_rotforest.ml.model import ForestModel as Model


class EstimatorWriter(DefaultParamsWriter):
    def save(self, path: str) -> None:
        if self.shouldOverwrite:
            sessions.remove(self.sparkSession, path)  # Spark's own way needs a JVM in this process
        self.saveImpl(path)


class ModelWriter(MLWriter):
    def __init__(self, model: "Model") -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        """Unlike Spark's own writers, this deletes the old model only once the new one is whole."""
        (forest, stage), folder = self._model.saved_form(), sessions.open_folder(self.sparkSession, os.fspath(path))
        check_destination(folder, self.shouldOverwrite, "use write().overwrite().save(path)", any_stage=True)
        save_forest(forest, folder, stage)


class ModelReader(MLReader["Model"]):
    def __init__(self, model_class: "type[Model]") -> None:
        super().__init__()
        self._model_class = model_class

    def load(self, path: str) -> "Model":
        forest, metadata = load_forest(sessions.open_folder(self.sparkSession, os.fspath(path)))
        found = resolve_name(forest.spec.spark_model)  # the package's own path, not text from the file
        if not issubclass(found, self._model_class):
            raise ModelError(f"{path} holds a {forest.spec.title}. Open it with {found.__name__}.load.")
        model = found(forest, metadata.get("labelAttribute"))
        compat.configure(model, metadata["uid"], **metadata["paramMap"])
        if (thresholds := metadata.get("classThresholds")) != model.class_thresholds():  # scikit-learn changed them
            compat.configure(model, model.uid, thresholds=thresholds and model.spark_thresholds(thresholds))
        return model
