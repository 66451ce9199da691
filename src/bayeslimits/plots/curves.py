"""Lines that jump where the theory does, and not between two grid points."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bayeslimits.numerics import Floats

# Thresholds are rounded to 13 digits, and at a jump the value is the one before it.
_AT_JUMP = 1 + 2e-13
_MOST_MARKERS = 12


def with_jumps(x: ArrayLike, y: ArrayLike, jumps: Sequence[float]) -> tuple[Floats, Floats]:
    """The vertices of the sorted curve, with a vertical stroke at each jump within its range.

    Each side is continued to the jump along its last slope. A step that holds no point has no known
    height, and infinite values have no place, so both are left as gaps.
    """
    x, first = np.unique(np.ravel(x), return_index=True)
    y = np.ravel(y)[first]
    y = np.where(np.isfinite(y), y, np.nan)
    inside = np.array([jump for jump in sorted(jumps) if x[0] <= jump * _AT_JUMP < x[-1]])
    cuts = x.searchsorted(inside * _AT_JUMP, side="right")
    curve, places = np.column_stack([x, y]), [None, *inside]
    vertices: list[Any] = []
    for start, end, (lower, upper) in zip(places, [*inside, None], pairwise([0, *cuts, len(x)]), strict=True):
        points = curve[lower:upper]
        if not len(points):
            vertices.append((start, np.nan))
            continue
        if start is not None:
            vertices.append((start, _continued(start, points[:2], y[lower - 1])))
        vertices.append(points)
        if end is not None:
            vertices.append((end, _continued(end, points[:-3:-1], y[upper])))
    horizontal, vertical = np.vstack(vertices).T
    return horizontal, vertical


def _continued(place: float, points: Floats, beyond: float) -> float:
    """The height at ``place`` of the line through ``points``, no further than halfway to ``beyond``."""
    (near, height), (far, other) = points[0], points[-1]
    if near == far or np.isnan(other + beyond):
        return height
    along = height + (height - other) * (place - near) / (near - far)
    return float(np.median([height, along, (height + beyond) / 2]))


def draw_curve(ax: Axes, x: ArrayLike, y: ArrayLike, jumps: Sequence[float] = (), **style: Any) -> None:
    """Draw a curve with its jumps; ``marker`` shows the points if they are too few to pass for a curve."""
    marker = style.pop("marker", "o")
    horizontal, vertical = with_jumps(x, y, jumps)
    if np.size(x) <= _MOST_MARKERS:
        style |= {"marker": marker, "markevery": np.isin(horizontal, x).tolist()}
    ax.plot(horizontal, vertical, **style)
