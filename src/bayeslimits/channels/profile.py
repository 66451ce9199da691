"""The shape of a function of z: its breaks, its turning points and its inverse."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from bayeslimits.numerics import Floats
from bayeslimits.numerics.breaks import find_breaks
from bayeslimits.numerics.piecewise import Piecewise
from bayeslimits.results import AccuracyError


def reach_for(deviation: float) -> float:
    """How far out z matters when it has this standard deviation; rounded up, so that shapes are reused."""
    return float(2 ** np.ceil(np.log2(14 * deviation)))


class Profile:
    """A function studied on [-reach, reach]."""

    def __init__(self, function: Callable[[Floats], Floats], reach: float, kinks: Sequence[float]) -> None:
        self.function, self.reach = function, reach
        declared = np.array([kink for kink in kinks if abs(kink) < reach])
        self._ends = ends = np.union1d(declared, [-reach, reach])
        # Most features are of order one, whatever the scale of z.
        zooms = reach / 32.0 ** np.arange(1, np.log2(max(reach, 1)) / 5 - 0.1) * np.e / 3
        start = np.union1d(ends, np.append(zooms, -zooms))
        try:
            found = find_breaks(lambda z: [function(z)], start, max(1024 // len(start), 8), 1e-12)
        except AccuracyError:
            raise AccuracyError(
                f"the function is too rough to integrate for |z| < {reach:g}: compute it in double precision, "
                "list its kinks and jumps in kinks, and give any randomness through the randomness argument"
            ) from None
        new = np.abs(found[:, None] - ends).min(axis=1) > 1e-9 * reach
        #: Kinks and jumps, declared or found.
        self.breaks = np.union1d(declared, found[new])
        self._dense = np.unique(np.linspace(start[:-1], start[1:], max(8192 // len(start), 16)))

    @cached_property
    def edges(self) -> Floats:
        """Edges between which the function is monotone and near a polynomial."""
        z = np.union1d(self._dense, self.breaks)
        values = self.function(z)
        changes = np.diff(values)
        moving = np.flatnonzero(
            np.abs(changes) > 1e-13 * np.abs(values[1:]) + 1e-15 * np.median(np.abs(values))
        )
        turns = moving[1:][np.diff(np.sign(changes[moving])) != 0]
        extremes, step = z[turns], (z[turns + 1] - z[turns - 1]) / 2
        for _ in range(8):
            nearby = extremes[:, None] + step[:, None] * np.linspace(-1, 1, 17)
            heights = self.function(nearby) * np.sign(changes[turns, None])
            extremes, step = nearby[np.arange(len(turns)), heights.argmin(axis=1)], step / 8
        sharp = np.union1d(self.breaks, self._ends)
        apart = np.abs(extremes[:, None] - sharp).min(axis=1) > 1e-7 * self.reach
        #: Breaks, turning points and the two ends.
        self.corners = np.union1d(sharp, extremes[apart])
        size = np.median(np.abs(values - np.median(values))) + 1e-3 * np.ptp(
            values[np.abs(z) < self.reach / 8]
        )
        return Piecewise.fit(
            lambda points: [self.function(points)],
            self.corners,
            1e-6,
            scale=lambda _, largest: np.maximum(largest, size),
            closed=True,
            narrowest=1e-9 * self.reach,
        ).edges

    @property
    def landmarks(self) -> tuple[Floats, Floats]:
        """Places where the function changes fast, and the width of each change (zero at a break)."""
        widths = np.diff(self.edges)
        narrow = widths < self.reach / 32
        centres = self.edges[:-1][narrow] + widths[narrow] / 2
        return np.append(self.breaks, centres), np.append(np.zeros(len(self.breaks)), widths[narrow] / 8)

    @cached_property
    def _monotone_tables(self) -> list[tuple[Floats, Floats]]:
        """For each stretch between corners: increasing values, and the z where they are taken."""
        fine = np.union1d(self._dense, np.linspace(self.edges[:-1], self.edges[1:], 64))
        tables = []
        for lower, upper in pairwise(self.corners):
            z = np.concatenate([[lower], fine[(fine > lower) & (fine < upper)], [upper]])
            inward = 1e-13 * (upper - lower) + 4 * np.spacing(max(abs(lower), abs(upper)))
            values = self.function(np.clip(z, lower + inward, upper - inward))
            order = slice(None, None, 1 if values[-1] >= values[0] else -1)
            tables.append((np.maximum.accumulate(values[order]), z[order]))
        return tables

    def inverses(self, values: Floats) -> Iterator[Floats]:
        """For each monotone stretch, roughly the z in it where the function is nearest to ``values``."""
        return (np.interp(values, *table) for table in self._monotone_tables)
