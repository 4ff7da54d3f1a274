"""Deciding how to read each column of text, and refusing to guess where it is ambiguous."""

import pickle
from collections.abc import Mapping, Sequence
from functools import partial

from spark_rotforest.core.data.schema import Kind, Task
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.tables.options import ReadOptions
from spark_rotforest.tables.reading import InputTable
from spark_rotforest.tables.task import MOST_OBVIOUS_CLASSES
from spark_rotforest.tables.text.conversion import Reading
from spark_rotforest.tables.text.profiles import Profile, profile_batches
from spark_rotforest.tables.text.shapes import DATES, NUMBERS, Shape

_FAMILIES = {Kind.NUMBER: NUMBERS, Kind.DATE: DATES, Kind.TIMESTAMP: DATES}


class Survey:
    """One pass over some text columns, and what follows from it."""

    def __init__(
        self, table: InputTable, options: ReadOptions, missing: Mapping[str, Sequence[str]], doubts_points: bool = False
    ) -> None:
        """`missing` gives each column's spellings of a missing cell; `doubts_points`, whether 1.234 may mean 1234."""
        self._doubts_points = doubts_points or bool(table.parser and table.parser.header.delimiter == ";")
        self._options, self._missing = options, missing
        self.n_rows, self.profiles = 0, {name: Profile() for name in missing}
        if not missing:
            return
        for (cell,) in table.map(list(missing), partial(profile_batches, missing=missing), "profiles binary").collect():
            n_rows, profiles = pickle.loads(cell)
            self.n_rows += n_rows
            self.profiles = {name: total + profiles[name] for name, total in self.profiles.items()}
        if table.parser and table.parser.skipped is not None:
            log.warning(f"leaving out {table.parser.skipped.value:,} ragged row(s)")

    def label_kind(self, name: str, task: Task | None, n_labels: int) -> Kind:
        profile = self.profiles[name]
        if profile.count([Shape.BOOLEAN]) == profile.count():
            return Kind.BOOLEAN
        if task == Task.REGRESSION or profile.count(NUMBERS - {Shape.PADDED}) == profile.count():
            return Kind.NUMBER
        if task == Task.MULTILABEL or n_labels > 1:
            return Kind.NUMBER if self.infer_kind(name) == Kind.NUMBER else Kind.BOOLEAN
        # A stray word must not turn a quantity into thousands of classes.
        is_many = len(profile.sample.codes) > MOST_OBVIOUS_CLASSES or profile.count([Shape.POINT]) > profile.count() / 2
        is_quantity = task is None and is_many and not profile.count([Shape.PADDED])
        return Kind.NUMBER if is_quantity and self.infer_kind(name) == Kind.NUMBER else Kind.CATEGORY

    def infer_kind(self, name: str) -> Kind:
        """A column that is mostly numbers or dates is taken for such, so that `reading` names its stray words."""
        profile = self.profiles[name]
        n_known = profile.count()
        if profile.count([Shape.BOOLEAN]) == n_known:
            return Kind.BOOLEAN
        if (
            profile.count([Shape.PADDED])
            and profile.count([Shape.PADDED, Shape.WHOLE]) == n_known
            and profile.is_identifier(self.n_rows)
        ):
            return Kind.CATEGORY
        for kind, shapes in (
            (Kind.NUMBER, {*NUMBERS, Shape.DECORATED}),
            (Kind.TIMESTAMP if profile.has_times else Kind.DATE, {*DATES, Shape.ODD_DATE}),
        ):
            if 2 * profile.count(shapes) >= n_known or profile.distinct_share(shapes) >= 2 / 3:
                return kind
        return Kind.CATEGORY

    def reading(self, name: str, kind: Kind, remedy: str, levels: tuple[str, ...] = ()) -> Reading:
        """`remedy` adds to the advice for a text that is not of this kind."""
        profile = self.profiles[name]
        for shape in profile.counts.keys() - _FAMILIES.get(kind, set(Shape)):
            text, file = profile.examples[shape]
            wanted = "plain number" if kind == Kind.NUMBER else "date like 2024-01-31"
            raise InputError(
                f"{file}, column {name!r}: {text[:80]!r} is not a {wanted}. "
                f"Mend it, or name it in --missing if it marks a gap{remedy}."
            )
        decimal = self._decimal(name) if kind == Kind.NUMBER else "."
        day_first = kind in (Kind.DATE, Kind.TIMESTAMP) and self._day_first(name)
        return Reading(name, kind, tuple(self._missing[name]), decimal, day_first, levels)

    def _decimal(self, name: str) -> str:
        profile, given = self.profiles[name], {".": Shape.POINT, ",": Shape.COMMA}.get(self._options.decimal or "")
        shape = self._settle(name, (Shape.POINT, Shape.COMMA), NUMBERS, given, "decimal mark")
        doubts = [Shape.COMMA_OR_THOUSANDS] + ([Shape.POINT_OR_THOUSANDS] if self._doubts_points else [])
        for doubt in doubts:
            if shape is None and profile.counts[doubt]:
                text, file = profile.examples[doubt]
                raise InputError(
                    f"{file}, column {name!r}: the mark in {text!r} may be a decimal mark or may set off thousands. "
                    "Add --decimal . or --decimal , to say which mark is the decimal one."
                )
        return "," if shape == Shape.COMMA else "."

    def _day_first(self, name: str) -> bool:
        given = {"day-first": Shape.DAY_FIRST, "month-first": Shape.MONTH_FIRST}.get(self._options.date_order or "")
        shape = self._settle(name, (Shape.DAY_FIRST, Shape.MONTH_FIRST), DATES, given, "order of day and month")
        if shape is None and self.profiles[name].counts[Shape.DAY_OR_MONTH_FIRST]:
            text, file = self.profiles[name].examples[Shape.DAY_OR_MONTH_FIRST]
            raise InputError(
                f"{file}, column {name!r}: {text!r} may have its day or its month first. "
                "Add --date-order day-first or --date-order month-first."
            )
        return shape == Shape.DAY_FIRST

    def _settle(
        self, name: str, rivals: tuple[Shape, Shape], family: set[Shape], given: Shape | None, what: str
    ) -> Shape | None:
        """Which of two conventions a column follows: by its flag, by its own cells, or by its neighbours'."""
        profile = self.profiles[name]
        own = [shape for shape in rivals if profile.counts[shape] and shape != given]
        if len(own) + bool(given) > 1:
            text, file = profile.examples[own[-1]]
            other = "the flag gives" if given else f"{profile.examples[own[0]][0]!r} has"
            raise InputError(f"{file}, column {name!r}: {text!r} has another {what} than {other}. Use one throughout.")
        if given or own:
            return given or own[0]
        neighbours = (each for each in self.profiles.values() if each.count(family) == each.count())
        found = {shape for each in neighbours for shape in rivals if each.counts[shape]}
        return found.pop() if len(found) == 1 else None
