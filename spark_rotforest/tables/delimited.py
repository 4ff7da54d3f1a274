"""Parsing CSV and TSV on the executors, strictly: Spark's own reader pads, cuts and garbles without a word."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.text.shapes import fold
from spark_rotforest.tables.layout import HEAD_LINES, Header, find_header
from spark_rotforest.tables.origin import BLOCK, FILE, ROW, file_name

LINE = "rotforest line"

_END_MARK = "\x1eend"
_LONGEST_QUOTE = 64 << 20


class Decoder:
    """Turns a file's lines into text, and counts them for messages."""

    def __init__(self, file: str, encoding: str, is_start: bool = True) -> None:
        self._file, self._encoding, self._is_start = file, encoding, is_start
        self._decoder, self.n_lines = codecs.getincrementaldecoder(encoding)(), 0

    def place(self, n_more_lines: int) -> str:
        """Only the first piece of a file knows its line numbers."""
        return f"{self._file}, line {self.n_lines + n_more_lines + 1:,}" if self._is_start else self._file

    def decode(self, lines: list[bytes]) -> str:
        content = b"\n".join([*lines, b""])
        try:
            return self._decoder.decode(content)
        except UnicodeError as error:
            place = self.place(content.count(b"\n", 0, getattr(error, "start", 0)))
            raise InputError(
                f"{place}: the text is not {self._encoding}. Save the file as UTF-8, or name its encoding, "
                "such as --encoding cp1252 or --encoding utf-16."
            ) from None


