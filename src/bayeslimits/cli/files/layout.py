"""Finding the header among the first rows of a text file or worksheet."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from bayeslimits.cli.files.cells import NumberFormat
from bayeslimits.cli.files.table import ROW_NAMES, Request, clean_name, default_names

_INSPECTED_COLUMNS = 40


class Row(NamedTuple):
    """The cells of a row that is not empty, and its number in the file."""

    position: int
    cells: list[str]


class Layout(NamedTuple):
    """The columns' names, and how many of the first rows are titles and how many precede the data."""

    names: list[str]
    titles: int
    data_start: int


def body(rows: Sequence[Row]) -> Sequence[Row]:
    """The later half of the first rows, which lies below any title and header."""
    return rows[len(rows) // 2 :]


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells in a row of data."""
    return max(statistics.multimode(len(row.cells) for row in body(rows)))


def inspected(width: int) -> list[int]:
    """Enough columns, the last included, to tell numbers from text in a table of any width."""
    return [*range(0, width - 1, width // _INSPECTED_COLUMNS + 1), width - 1]


def names_a_column(row: Row, request: Request) -> bool:
    """Whether the row holds a name that the user gave, or that of an ID."""
    return any(map(request.mentions, _names(row)))


def find_layout(rows: Sequence[Row], request: Request, ragged: bool) -> Layout:
    """Locate the header; with ``ragged``, rows leave out their last cells when those are empty."""
    width = max(len(row.cells) for row in body(rows)) if ragged else usual_width(rows)
    numeric = [column for column in inspected(width) if _is_numeric(body(rows), column)]
    usual_filled = statistics.median(_filled(row) for row in body(rows))

    candidates = []
    for index, row in enumerate(rows):
        is_wide, is_named = 2 * _filled(row) > usual_filled, names_a_column(row, request)
        if is_wide and numeric and not is_named and not _has_text(row, numeric):
            break
        if is_wide:
            fits = ragged or abs(len(row.cells) - width) <= 1
            candidates.append(((fits, is_named, min(_filled(row), width - 1), -index), index))
        if is_named and is_wide and not _has_text(row, numeric) and numeric:
            break  # A header of numbers, such as wavelengths; a later row may hold the same number.
    if not candidates:
        start = next((i for i, row in enumerate(rows) if not _has_text(row, [0, *numeric])), 0)
        start = min(start, next(i for i, row in enumerate(rows) if 2 * _filled(row) > usual_filled))
        return Layout(default_names(width, request), start, start)

    _, header = max(candidates)
    names = _names(rows[header])
    data = [row.cells for row in rows[header + 1 :]]
    # R's write.table gives the row names no header cell at all.
    if not ragged and len(names) > 1 and all(len(cells) == len(names) + 1 for cells in data):
        names = ["", *names] if any(cells[-1].strip() for cells in data) else names
    if names[0] in ("", "Unnamed: 0") and any(cells[0].strip() for cells in data):
        names[0] = ROW_NAMES
    return Layout(names, header, header + 1)


def _names(row: Row) -> list[str]:
    first, *others = row.cells
    if first == "#":  # NumPy's savetxt writes the header as a comment.
        first, *others = others or [""]
    return list(map(clean_name, [first.removeprefix("# "), *others]))


def _filled(row: Row) -> int:
    return len(row.cells) - list(map(str.strip, row.cells)).count("")


def _is_numeric(rows: Sequence[Row], column: int) -> bool:
    cells = [row.cells[column] for row in rows if column < len(row.cells)]
    return 2 * sum(map(NumberFormat.resembles_number, cells)) > len(cells)


def _has_text(row: Row, columns: Sequence[int]) -> bool:
    cells = (row.cells[column] for column in columns if column < len(row.cells))
    return not all(NumberFormat.resembles_number(cell) or NumberFormat().is_missing(cell) for cell in cells)
