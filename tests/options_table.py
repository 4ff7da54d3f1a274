"""The reference table of docs/options.md. Run this file to print it."""

from spark_rotforest.cli.settings import flag_of
from spark_rotforest.core.model.specs import SPECS, defaults_text
from spark_rotforest.core.options.declaration import OPTIONS

LETTERS = {"C": "classifier", "R": "regressor", "M": "multilabel", "B": "booster", "L": "local_linear"}
LETTERS |= {"BC": "blend_classifier", "BR": "blend_regressor"}


def options_table():
    lines = ["| Spark | scikit-learn | Flag | For | Default | Meaning |", "|---|---|---|---|---|---|"]
    for option in OPTIONS:
        names = " | ".join(f"`{name}`" for name in (option.spark_name, option.name, flag_of(option)))
        users = " ".join(letter for letter, each in LETTERS.items() if option.name not in SPECS[each].lacks)
        users = "all" if len(users.split()) == len(SPECS) else users
        lines.append(f"| {names} | {users} | {defaults_text(option)} | {option.about} Takes {option.domain.text}. |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(options_table())
