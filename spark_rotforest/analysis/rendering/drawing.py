"""Matplotlib figures as inline SVG, in which names stay text."""

import io
import warnings
from collections.abc import Callable
from html import escape

from matplotlib import style
from matplotlib.figure import Figure

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "rotforest",  # the same results give the same page
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": "cycler(color=['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9'])",
    "legend.frameon": False,
}


def as_svg(plot: Callable[[Figure], object], title: str) -> str:
    # The browser draws the text, so it does not matter that Matplotlib's font lacks a glyph.
    with style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore", category=UserWarning):
        plot(figure := Figure(figsize=(4.7, 3.3), layout="constrained"))
        figure.savefig(
            text := io.StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return f'<svg role="img" aria-label="{escape(title)}"' + text.getvalue().partition("<svg")[2]
