"""Every use of a private pyspark name, besides the hooks that a stage must call or override.

Those hooks are `_fit`, `_transform`, `_set` and `_setDefault`.
"""

from collections.abc import Callable
from typing import Any

import pyarrow as pa


def collect_arrow(frame: Any) -> list[pa.RecordBatch]:
    return frame.toArrow().to_batches() if hasattr(type(frame), "toArrow") else frame._collect_as_arrow()


def hadoop_api(spark: Any) -> tuple[Any, Any]:
    """Hadoop's Path class, and the session's Hadoop configuration."""
    return spark._jvm.org.apache.hadoop.fs.Path, spark._jsparkSession.sessionState().newHadoopConf()


def temp_folder(spark: Any) -> str:
    """The driver's scratch folder, which Spark deletes when it stops."""
    return spark.sparkContext._temp_dir


def class_param(name: str, about: str, convert: Callable[[Any], Any]) -> Any:
    from pyspark.ml.param import Param, Params  # workers import this module, and must not pay for pyspark.ml

    return Param(Params._dummy(), name, about, convert)


def own_param_name(stage: Any, param: Any) -> str:
    return stage._resolveParam(param).name


def drop_default(stage: Any, name: str) -> None:
    stage._defaultParamMap.pop(stage.getParam(name), None)


def configure(stage: Any, uid: str, **params: Any) -> Any:
    return stage._resetUid(uid)._set(**params)


def inherit_params(model: Any, estimator: Any) -> Any:
    return estimator._copyValues(model._resetUid(estimator.uid))
