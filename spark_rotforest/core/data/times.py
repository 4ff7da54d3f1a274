"""Dates and timestamps as numbers. An instant is read in UTC, and a time without a zone as it is written."""

import numpy as np
import pyarrow as pa

PARTS = ("days since 1970", "day of the year", "day of the month", "day of the week", "hour of the day")

MICROSECONDS_A_DAY = 86_400_000_000


def time_cells(array: pa.Array) -> np.ndarray:
    """One row for each of PARTS, with NaN for null."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    micros = array.cast(pa.timestamp("us", array.type.tz), safe=False).cast(pa.int64()).fill_null(0).to_numpy()
    days, rest = np.divmod(micros, MICROSECONDS_A_DAY)
    # The calendar is slow, so it is worked out once for each distinct day.
    encoded = pa.array(days).dictionary_encode()
    dates, indices = encoded.dictionary.to_numpy().astype("datetime64[D]"), encoded.indices.to_numpy()
    of_year, of_month = ((dates - dates.astype(unit)).astype(float) + 1 for unit in ("datetime64[Y]", "datetime64[M]"))
    cells = np.stack(
        [
            micros / MICROSECONDS_A_DAY,
            of_year[indices],
            of_month[indices],
            (days + 3) % 7,
            rest / (MICROSECONDS_A_DAY / 24),
        ]
    )
    if array.null_count:
        cells[:, array.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return cells
