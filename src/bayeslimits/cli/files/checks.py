"""Cells and rows that would otherwise spoil a fit unnoticed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeslimits.cli.files.table import ROW_NAMES, Rows, Table, listing

_SUMMARY_LABELS = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})


def check_finite(table: Table, rows: Rows, names: Sequence[str], values: NDArray[Any]) -> None:
    """Refuse an infinite cell; ``rows`` are the table's rows that ``values`` came from."""
    if (infinite := np.isinf(values)).any():
        row, column = divmod(int(infinite.argmax()), values.shape[1])
        raise ValueError(f"{table.source}, {table.place(rows[row])}: column {names[column]!r} is infinite")


def check_complete(
    table: Table, rows: Rows, names: Sequence[str], values: NDArray[Any], fill: bool
) -> list[str]:
    """Refuse missing cells or, if they are to be filled, return a note that counts them."""
    missing = np.isnan(values)
    columns = np.flatnonzero(missing.any(axis=0)).tolist()
    if not columns:
        return []
    count = f"{np.count_nonzero(missing):,} missing cell(s)"
    if fill:
        return [
            f"Filled {count} with their column's mean, in {listing((repr(names[c]) for c in columns), 3)}."
        ]
    first_rows = missing.argmax(axis=0).tolist()
    places = listing(f"{names[c]!r} ({table.place(rows[first_rows[c]])})" for c in columns)
    raise ValueError(
        f"{table.source} has {count}, in {places}. Give --fill-missing to use each column's mean there, "
        "or leave columns out with --drop"
    )


def check_rows_are_samples(table: Table, ids: Sequence[str]) -> None:
    """Refuse a row of totals, and row names that are really a feature without a name."""
    last = len(table.positions) - 1
    labels = [table.aside[name][last] for name in table.aside if name in ids or name == ROW_NAMES]
    if any(label.casefold().rstrip(":") in _SUMMARY_LABELS for label in labels) or _ends_in_totals(
        table.features
    ):
        raise ValueError(
            f"{table.source}, {table.place(last)} sums up the rows above it and is no sample; remove it"
        )
    if ROW_NAMES in table.aside and ROW_NAMES not in ids:
        values, unreadable = table.number_format.parse(table.aside[ROW_NAMES])
        repeats = 2 * len(set(table.aside[ROW_NAMES])) <= len(values)
        if repeats or (not unreadable and np.any(np.abs(values - np.round(values)) > 0)):
            raise ValueError(
                f"{table.source}: the header has no name for column 1, whose values are not row names"
            )


def _ends_in_totals(features: NDArray[Any]) -> bool:
    if len(features) < 5 or features.shape[1] < 3:
        return False
    above, last = features[:-1, :1000], features[-1, :1000]
    with np.errstate(all="ignore"):
        return bool(np.count_nonzero(last) >= 3 and np.allclose(above.sum(axis=0), last, rtol=1e-3, atol=0))
