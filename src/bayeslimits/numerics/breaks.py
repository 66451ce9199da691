"""Finding the kinks and jumps of a function that is known only by its values."""

from __future__ import annotations

import numpy as np

from bayeslimits.numerics import Floats
from bayeslimits.numerics.piecewise import Function, Piecewise

# Irrational, so that a kink at a round number never falls exactly between two pieces.
_OFFSET = 1 / np.pi


def find_breaks(function: Function, edges: Floats, pieces: int, tolerance: float) -> Floats:
    """Points where ``function`` is not smooth, searching about ``pieces`` pieces between each two edges.

    The halving of an adaptive table homes in on them, so they are the middles of its narrowest pieces.
    """
    fractions = np.append(0.0, (np.arange(pieces) + _OFFSET) / pieces)
    start = np.append(edges[:-1, None] + np.diff(edges)[:, None] * fractions, edges[-1])
    typical = np.median(np.abs(function(start[1:-1])), axis=-1).max()
    finest = 4e-16 * np.abs(edges).min(where=edges != 0, initial=np.diff(edges).min())

    def scale(lower: Floats, largest: Floats) -> Floats:
        return np.maximum(largest.max(axis=0), typical)

    table = Piecewise.fit(
        function, start, tolerance, scale=scale, closed=True, narrowest=finest, max_pieces=40_000
    )
    widths, middles = np.diff(table.edges), (table.edges[1:] + table.edges[:-1]) / 2
    first_widths = np.diff(start)[start[1:-1].searchsorted(middles)]
    narrow = np.flatnonzero(widths < first_widths / 12)
    runs = np.split(narrow, np.flatnonzero(np.diff(narrow) > 1) + 1) if len(narrow) else []
    found = []
    for run in runs:
        # One run may hold several breaks: each is the narrowest piece for a long way around.
        remaining = run[np.argsort(widths[run], kind="stable")]
        while len(remaining):
            best = remaining[0]
            found.append(roundest(middles[best], 1.5 * widths[best]))
            remaining = remaining[np.abs(middles[remaining] - middles[best]) > 64 * widths[remaining]]
    return np.unique(found)


def roundest(value: float, slack: float) -> float:
    """The number with the fewest decimals within ``slack`` of ``value``."""
    candidates = (round(float(value), digits) for digits in range(18))
    return next((near for near in candidates if abs(near - value) <= slack), value) + 0.0


def has_jump(function: Function, breaks: Floats, reach: float) -> bool:
    """Whether the change across one of ``breaks`` fails to shrink with the step."""
    if not len(breaks):
        return False
    near, far = (
        np.abs(np.subtract(function(breaks + step), function(breaks - step)))
        for step in (1e-12 * reach, 1e-9 * reach)
    )
    return bool(np.any((near > 0.5 * far) & (near > 1e-10 * np.abs(function(breaks + 1e-9 * reach)))))
