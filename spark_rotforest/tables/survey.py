"""One pass over a table's text, which shows how each column is written."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.schema import Kind
from spark_rotforest.core.errors import log
from spark_rotforest.core.preprocessing.inference import infer_spelling, shared_spelling
from spark_rotforest.core.preprocessing.profiles import Profile, profile_quickly
from spark_rotforest.core.text.parsing import Spelling, UnclearTextError
from spark_rotforest.core.text.shapes import Shape
from spark_rotforest.tables.conversion import with_remedy
from spark_rotforest.tables.origin import BLOCK, FILE, ROW, file_name
from spark_rotforest.tables.reading import InputTable
from spark_rotforest.tables.totals import MOST_FOOT_ROWS, FileEnd, foot_rows


@dataclass
class Survey:
    profiles: dict[str, Profile]
    n_rows: int = 0
    files: dict[tuple[str, Shape | None], str] = field(default_factory=dict)  # where a column's example of a shape is
    ends: dict[str, FileEnd] = field(default_factory=dict)  # of each file

    def add(self, other: "Survey") -> None:
        self.profiles = {name: total + other.profiles[name] for name, total in self.profiles.items()}
        self.n_rows, self.files = self.n_rows + other.n_rows, other.files | self.files
        self.ends |= {
            file: self.ends[file].merge(end) if file in self.ends else end for file, end in other.ends.items()
        }

    @cached_property
    def shared(self) -> Spelling:
        return shared_spelling(self.profiles.values())

    def settle(
        self, name: str, kind: Kind, given: Spelling, learnt: Spelling, doubts_points: bool, remedy: str
    ) -> Spelling:
        """A column's spelling: by the flags, its own cells, its neighbours', or else what the model learnt.

        `remedy` adds to the advice for a text that is not of this kind.
        """
        # Programs write decimal points, so a model's decimal comma does not settle a file that shows none.
        is_doubtful = learnt.decimal == "," and Shape.POINT_OR_THOUSANDS in self.profiles[name].examples
        decimal = self.shared.decimal or (None if is_doubtful else learnt.decimal)
        day_first = learnt.day_first if self.shared.day_first is None else self.shared.day_first
        fallback = replace(learnt, decimal=decimal, day_first=day_first)
        try:
            return infer_spelling(self.profiles[name], kind, given, fallback, doubts_points or is_doubtful)
        except UnclearTextError as error:
            raise with_remedy(error, file_name(self.files[name, error.shape]), name, remedy) from None


def take_survey(table: InputTable, missing: Mapping[str, Sequence[str]], drops_totals: bool) -> Survey:
    """`missing` gives the columns to profile, each with its markers. With `drops_totals`, the table loses those."""
    survey = _run(table, missing)
    if not table.parser:
        return survey
    if table.parser.skipped is not None:
        log.warning(f"leaving out {table.parser.skipped.value:,} ragged row(s)")
    feet = {file: foot_rows(end, survey.profiles) for file, end in survey.ends.items() if drops_totals}
    for file, rows in (each for each in feet.items() if each[1]):
        which = (
            f"{len(rows)} rows of {file_name(file)}, which hold"
            if rows[1:]
            else f"row of {file_name(file)}, which holds"
        )
        table.notes.append(f"Left out the last {which} the totals of its columns.")
    totals = [(file, *position) for file, rows in feet.items() for position in rows]
    table.parser = replace(table.parser, left_out=frozenset(totals))
    return _run(table, missing) if totals else survey


def _run(table: InputTable, missing: Mapping[str, Sequence[str]]) -> Survey:
    survey = Survey(dict.fromkeys(missing, Profile()))
    if missing:
        for (part,) in table.map(list(missing), partial(_survey_batches, missing=missing), "survey binary").collect():
            survey.add(pickle.loads(part))
    return survey


def _survey_batches(
    batches: Iterable[pa.RecordBatch], missing: Mapping[str, Sequence[str]]
) -> Iterator[pa.RecordBatch]:
    survey = Survey(dict.fromkeys(missing, Profile()))
    for batch in (batch for batch in batches if len(batch)):
        profiles = {name: profile_quickly(batch[name], markers) for name, markers in missing.items()}
        last = batch[-MOST_FOOT_ROWS:].select([*missing, FILE, BLOCK, ROW]).to_pylist()
        file, rows = last[0][FILE], {(row[BLOCK], row[ROW]): [row[name] for name in missing] for row in last}
        end = FileEnd(rows, len(batch), np.array([profile.sums for profile in profiles.values()]))
        files = {(name, shape): file for name, profile in profiles.items() for shape in (*profile.examples, None)}
        survey.add(Survey(profiles, len(batch), files, {file: end}))
    yield pa.record_batch({"survey": [pickle.dumps(survey)]})
