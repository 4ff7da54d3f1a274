"""What the user is told. An error's message names the cause and the remedy."""

import logging
import warnings

log = logging.getLogger("spark_rotforest")


class InputError(ValueError):
    """The data, options or paths cannot be used as given."""


class NoRowsError(InputError):
    """There is no row to learn from."""


class ModelError(InputError):
    """A saved model is missing, damaged or too new."""


class DataWarning(UserWarning):
    """The data can be used, but is probably not what was meant."""


def require(holds: object, what: str) -> None:
    """A check of a loaded model. The loader turns its failure into a ModelError."""
    if not holds:
        raise ValueError(f"something is wrong with {what}")


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
