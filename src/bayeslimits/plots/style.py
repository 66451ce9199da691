"""The look shared by every plot."""

from __future__ import annotations

from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)


def axes_or_new(ax: Axes | None) -> Axes:
    """``ax`` itself, or the axes of a new figure one journal column wide."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(5.6, 3.9), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax
