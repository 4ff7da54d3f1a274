"""Spark's writers and reader, over the core's format."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pyspark.ml.util import DefaultParamsWriter, MLReader, MLWriter

from spark_rotforest.core.errors import ModelError
from spark_rotforest.core.saving.files import check_destination, load_forest, save_forest
from spark_rotforest.ml import compat

if TYPE_CHECKING:
    from spark_rotforest.ml.model import ForestModel as Model


class EstimatorWriter(DefaultParamsWriter):
    def _handleOverwrite(self, path: str) -> None:
        compat.remove(self.sparkSession, path)  # Spark's own needs a JVM in this process


class ModelWriter(MLWriter):
    def __init__(self, model: "Model") -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        """Unlike Spark's own writers, this deletes the old model only once the new one is whole."""
        (forest, stage), folder = self._model._saved_form(), compat.open_folder(self.sparkSession, os.fspath(path))
        check_destination(folder, self.shouldOverwrite, "use write().overwrite().save(path)", any_stage=True)
        save_forest(forest, folder, stage)


class ModelReader(MLReader["Model"]):
    def __init__(self, model_class: "type[Model]") -> None:
        super().__init__()
        self._model_class = model_class

    def load(self, path: str) -> "Model":
        forest, metadata = load_forest(compat.open_folder(self.sparkSession, os.fspath(path)))
        found = resolve_name(forest.relative.spark_model)  # the package's own path, not text from the file
        if not issubclass(found, self._model_class):
            raise ModelError(f"{path} holds a {forest.relative.title}. Open it with {found.__name__}.load.")
        model = found(forest, metadata.get("labelAttribute"))
        model.spelling = metadata.get("spelling", {})
        return model._resetUid(metadata["uid"])._set(**metadata["paramMap"])
