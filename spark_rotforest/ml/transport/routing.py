"""Addressing rows to tasks. Plain task numbers would collide in Spark's hash partitioning and leave cores idle."""

from itertools import count

_MASK = 2**32 - 1


def _rotate(bits: int, shift: int) -> int:
    return (bits << shift | bits >> 32 - shift) & _MASK


def _spark_hash(number: int) -> int:
    """Murmur3 of one int with seed 42, as Spark's `hash` gives it."""
    bits = _rotate(42 ^ _rotate(number * 0xCC9E2D51 & _MASK, 15) * 0x1B873593 & _MASK, 13)
    bits = (bits * 5 + 0xE6546B64) & _MASK ^ 4
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ bits >> shift) * factor & _MASK
    return bits - (bits >> 31 << 32)


def task_addresses(n_tasks: int) -> list[int]:
    """For each partition of `repartition(n_tasks, column)`, an int that lands in it."""
    addresses: dict[int, int] = {}
    numbers = count()
    while len(addresses) < n_tasks:
        number = next(numbers)
        addresses.setdefault(_spark_hash(number) % n_tasks, number)
    return [addresses[task] for task in range(n_tasks)]
