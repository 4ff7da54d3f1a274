"""Every use of a private pyspark name, besides the hooks that a stage must call or override.

Those hooks are `_fit`, `_transform`, `_set` and `_setDefault`.
"""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa

_broadcast_files: "WeakKeyDictionary[Any, dict[str, Any]]" = WeakKeyDictionary()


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


def concurrent_tasks(spark: Any) -> int:
    """How many tasks the executors that are there now can run at once."""
    context = spark.sparkContext._jsc.sc()
    return context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile())


def java_version(spark: Any) -> int:
    return int(spark._jvm.System.getProperty("java.specification.version").removeprefix("1."))


def broadcast_until_unused(spark: Any, value: Any) -> Any:
    """A broadcast that outlives its Python object, for as long as a DataFrame refers to it.

    Spark frees the executors' copies once garbage is collected, but it never deletes the driver's file.
    """
    gc.collect()
    spark._jvm.System.gc()
    files = _broadcast_files.setdefault(spark.sparkContext, {})
    for path, reference in list(files.items()):
        if reference.isEmpty():
            files.pop(path, None)
            Path(path).unlink(missing_ok=True)
    shared = spark.sparkContext.broadcast(value)
    files[shared._path] = spark._jvm.java.util.WeakHashMap()
    files[shared._path].put(shared._jbroadcast, 0)  # unlike a WeakReference, it is asked without taking hold
    return shared
