"""Figures 1 to 4 of "Information theoretic limits of learning a sparse rule"."""

from __future__ import annotations

from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.lines import Line2D

from bayeslimits.numerics import Floats
from bayeslimits.plots.style import BLUE, GREEN, ORANGE, VERMILION, error_colours
from bayeslimits.studies.figures import PaperFigure

_ACTIVATIONS = {
    "linear": r"$\varphi(x) = x$",
    "sign": r"$\varphi(x) = \mathrm{sign}(x)$",
    "relu": r"$\varphi(x) = \max(0, x)$",
}
_PRIORS = {
    "bernoulli": "Bernoulli",
    "bernoulli-rademacher": "Bernoulli-Rademacher",
    "uniform": r"$P_{\mathrm{unif}}^{(5)}$",
    "linear": r"$P_{\mathrm{linear}}^{(5)}$",
    "binomial": r"$P_{\mathrm{binom}}^{(5,\,0.2)}$",
}
# Markers tell the sparsities apart where colour cannot.
_SPARSITIES = ((ORANGE, "o"), (VERMILION, "s"), (GREEN, "^"), (BLUE, "D"))
_DASHED, _DOTTED = (0, (4, 1.6)), (0, (1, 1.3))
_NOISE, _RATIO = r"noise variance, $\Delta$", r"$\gamma\,/\,\gamma_c$"


def plot_paper_figure(figure: PaperFigure, ax: Any = None) -> Any:
    """Draw a figure on ``ax``: one axes for Figure 1, and arrays of 3 × 2, 3 and 3 × 3 for the others."""
    draw, shape, size = {
        1: (_thresholds, (1, 1), (5.2, 3.7)),
        2: (_errors, (3, 2), (7.2, 7.8)),
        3: (_generalization, (2, 2), (7.2, 5.3)),
        4: (_staircases, (3, 3), (7.6, 6.6)),
    }[figure.number]
    panels = 3 if figure.number == 3 else shape[0] * shape[1]
    if ax is None:
        ax = plt.subplots(*shape, figsize=size, layout="constrained")[1]
        if figure.number == 3:
            ax[1, 1].remove()
            ax = ax.ravel()[:3]
    if np.size(ax) != panels:
        raise ValueError(f"ax must hold {panels} axes for Figure {figure.number}, got {np.size(ax)}")
    draw(figure, np.ravel(ax))
    return ax


def _thresholds(figure: PaperFigure, axes: Any) -> None:
    (ax,), styles = axes, ((BLUE, "-"), (VERMILION, _DASHED), (GREEN, "-."))
    groups = figure.to_dataframe().groupby("activation", sort=False)
    for (name, rows), (color, dashes) in zip(groups, styles, strict=True):
        ax.plot(rows.noise_var, rows.gamma_c, color=color, linestyle=dashes, lw=2, label=_ACTIVATIONS[name])
    ax.set(xlabel=_NOISE, ylabel=r"all-or-nothing threshold, $\gamma_c$", xlim=(0, 0.5), ylim=(0, None))
    ax.grid(color="0.92")
    ax.legend(loc="upper left", framealpha=1, edgecolor="0.8", fancybox=False, handlelength=3)


def _curves(ax: Axes, table: pd.DataFrame, optimal: str, algorithmic: str) -> list[Line2D]:
    """One panel of Figure 2 or 3; returns the entries of its legend."""
    limit, entries = table[table.rho == 0], []
    groups = table[table.rho > 0].groupby("rho", sort=False)
    for index, ((rho, rows), (color, marker)) in enumerate(zip(groups, _SPARSITIES, strict=True)):
        ratio = rows.gamma_over_gamma_c
        style: dict[str, Any] = {"color": color, "marker": marker, "markersize": 4}
        label = rf"$\rho = 10^{{{np.log10(rho):.0f}}}$"
        spots = (0.07 + 0.06 * index, 0.27)
        entries += ax.plot(ratio, rows[optimal], ls=_DASHED, lw=1.4, markevery=spots, label=label, **style)
        # Dots on top of dashes would read as a third kind of line.
        apart = np.convolve(rows[algorithmic] != rows[optimal], [1, 1, 1], "same") > 0
        ax.plot(ratio, rows[algorithmic].where(apart), ls=_DOTTED, lw=1.4, color=color)
    entries += ax.plot(
        limit.gamma_over_gamma_c, limit[optimal], color="black", lw=1.4, zorder=1.9, label=r"$\rho \to 0$"
    )
    ax.set_xlim(0, table.gamma_over_gamma_c.max())
    ax.set_xticks(np.arange(0, 2.1, 0.5))
    return [
        *entries,
        Line2D([], [], color="0.3", ls=_DASHED, lw=1.4, label="best possible"),
        Line2D([], [], color="0.3", ls=_DOTTED, lw=1.4, label="message passing"),
    ]


