"""The widest problems that training accepts."""

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options import Options

MAX_CELLS = 1 << 20
MAX_LOADINGS = 30_000_000


def check_width(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise InputError(
            f"The table has {n_cells:,} features, and the limit is {MAX_CELLS:,}. "
            "Select the useful ones, or hash them into fewer."
        )


def check_rotations(n_columns: int, options: Options) -> None:
    """Rotations and their moments live whole on the driver and on every worker."""
    by_count = options.n_feature_subsets and -(-n_columns // options.n_feature_subsets)
    size = by_count or min(options.n_features_per_subset, n_columns)
    if options.n_estimators * n_columns * size > MAX_LOADINGS:
        raise InputError(
            f"{options.n_estimators:,} trees x {n_columns:,} encoded columns x {size:,} columns a subset is past the "
            f"limit of {MAX_LOADINGS:,}. Use fewer trees, fewer columns or smaller subsets."
        )
