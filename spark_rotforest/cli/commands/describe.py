"""rotforest describe."""

import json

from spark_rotforest.cli.settings import Settings
from spark_rotforest.core.model.description import describe
from spark_rotforest.core.model.saving.files import load_forest
from spark_rotforest.core.model.saving.folders import LocalFolder


def run(settings: Settings) -> None:
    description = describe(load_forest(LocalFolder(settings.model))[0])
    print(json.dumps(description.to_dict(), indent=2) if settings.json else description)
