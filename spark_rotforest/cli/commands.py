"""The commands and their settings. Nothing heavy is imported here, so that --help and mistakes are quick."""

from typing import NamedTuple

from spark_rotforest.cli.formats import INPUT_FORMATS, OUTPUT_FORMATS
from spark_rotforest.cli.settings import OPTION_SETTINGS, SPARK_SETTINGS, Setting


class Command(NamedTuple):
    """Its `run` function is in the module of the same name."""

    about: str
    settings: tuple[Setting, ...]


_INPUT = (
    Setting("input", "The table: a file, a folder or a glob.", metavar="PATH", required=True),
    Setting("format", "The input's format, if its extension does not say.", choices=INPUT_FORMATS),
)

COMMANDS = {
    "demo": Command(
        "Write a sample table, then train and predict on it.",
        (Setting("folder", "Where to put the files.", metavar="DIR", default="rotforest-demo"),),
    ),
    "train": Command(
        "Fit a forest on all rows of a table and save it.",
        (
            *_INPUT,
            Setting("label", "The column to predict.", metavar="COL", required=True),
            Setting("model", "The folder to save the model in.", metavar="DIR", required=True),
            Setting("exclude", "Columns to leave out.", list, "COL", ()),
            Setting("weight", "A column of row weights.", metavar="COL"),
            Setting("holdout", "Share of rows that a side fit is tested on; 0 skips it.", float, "X", 0.2),
            Setting("overwrite", "Replace a model that exists.", bool, default=False),
            *OPTION_SETTINGS,
            *SPARK_SETTINGS,
        ),
    ),
    "predict": Command(
        "Write every input column, the prediction, and a probability for each class.",
        (
            *_INPUT,
            Setting("model", "A saved model's folder.", metavar="DIR", required=True),
            Setting(
                "output", "One file if it has an extension, and otherwise a folder.", metavar="PATH", required=True
            ),
            Setting("output_format", "The output's format, if its extension does not say.", choices=OUTPUT_FORMATS),
            Setting("prefix", "Text to put before the new columns' names.", metavar="TEXT", default=""),
            Setting("overwrite", "Replace an output that exists.", bool, default=False),
            Setting(
                "keep_formulas", "In CSV output, do not guard text that a spreadsheet would run.", bool, default=False
            ),
            *SPARK_SETTINGS,
        ),
    ),
}
