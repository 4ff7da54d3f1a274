"""Running serial kernels on a pool of threads, which unlike Numba's own obeys a core count and survives a fork."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_all(function: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    if min(n_threads, len(items)) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))
