"""The reference table of docs/options.md. Run this file to print it."""

from spark_rotforest.cli.settings import option_setting
from spark_rotforest.core.options import OPTIONS


def options_table():
    lines = ["| Spark | scikit-learn | Flag | Default | Meaning |", "|---|---|---|---|---|"]
    for option in OPTIONS:
        names = " | ".join(f"`{name}`" for name in (option.spark_name, option.name, option_setting(option).flag))
        default = "unset" if option.default is None else option.default
        lines.append(f"| {names} | {default} | {option.about} Takes {option.domain.text}. |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(options_table())
