"""Columns that say where a row came from, for messages and for keeping the input's order."""

from urllib.parse import unquote

FILE, BLOCK, ROW = ORIGIN = ("rotforest file", "rotforest block", "rotforest row")


def file_name(uri: str) -> str:
    return unquote(uri.removeprefix("file://").removeprefix("file:"))