@dataclass(frozen=True)
class Parser:
    header: Header
    names: list[str]  # without the blank columns at the end
    constants: list[str]  # columns that a partitioned folder's names give
    wanted: list[str]
    encoding: str
    skipped: Any  # an accumulator of ragged rows, or None to refuse them
    quotes: str | None = None  # the value of --quotes
    left_out: frozenset[tuple[str, int, int]] = frozenset()  # rows, by their ORIGIN

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """From lines of bytes to columns of text."""
        for key, runs in groupby(self._runs(batches), lambda run: run.drop_columns(LINE).slice(0, 1).to_pylist()[0]):
            n_rows = 0
            for table in self._parse_piece(
                (run[LINE].to_pylist() for run in runs), file_name(key[FILE]), key[BLOCK] == 0
            ):
                for batch in table.to_batches():
                    kinds = {**dict.fromkeys([*self.constants, FILE], pa.string()), BLOCK: pa.int64()}
                    same = [pa.repeat(pa.scalar(key[name], kind), len(batch)) for name, kind in kinds.items()]
                    rows = pa.array(np.arange(n_rows, n_rows + len(batch)))
                    whole = pa.record_batch([*batch.columns, *same, rows], [*self.names, *kinds, ROW])
                    unwanted = [row for *piece, row in self.left_out if piece == [key[FILE], key[BLOCK]]]
                    yield whole.filter(~np.isin(rows, unwanted)) if unwanted else whole
                    n_rows += len(batch)

    @staticmethod
    def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Cut the batches where one piece of a file ends and another starts."""
        for batch in (batch for batch in batches if len(batch)):
            changes = pc.or_(*(pc.not_equal(batch[name][1:], batch[name][:-1]) for name in (FILE, BLOCK)))
            cuts = np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1
            yield from (batch[start:end] for start, end in pairwise([0, *cuts.tolist(), len(batch)]))

    def _parse_piece(self, chunks: Iterable[list[bytes]], file: str, needs_header: bool) -> Iterator[pa.Table]:
        decoder, pending = Decoder(file, self.encoding, needs_header), ""
        for lines in chain(chunks, [None]):
            pending += "\n" if lines is None else decoder.decode(lines)
            if needs_header and lines is not None and pending.count("\n") < HEAD_LINES:
                continue
            if needs_header and (end := self._header_end(pending, file)):
                decoder.n_lines += pending.count("\n", 0, end)
                pending, needs_header = pending[end:], False
            whole = pending.rfind("\n") + 1
            table = self._parse(pending[:whole], decoder)
            if table is not None:
                decoder.n_lines += pending.count("\n")
                pending = pending[whole:]
                yield table
            elif lines is None or len(pending) > _LONGEST_QUOTE:
                start = max(pending.rfind(f'{before}"') for before in (self.header.delimiter, "\n"))
                opened = decoder.place(pending.count("\n", 0, start + 1))
                raise InputError(
                    f'{opened}: a quote (") near here is never closed. Close it, or add --quotes text to keep it.'
                )

    def _header_end(self, text: str, file: str) -> int:
        header = find_header(text, self.wanted, self.header.delimiter, self.quotes != "text")
        if header and list(map(fold, header.names)) != list(map(fold, self.header.names)):
            raise InputError(
                f"The header of {file} differs from the first file's. Give all files the same columns, in one order."
            )
        return header.end if header else 0

    def _parse(self, text: str, decoder: Decoder) -> pa.Table | None:
        """None if the text ends inside a quote."""
        delimiter, width, odd = self.header.delimiter, len(self.header.names), list[Any]()
        text = re.sub(f'(?<={re.escape(delimiter)}) +(?=")', "", text) if self.header.is_padded else text
        last = _END_MARK + delimiter * width  # one cell too many, so it is reported unless a quote swallows it
        content, names = (text + last).encode(), [str(place) for place in range(width)]

        def note(row: Any) -> str:
            odd.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=False if self.quotes == "text" else '"',
                newlines_in_values=True,
                invalid_row_handler=note,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        if not odd or odd.pop().text != last:
            return None
        ragged = [row for row in odd if row.text.replace(delimiter, "").strip()]
        if self.quotes is None and '"' in text and len(table) + len(odd) < max(map(text.count, "\r\n")):
            self._refuse_swallowed_rows(table, text, [row.text for row in ragged], decoder)
        if ragged and self.skipped is None:
            line = decoder.place(("\n" + text).count("\n", 0, ("\n" + text).find("\n" + ragged[0].text)))
            raise InputError(
                f"{line}: the row {ragged[0].text[:80]!r} has {ragged[0].actual_columns} cell(s), but the header has "
                f"{width}. Mend it, check --delimiter, or add --skip-ragged to leave such rows out."
            )
        if ragged:
            self.skipped.add(len(ragged))
        return self._without_blanks(table, decoder)

    def _refuse_swallowed_rows(self, table: pa.Table, text: str, ragged: list[str], decoder: Decoder) -> None:
        spanning = (column.filter(pc.match_substring_regex(column, r"[\r\n]")).to_pylist() for column in table.columns)
        for cell in filter(self._looks_like_rows, chain(ragged, *spanning)):
            lines = cell.splitlines(keepends=True)
            start = text.find(cell if cell in ragged else '"' + lines[0].partition('"')[0])
            place = decoder.place(text.count("\n", 0, max(start, 0)))
            raise InputError(
                f'{place}: a quote (") here makes one cell of {len(lines):,} lines that look like rows. '
                "Add --quotes text if quotes are text, or --quotes enclose if the cell really spans lines."
            )

    def _looks_like_rows(self, cell: str) -> bool:
        """Two stray quotes make one cell of the rows between them, which has a row's separators for each line break."""
        delimiter, width, n_breaks = self.header.delimiter, len(self.header.names), len(re.findall(r"[\r\n]+", cell))
        separator = re.escape(delimiter) + ("" if self.header.is_padded or delimiter == "\t" else "(?! )")  # not prose
        n_filled = sum(bool(part.strip()) for part in re.split(rf"{separator}|[\r\n]", cell))
        if width == 1 or not n_breaks or (n_filled < 3 and not cell.startswith((delimiter, "\r", "\n"))):
            return False
        return n_breaks <= len(re.findall(separator, cell)) / (width - 1) < 2 * n_breaks + 1

    def _without_blanks(self, table: pa.Table, decoder: Decoder) -> pa.Table:
        def is_blank(column: pa.Array) -> pa.Array:
            return pc.utf8_is_space(column).fill_null(True)

        if any(not pc.all(is_blank(column), min_count=0).as_py() for column in table.columns[len(self.names) :]):
            raise InputError(
                f"{decoder.place(0)} or below: there are values past the header's last name. Name their column."
            )
        table = table.select(range(len(self.names)))
        if not pc.any(is_blank(table.column(0))).as_py():
            return table
        return table.filter(pc.invert(reduce(pc.and_, map(is_blank, table.columns))))
