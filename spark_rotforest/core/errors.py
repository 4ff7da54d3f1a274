"""Errors that a user can mend. Each message names the cause and the remedy."""


class InputError(ValueError):
    """The data, options or paths cannot be used as given."""


class NoRowsError(InputError):
    """There is no row to learn from."""


class ModelError(InputError):
    """A saved model is missing, damaged or too new."""
