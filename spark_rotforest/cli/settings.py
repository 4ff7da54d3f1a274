"""A command's settings: declared once, and read from flags over a TOML file."""

import argparse
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NoReturn

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.model.specs import defaults_text
from spark_rotforest.core.options.declaration import OPTIONS, Option, refuse_unknown
from spark_rotforest.core.options.domains import Domain
from spark_rotforest.tables.options import ReadOptions

Settings = argparse.Namespace


@dataclass(frozen=True)
class Setting:
    name: str  # its TOML key
    about: str
    kind: type = str  # bool makes a switch, and list takes several strings
    metavar: str | None = None
    default: Any = None
    required: bool = False
    choices: Sequence[str] | None = None
    domain: Domain | None = None
    bare: Any = None  # its value when the flag stands alone

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def check(self, value: Any, file: str) -> Any:
        """A value from a TOML file."""
        value = self.bare if self.bare and value is True else value
        if self.domain and self.domain.read(value) is not None:
            return value
        value = [value] if self.kind is list and isinstance(value, str) else value
        value = float(value) if self.kind is float and type(value) is int else value
        fits = type(value) is self.kind and (not self.choices or value in self.choices)
        if not fits or (self.kind is list and not all(isinstance(item, str) for item in value)):
            words = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}
            wanted = f"one of {', '.join(self.choices)}" if self.choices else words.get(self.kind, "a list of texts")
            raise InputError(f"In {file}, {self.name} must be {wanted}, not {value!r}.")
        return value


def _key_of(option: Option) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), option.spark_name)


def flag_of(option: Option) -> str:
    return "--" + _key_of(option).replace("_", "-")


def option_setting(option: Option) -> Setting:
    """It has no default of its own, since that depends on the estimator."""
    kind, defaults = option.domain.kind, defaults_text(option)
    about = option.about + (f" Takes {option.domain.text}." if kind in (str, list) else "")
    about += f" Default: {defaults}." if defaults != "unset" and option.name != "boosting" else ""
    return Setting(_key_of(option), about, kind, {int: "N", float: "X"}.get(kind, "NAME"), domain=option.domain)


OPTION_SETTINGS = tuple(map(option_setting, OPTIONS))

SPARK_SETTINGS = (
    Setting("master", "Spark master URL. Without one, Spark runs in this process on every core.", metavar="URL"),
    Setting("conf", "Spark properties.", list, "KEY=VALUE", ()),
    Setting("verbose", "Show Spark's log and full tracebacks.", bool, default=False),
)


def given_options(settings: Settings) -> dict[str, Any]:
    """The options that the user set, checked one by one, under their flags."""
    values = ((option, getattr(settings, _key_of(option), None)) for option in OPTIONS)
    return {flag_of(option): option.check(value, flag_of(option)) for option, value in values if value is not None}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def add_flags(parser: argparse.ArgumentParser, declared: Sequence[Setting]) -> None:
    for setting in declared:
        about = setting.about + (" Required." if setting.required else "")
        keywords: dict[str, Any] = {"type": setting.kind, "metavar": setting.metavar, "choices": setting.choices}
        if setting.kind is bool:
            keywords = {"action": argparse.BooleanOptionalAction}
        elif setting.kind is list:
            keywords = {"nargs": "+", "action": "extend", "metavar": setting.metavar}
        elif setting.bare:
            keywords |= {"nargs": "?", "const": setting.bare}
        elif setting.default not in (None, ""):
            about += f" Default: {setting.default}."
        parser.add_argument(setting.flag, help=about.replace("%", "%%"), **keywords)
    parser.add_argument("--config", metavar="FILE", help="A TOML file of these settings. Flags override it.")


def resolve(flags: argparse.Namespace, declared: Sequence[Setting]) -> Settings:
    """Flags, then the TOML file, then defaults. `spark` holds the Spark properties from both."""
    stored = _read_toml(flags.config) if flags.config else {}
    settings = Settings(spark=_flatten(stored.pop("spark", {})))
    refuse_unknown(stored, (setting.name for setting in declared), f"setting (in {flags.config})")
    for setting in declared:
        value = getattr(flags, setting.name)
        if value is None:
            value = setting.check(stored[setting.name], flags.config) if setting.name in stored else setting.default
        if setting.required and not value:
            raise InputError(f"{setting.flag} is required. Give it as a flag, or as {setting.name} in a --config file.")
        setattr(settings, setting.name, value)
    for pair in getattr(settings, "conf", ()):
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--conf takes KEY=VALUE, not {pair!r}.")
        settings.spark[key] = value
    return settings


def _read_toml(path: str) -> dict[str, Any]:
    try:
        stored = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    return {key.replace("-", "_"): value for key, value in stored.items()}


def _flatten(value: Any, key: str = "spark") -> dict[str, str]:
    """TOML reads `driver.memory` as nested tables; Spark wants dotted names."""
    if not isinstance(value, dict):
        return {key.replace("spark.spark.", "spark.", 1): str(value).lower() if isinstance(value, bool) else str(value)}
    return {name: text for part, inner in value.items() for name, text in _flatten(inner, f"{key}.{part}").items()}


def read_options(settings: Settings) -> ReadOptions:
    if not 1000 <= (settings.first_year or 1000) <= 9900:
        raise InputError(f"--first-year takes a year of four digits, such as 1930, not {settings.first_year}.")
    return ReadOptions(**{each.name: getattr(settings, each.name) for each in fields(ReadOptions)})
