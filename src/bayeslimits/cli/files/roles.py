"""The outcome and the covariates, from their cells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeslimits.cli.files.cells import NumberFormat
from bayeslimits.cli.files.checks import check_finite
from bayeslimits.cli.files.table import Table, clean_name, listing

Task = Literal["regression", "classification"]

_NEGATIVE_LABELS = frozenset({"control", "controls", "ctrl", "healthy", "normal", "unaffected", "benign"})
_PLINK_MISSING = -9


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    target: str
    covariates: Sequence[str] = ()
    ids: Sequence[str] = ()
    outcome_ids: Sequence[str] = ()
    drop: Sequence[str] = ()
    task: Task | None = None
    positive: str | None = None
    fill_missing: bool = False

    def __post_init__(self) -> None:
        for name, count in Counter(self.named).items():
            if count > 1:
                raise ValueError(f"{name!r} is named twice among --target, --covariates, --id and --drop")

    @property
    def named(self) -> list[str]:
        """Every column of the feature file that has a role."""
        return [self.target, *self.covariates, *self.ids, *self.drop]


class Outcome(NamedTuple):
    """The outcome's values; for two classes these are 0 and 1, and ``classes`` has their labels."""

    values: NDArray[np.float64]
    classes: tuple[str, str] | None


def mark_missing(values: NDArray[Any], codes: Iterable[str]) -> None:
    """Replace, in place, the numbers that the user declared to mean "missing" by NaN."""
    numbers, _ = NumberFormat(decimal=None).parse(list(codes))
    for code in numbers[np.isfinite(numbers)].tolist():
        values[values == code] = np.nan


def read_outcome(table: Table, rows: Sequence[int], roles: Roles, plink: bool) -> Outcome:
    """The target column at ``rows``, with NaN where it is missing and that is allowed."""
    name = roles.target
    is_text = table.is_text(name) and roles.task != "regression"
    values, labels = _levels(table, rows, name) if is_text else (_numbers(table, rows, name, plink), [])
    if plink and not is_text and roles.task != "regression" and {0, 1, 2} == set(values[~np.isnan(values)]):
        values[values == 0] = np.nan  # Among PLINK's case-control codes, 0 means missing too.
    check_finite(table, rows, [name], values[:, None])
    missing = np.flatnonzero(np.isnan(values))
    if missing.size and not roles.fill_missing:
        raise ValueError(
            f"{table.source}: the target {name!r} is missing at {listing(table.place(rows[i]) for i in missing)}. "
            "With --fill-missing such samples are left out"
        )

    levels, first, counts = np.unique(values[~np.isnan(values)], return_index=True, return_counts=True)
    cells = [table.aside[name][row] for row in np.asarray(rows)[~np.isnan(values)][first]]
    if len(levels) < 2:
        found = f"is {cells[0]!r} in every sample" if cells else "has no values"
        raise ValueError(f"{table.source}: the target {name!r} {found}, so there is nothing to learn")
    if len(levels) > 2 and (is_text or roles.task == "classification" or roles.positive is not None):
        tally = listing(f"{cell!r} ({count})" for cell, count in zip(cells, counts, strict=True))
        rarest = table.place(np.asarray(rows)[~np.isnan(values)][first[counts.argmin()]])
        raise ValueError(
            f"{table.source}: the target {name!r} must hold numbers or two classes, but has {len(levels)}: "
            f"{tally}. The rarest is first at {rarest}"
        )
    if len(levels) > 2 or roles.task == "regression":
        return Outcome(values, None)
    labels = labels or [
        cell if cell.isalpha() else f"{level:.15g}" for cell, level in zip(cells, levels, strict=True)
    ]
    positive = _positive_class(labels, roles.positive)
    binary = np.where(np.isnan(values), np.nan, values == levels[positive])
    return Outcome(binary, (labels[1 - positive], labels[positive]))


def _positive_class(labels: list[str], chosen: str | None) -> int:
    """The class that effects point towards: the later in order, unless that one names the controls."""
    if chosen is None:
        return 0 if labels[1].casefold() in _NEGATIVE_LABELS else 1
    if chosen not in labels:
        raise ValueError(f"--positive must be {labels[0]!r} or {labels[1]!r}, got {chosen!r}")
    return labels.index(chosen)


def covariate_columns(
    table: Table, rows: Sequence[int] | NDArray[np.intp], name: str, plink: bool
) -> tuple[list[str], NDArray[np.float64]]:
    """Names and values of a covariate; one of text gets an indicator for each level after the first."""
    if not table.is_text(name):
        return [name], _numbers(table, rows, name, plink)[:, None]
    codes, labels = _levels(table, rows, name)
    if 2 * len(labels) > len(rows):
        raise ValueError(
            f"{table.source}: the covariate {name!r} has {len(labels)} different texts in {len(rows)} samples "
            f"({listing(map(repr, labels), 3)}), too many to adjust for"
        )
    indicators = np.where(np.isnan(codes[:, None]), np.nan, codes[:, None] == np.arange(1, len(labels)))
    return [f"{name}={label}" for label in labels[1:]], indicators


def _numbers(table: Table, rows: Any, name: str, plink: bool) -> NDArray[np.float64]:
    values = table.numbers(name)[rows]
    mark_missing(values, table.number_format.missing)
    if plink:
        values[values == _PLINK_MISSING] = np.nan
    return values


def _levels(table: Table, rows: Any, name: str) -> tuple[NDArray[np.float64], list[str]]:
    """Each cell's place among the sorted labels, with NaN where missing, and those labels."""
    cells = [clean_name(table.aside[name][row]) for row in rows]
    labels = sorted({cell for cell in cells if not table.number_format.is_missing(cell)})
    spellings: dict[str, str] = {}
    for label in labels:
        if (other := spellings.setdefault(label.casefold(), label)) != label and len(labels) > 2:
            place = table.place(rows[cells.index(min(label, other, key=cells.count))])
            raise ValueError(f"{table.source}, {place}: column {name!r} has both {other!r} and {label!r}")
    codes = {label: code for code, label in enumerate(labels)}
    return np.array([codes.get(cell, np.nan) for cell in cells], dtype=float), labels
