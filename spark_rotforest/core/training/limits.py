"""The widest problems that training accepts."""

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.rotation.subsets import subset_size, subspace_size

MAX_FEATURES = 1 << 20
MAX_LOADINGS = 30_000_000
MAX_LOCAL_COLUMNS = 256


def check_width(n_features: int) -> None:
    if n_features > MAX_FEATURES:
        raise InputError(
            f"The table has {n_features:,} features, and the limit is {MAX_FEATURES:,}. "
            "Select the useful ones, or hash them into fewer."
        )


def check_rotations(n_columns: int, options: Options) -> None:
    """Rotations and their moments live whole on the driver and on every worker."""
    n_used, size = subspace_size(n_columns, options), subset_size(n_columns, options)
    if options.n_estimators * n_used * size > MAX_LOADINGS:
        raise InputError(
            f"{options.n_estimators:,} trees x {n_used:,} encoded columns x {size:,} columns a subset is past the "
            f"limit of {MAX_LOADINGS:,}. Use fewer trees, a random subspace or smaller subsets."
        )


def check_local_linear(n_columns: int) -> None:
    if n_columns > MAX_LOCAL_COLUMNS:
        raise InputError(
            f"Local linear prediction solves a system for every row, so its limit is {MAX_LOCAL_COLUMNS} encoded "
            f"columns, and there are {n_columns:,}. Use fewer columns or categories, or the plain regressor."
        )
