"""The commands and their settings. Nothing heavy is imported here, so that --help and mistakes are quick."""

from typing import NamedTuple

from spark_rotforest.cli.settings import OPTION_SETTINGS, SPARK_SETTINGS, Setting
from spark_rotforest.core.data.schema import Task
from spark_rotforest.tables.formats import INPUT_FORMATS, OUTPUT_FORMATS


class Command(NamedTuple):
    """Its `run` function is in the module of the same name under `commands`."""

    about: str
    settings: tuple[Setting, ...]


_INPUT = (
    Setting("input", "The table: a file, a folder, a glob or a catalog name.", metavar="PATH", required=True),
    Setting("format", "The input's format, if its extension does not say.", choices=INPUT_FORMATS),
    Setting("encoding", "The encoding of a CSV or ARFF file.", metavar="NAME", default="utf-8"),
    Setting("delimiter", "A CSV file's separator, or tab. It is found if not given.", metavar="CHAR"),
    Setting(
        "decimal", "The decimal mark in text, where the numbers leave it in doubt.", metavar="MARK", choices=(".", ",")
    ),
    Setting("date_order", "How to read dates like 01/02/2024.", choices=("day-first", "month-first")),
    Setting("first_year", "The earliest year that a two-digit year may stand for.", int, "YEAR"),
    Setting(
        "quotes",
        "Whether quotes in a CSV file enclose cells or are text, where that is in doubt.",
        choices=("enclose", "text"),
    ),
    Setting("missing", "More texts that mark a missing cell, besides NA, ?, null and the like.", list, "TEXT", ()),
    Setting("skip_ragged", "Leave out CSV rows with too many or too few cells.", bool, default=False),
    Setting("number_duplicates", "Call a CSV file's second column x by the name x_2.", bool, default=False),
)
_CATEGORICAL = Setting("categorical", "Columns to read as categories, whatever they look like.", list, "COL", ())
_INCLUDE = Setting("include", "Columns to keep, even if they seem only to number the rows.", list, "COL", ())
_MODEL = Setting("model", "A saved model's folder.", metavar="DIR", required=True)

COMMANDS = {
    "demo": Command(
        "Write a sample table, then train, predict and evaluate on it.",
        (Setting("folder", "Where to put the files.", metavar="DIR", default="rotforest-demo"),),
    ),
    "train": Command(
        "Fit a forest on all rows of a table and save it.",
        (
            *_INPUT,
            Setting("label", "The column or columns to predict. ARFF and LIBSVM have a default.", list, "COL", ()),
            Setting("task", "What to predict. It is told from the label if not given.", choices=tuple(map(str, Task))),
            Setting(
                "blend", "Blend the forest with gradient boosting: slower, and more accurate.", bool, default=False
            ),
            Setting("local_linear", "Regress locally; the model then holds training rows.", bool, default=False),
            Setting("model", "The folder to save the model in.", metavar="DIR", required=True),
            Setting("exclude", "Columns to leave out.", list, "COL", ()),
            _CATEGORICAL,
            _INCLUDE,
            Setting("weight", "A column of row weights.", metavar="COL"),
            Setting("overwrite", "Replace a model that exists.", bool, default=False),
            *OPTION_SETTINGS,
            *SPARK_SETTINGS,
        ),
    ),
    "update": Command(
        "Add trees that learn new rows to a saved model, and retire its oldest.",
        (
            *_INPUT,
            _MODEL,
            Setting("output", "The folder to save the updated model in.", metavar="DIR"),
            Setting("overwrite", "Replace the model at --output or, without that, the old one.", bool, default=False),
            Setting("weight", "A column of row weights; by default, the one in training.", metavar="COL"),
            *(
                setting
                for setting in OPTION_SETTINGS
                if setting.name in ("trees_per_update", "max_trees", "time_limit")
            ),
            *SPARK_SETTINGS,
        ),
    ),
    "predict": Command(
        "Write every input column, the prediction, and a probability for each class or label.",
        (
            *_INPUT,
            _MODEL,
            Setting(
                "output", "One file if it has an extension, and otherwise a folder.", metavar="PATH", required=True
            ),
            Setting("output_format", "The output's format, if its extension does not say.", choices=OUTPUT_FORMATS),
            Setting("spread", "For a regression, also write the trees' standard deviation.", bool, default=False),
            Setting("explain", "Add each row's N (3) top reasons, by path contribution.", int, "N", 0, bare=3),
            Setting("prefix", "Text to put before the new columns' names.", metavar="TEXT", default=""),
            Setting("overwrite", "Replace an output that exists.", bool, default=False),
            Setting(
                "keep_formulas", "In CSV output, do not guard text that a spreadsheet would run.", bool, default=False
            ),
            *SPARK_SETTINGS,
        ),
    ),
    "evaluate": Command(
        "Measure a model on labelled rows, and show which columns matter.",
        (
            *_INPUT,
            _MODEL,
            Setting("weight", "A column of row weights.", metavar="COL"),
            Setting("report", "Also write one HTML page with plots.", metavar="FILE.html"),
            Setting("json", "Also write everything as JSON.", metavar="FILE"),
            Setting("metrics_only", "Skip importances, partial dependence and diversity.", bool, default=False),
            Setting("overwrite", "Replace a report or JSON file that exists.", bool, default=False),
            *SPARK_SETTINGS,
        ),
    ),
    "compare": Command(
        "Cross-validate Rotation Forest against one tree, bagging, AdaBoost and a random forest, as its paper did.",
        (
            Setting("input", "The tables: each a file, a folder or a catalog name.", list, "PATH", required=True),
            *_INPUT[1:],
            Setting("label", "The column of classes. ARFF and LIBSVM have a default.", metavar="COL"),
            Setting("exclude", "Columns to leave out of the tables that have them.", list, "COL", ()),
            _CATEGORICAL,
            _INCLUDE,
            Setting(
                "output",
                "A folder for the report and for finished folds, from which a rerun resumes.",
                metavar="DIR",
                default="rotforest-compare",
            ),
            Setting("num_trees", "Trees in each ensemble (the paper's L).", int, "N", 10),
            Setting("features_per_subset", "Columns in each rotated subset (the paper's M).", int, "N", 3),
            Setting("repeats", "Repeats of cross-validation.", int, "N", 15),
            Setting("folds", "Folds in each repeat.", int, "N", 10),
            Setting("seed", "Random seed.", int, "N", 0),
            *SPARK_SETTINGS,
        ),
    ),
    "describe": Command(
        "Show a model's columns, classes, options and tree sizes, without starting Spark.",
        (_MODEL, Setting("json", "Print JSON.", bool, default=False)),
    ),
}
