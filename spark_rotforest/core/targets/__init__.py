"""The target seam: how labels are read and encoded for the trees, and how the trees' votes are decoded."""

from spark_rotforest.core.data.schema import Task
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.targets.classes import ClassTarget
from spark_rotforest.core.targets.label_sets import LabelSetTarget
from spark_rotforest.core.targets.numbers import NumberTarget

TARGETS: dict[Task, type[Target]] = {
    Task.CLASSIFICATION: ClassTarget,
    Task.MULTILABEL: LabelSetTarget,
    Task.REGRESSION: NumberTarget,
}
