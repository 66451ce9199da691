"""The impossible, hard and easy regions, in one look wherever they appear."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

# They differ in lightness and texture, so they survive printing in grey.
_BELOW = {"facecolor": "#D9D9D9", "linewidth": 0}
_ABOVE = {"facecolor": "#EBF6FC", "linewidth": 0}
REGION_STYLES: dict[str, dict[str, Any]] = {
    "impossible": _BELOW,
    "partial": {"facecolor": "#ECECEC", "edgecolor": "#C4C4C4", "hatch": "..", "linewidth": 0},
    "hard": {"facecolor": "#FDF0D5", "edgecolor": "#E8C27A", "hatch": "///", "linewidth": 0},
    "easy": _ABOVE,
    "high-temperature phase": _BELOW,
    "low-temperature phase": _ABOVE,
}


def onset_of(information: float | None, *others: float | None) -> float | None:
    """The first transition of all, from which part of the signal can be recovered."""
    return None if information is None else min(value for value in (information, *others) if value is not None)


def region_bounds(onset: Any, information: Any, algorithmic: Any, unit: str) -> dict[str, tuple[Any, Any]]:
    """Each region's lower and upper end, for thresholds that are numbers or arrays."""
    zero = np.zeros_like(information)
    if unit == "beta":
        names, edges = ["high-temperature phase", "low-temperature phase"], [information]
    else:
        names, edges = ["impossible", "partial", "hard", "easy"], [onset, information, algorithmic]
    return dict(zip(names, pairwise([zero, *edges, zero + np.inf]), strict=True))


def shade_regions(
    ax: Axes,
    information: float | None,
    algorithmic: float | None,
    *,
    earlier: tuple[float | None, ...] = (),
    unit: str = "",
) -> None:
    """Shade the horizontal axis by what can be reached there, and label the regions for a legend.

    Call it once the curves are drawn: the regions in view are shaded, and the view stays as it is.

    Parameters
    ----------
    information, algorithmic
        The thresholds, in the units of the axis. Either may be infinite. If they are ``None`` there is
        no transition, and nothing is shaded.
    earlier
        Other transitions. From the first of them up to ``information``, recovery is "partial".
    unit
        With ``"beta"`` the regions are the two phases of a magnet.
    """
    if information is None or algorithmic is None:
        return
    left, right = sorted(ax.get_xlim())
    onset = onset_of(information, *earlier)
    for name, (lower, upper) in region_bounds(onset, information, algorithmic, unit).items():
        if min(upper, right) > max(lower, left):
            # Past the view, so that widening it leaves no margin and legends need not avoid the outline.
            end = min(upper, 10 * right)
            span = Polygon([(lower, -1), (end, -1), (end, 2), (lower, 2)], **REGION_STYLES[name])
            span.set(label=name, zorder=0, transform=ax.get_xaxis_transform(), in_layout=False)
            ax.add_artist(span)
