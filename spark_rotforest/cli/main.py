"""The entry point: parse, run a command, and end a user's mistake with one message."""

import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from spark_rotforest.cli.arguments import COMMANDS
from spark_rotforest.cli.settings import Parser, Settings, add_flags, resolve
from spark_rotforest.core.errors import InputError, log

MISTAKE, FAILURE, INTERRUPTED = 2, 1, 130

_MISTAKES = (InputError, FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)


def make_parser() -> Parser:
    parser = Parser(prog="rotforest", description="Rotation Forest on Apache Spark.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        add_flags(
            commands.add_parser(name, help=command.about, description=command.about, allow_abbrev=False),
            command.settings,
        )
    return parser


def parse(arguments: Sequence[str] | None) -> Settings:
    flags = make_parser().parse_args(arguments)
    return Settings(command=flags.command, **vars(resolve(flags, COMMANDS[flags.command].settings)))


def run_command(settings: Settings) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pyspark")
        warnings.showwarning = lambda message, *_: log.warning(f"warning: {message}")
        import_module(f"spark_rotforest.cli.commands.{settings.command}").run(settings)


def main(arguments: Sequence[str] | None = None) -> int:
    verbose = False
    try:
        settings = parse(arguments)
        verbose = getattr(settings, "verbose", False)
        run_command(settings)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if verbose:
            raise
        message, status = _explain(error)
        print(f"rotforest: error: {message}", file=sys.stderr)
        return status
    return 0


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, InputError | OSError):
        return str(error), MISTAKE if isinstance(error, _MISTAKES) or isinstance(
            error.__cause__, _MISTAKES
        ) else FAILURE
    text = str(error)
    if from_worker := re.search(r"errors\.InputError: (.*)", text):
        return from_worker[1], MISTAKE
    # The JVM gives its cause last, after Py4J's preamble and between stack frames.
    causes = re.findall(r"^(?:Caused by)?: [\w.$]+: (.*)", text, re.MULTILINE)
    cause = causes[-1] if causes else text.strip().partition("\n")[0] or type(error).__name__
    return f"{cause.rstrip('. ')}. Run with --verbose for the details.", FAILURE
