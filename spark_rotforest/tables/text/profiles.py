"""A mergeable account of the texts in a column."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.categories import Levels, codes_of
from spark_rotforest.tables.origin import FILE, file_name
from spark_rotforest.tables.text.shapes import Shape, clean, plain_numbers, shapes_of, without

_N_SAMPLED = 256
_FEWEST_IDENTIFIED = 20


@dataclass
class Profile:
    counts: Counter[Shape] = field(default_factory=Counter)
    examples: dict[Shape, tuple[str, str]] = field(default_factory=dict)  # a text, and its file
    has_times: bool = False
    # The distinct texts with the smallest codes: a fair sample of them, each with its full count.
    sample: Levels = field(default_factory=lambda: Levels(np.empty(0), np.empty(0), pa.array([], pa.string())))

    def __add__(self, other: "Profile") -> "Profile":
        sample = self.sample + other.sample
        sample = sample.take(np.arange(min(len(sample.codes), _N_SAMPLED)))
        return Profile(
            self.counts + other.counts, other.examples | self.examples, self.has_times or other.has_times, sample
        )

    def count(self, shapes: Iterable[Shape] = Shape) -> int:
        return sum(self.counts[shape] for shape in shapes)

    def distinct_share(self, shapes: Iterable[Shape]) -> float:
        """The share of the distinct texts that have these shapes."""
        found = shapes_of(self.sample.texts)
        return float(np.isin(found, [shape.value for shape in shapes]).sum() / max(len(found), 1))

    def is_identifier(self, n_rows: int) -> bool:
        """Whether nearly every row has a text of its own."""
        codes, counts = self.sample.codes, self.sample.counts
        # The sample can miss one very common text, but then the spacing of its codes shows too few distinct ones.
        n_distinct = len(codes) if len(codes) < _N_SAMPLED else _N_SAMPLED * 2**52 / codes[-1]
        return len(codes) >= max(_FEWEST_IDENTIFIED, 0.95 * counts.sum()) and n_distinct >= 0.75 * n_rows


def profile(raw: pa.Array, files: pa.Array, missing: Sequence[str]) -> Profile:
    texts = without(raw.cast(pa.string()), missing)
    head = texts[:64].drop_null()
    if plain_numbers(texts) is not None and (points := shapes_of(head) == Shape.POINT.value).any():
        example = head[int(points.argmax())].as_py(), file_name(files[0].as_py())
        return Profile(Counter({Shape.POINT: len(texts) - texts.null_count}), {Shape.POINT: example})
    cleaned = without(clean(texts), missing)
    distinct, counts = cleaned.drop_null().value_counts().flatten()
    shapes, counts, result = shapes_of(distinct), counts.to_numpy(), Profile()
    for value, first in zip(*np.unique(shapes, return_index=True), strict=True):
        file = files[pc.index(cleaned, distinct[first]).as_py()].as_py()
        result.counts[Shape(value)] = int(counts[shapes == value].sum())
        result.examples[Shape(value)] = distinct[first].as_py(), file_name(file)
    result.has_times = bool(pc.any(pc.match_substring(distinct, ":")).as_py())
    codes = codes_of(distinct)
    result.sample = Levels(codes, counts, distinct).take(np.argsort(codes)[:_N_SAMPLED])
    return result


def profile_batches(
    batches: Iterable[pa.RecordBatch], missing: Mapping[str, Sequence[str]]
) -> Iterator[pa.RecordBatch]:
    """One cell with the partition's row count and a profile of each column in `missing`."""
    n_rows, profiles = 0, {name: Profile() for name in missing}
    for batch in (batch for batch in batches if len(batch)):
        n_rows += len(batch)
        for name, spellings in missing.items():
            profiles[name] += profile(batch[name], batch[FILE], spellings)
    yield pa.record_batch({"profiles": [pickle.dumps((n_rows, profiles))]})