def _channel_title(rows: pd.DataFrame) -> str:
    return rf"{_ACTIVATIONS[rows.activation.iloc[0]]},  $\Delta = {rows.noise_var.iloc[0]:g}$"


def _errors(figure: PaperFigure, axes: Any) -> None:
    table = figure.to_dataframe()
    for ax, (activation, prior) in zip(
        axes, product(table.activation.unique(), table.prior.unique()), strict=True
    ):
        rows = table[(table.activation == activation) & (table.prior == prior)]
        entries = _curves(ax, rows, "mmse", "amp_mse")
        ax.set_title(f"{_PRIORS[prior]},  {_channel_title(rows)}", fontsize=9.5)
        ax.set(xlabel=_RATIO, ylabel="squared error per non-zero")
        ax.label_outer()
    axes[0].figure.legend(handles=entries, loc="outside lower center", ncols=4, frameon=False, handlelength=3)


def _generalization(figure: PaperFigure, axes: Any) -> None:
    for ax, (_, rows) in zip(axes, figure.to_dataframe().groupby("activation", sort=False), strict=True):
        entries = _curves(ax, rows, "generalization_error", "amp_generalization_error")
        ax.set_title(_channel_title(rows), fontsize=9.5)
        ax.set(xlabel=_RATIO, ylabel="generalization error")
    entries[len(_SPARSITIES)].set_label(r"$\rho \to 0$ (conjecture)")
    legend = axes[-1].legend(
        handles=entries, loc="center left", bbox_to_anchor=(1.35, 0.5), frameon=False, handlelength=3
    )
    legend.set_in_layout(False)


def _staircases(figure: PaperFigure, axes: Any) -> None:
    table, top = pd.DataFrame(figure.jumps), figure.table["gamma"].max()
    table["mmse"] = table.mmse.round(9)
    for row, (prior, jumps) in zip(axes.reshape(3, 3), table.groupby("prior", sort=False), strict=True):
        # Some plateaus differ by under 2%, so colours go by rank, and the key gives each one's value.
        levels = np.append(np.unique(jumps.mmse), 1.0)
        colours = ListedColormap(error_colours()(np.linspace(0, 0.9, len(levels))))
        for ax, (activation, panel) in zip(row, jumps.groupby("activation", sort=False), strict=True):
            _plateaus(ax, panel, levels, colours, top)
            ax.set_title(f"{_PRIORS[prior]},  {_ACTIVATIONS[activation]}", fontsize=9.5)
            ax.set(xlim=(0, panel.noise_var.max()), ylim=(0, top), xlabel=_NOISE, ylabel=r"$\gamma$")
            ax.label_outer()
        key = ScalarMappable(Normalize(-0.5, len(levels) - 0.5), colours)
        bar = row[0].figure.colorbar(key, ax=list(row), label="least squared error", aspect=14, pad=0.02)
        bar.set_ticks(range(len(levels)), labels=[f"{level:.3g}" for level in levels], fontsize="small")
        bar.ax.invert_yaxis()


def _plateaus(ax: Axes, jumps: pd.DataFrame, levels: Floats, colours: ListedColormap, top: float) -> None:
    ax.set_facecolor(colours(len(levels) - 1))
    for rank in reversed(range(len(levels) - 1)):
        # From this line up the error is at most the level; lower levels are painted over it.
        edge = jumps[jumps.mmse <= levels[rank]].groupby("noise_var").gamma.min()
        ax.fill_between(edge.index, edge, np.maximum(edge, top), color=colours(rank), lw=0)
        ax.plot(edge.index, edge, color="0.1", lw=0.5)
