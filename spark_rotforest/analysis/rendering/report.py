"""Results that show themselves as text, as plain data, as one HTML page and in a notebook."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Any

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.model.description import aligned, printable
from spark_rotforest.core.model.saving.folders import local_path

_STYLE = """
.rotforest{font:15px/1.45 system-ui,sans-serif;color:#1d2733;background:#fff}
.rotforest{max-width:1060px;margin:auto;padding:8px 20px}
.rotforest h1{font-size:26px;margin:18px 0 4px;overflow-wrap:anywhere}
.rotforest h2{font-size:18px;margin:28px 0 4px;padding-top:14px;border-top:1px solid #dde3ea}
.rotforest p{color:#4d5b6a;margin:4px 0 10px;overflow-wrap:anywhere}
.rotforest .parts{display:flex;flex-wrap:wrap;gap:12px 28px;align-items:flex-start}
.rotforest .parts>div{max-width:100%;overflow-x:auto}
.rotforest svg{max-width:100%;height:auto}
.rotforest table{border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}
.rotforest th,.rotforest td{padding:3px 10px;text-align:right;border-bottom:1px solid #e8ecf1}
.rotforest td{white-space:pre}
.rotforest tr>:first-child{text-align:left;white-space:normal;overflow-wrap:break-word;max-width:320px}
"""


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    table: Sequence[Sequence[str]] = ()  # the first row is the header
    plots: Sequence[Callable[[Any], Any]] = ()  # each draws on a Matplotlib figure
    table_in_page: bool = True  # false where a plot says the same


class Report(ABC):
    def __init__(self, found: dict[str, Any]) -> None:
        self._results = found

    def __getitem__(self, key: str) -> Any:
        return self._results[key]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, which `json.dumps` takes. A figure that is undefined is None."""
        return copy.deepcopy(self._results)

    def to_html(self) -> str:
        """One page, which loads nothing and has no script."""
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{_text(next(self._sections()).title)}</title></head>\n<body>{self._repr_html_()}</body></html>\n"
        )

    def save_html(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        if (path := local_path(path)).exists() and not overwrite:
            raise InputError(f"{path} already exists. Choose another path, or pass overwrite=True.")
        path.write_text(self.to_html(), encoding="utf-8")

    def __repr__(self) -> str:
        parts = []
        for index, section in enumerate(self._sections()):
            if section.table or not index:
                table = aligned([list(map(printable, row)) for row in section.table], numbers_right=True)
                parts.append(
                    "\n".join(filter(None, [printable(section.title), fill(printable(section.note), 100), table]))
                )
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        from spark_rotforest.analysis.rendering.drawing import as_svg  # Matplotlib is slow to import

        parts = []
        for index, section in enumerate(self._sections()):
            pieces = [_table(section.table)] if section.table and section.table_in_page else []
            pieces += [as_svg(plot, section.title) for plot in section.plots]
            if index and not pieces:
                continue
            heading = "h2" if index else "h1"
            parts.append(f"<{heading}>{_text(section.title)}</{heading}><p>{_text(section.note)}</p>")
            parts.append(f'<div class="parts">{"".join(f"<div>{piece}</div>" for piece in pieces)}</div>\n')
        return f'<div class="rotforest tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>\n{"".join(parts)}</div>'

    @abstractmethod
    def _sections(self) -> Iterator[Section]:
        """The first is the heading of the whole."""


def figure(value: float | None, digits: str = ".4f") -> str:
    return "-" if value is None else format(value, digits)


def _text(text: str) -> str:
    return escape(printable(text))


def _table(rows: Sequence[Sequence[str]]) -> str:
    tags = ["th"] + ["td"] * (len(rows) - 1)
    lines = ("".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, rows, strict=True))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
