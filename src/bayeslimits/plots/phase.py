"""Phase diagrams, as regions or as a map of the error."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from bayeslimits.numerics import Floats
from bayeslimits.plots.regions import REGION_STYLES, onset_of, region_bounds
from bayeslimits.plots.style import CONTROL_LABELS, add_legend, as_text, axes_or_new, error_colours
from bayeslimits.plots.thresholds import THRESHOLD_STYLES
from bayeslimits.studies.phase import PhaseDiagram
from bayeslimits.studies.phase_axis import natural_scale

_PARAMETER_LABELS = {"rho": r"share of non-zeros, $\rho$", "noise_var": r"noise variance, $\Delta$"}
_MAP_LABELS = {
    "error": "least squared error over signal power",
    "amp_error": "error of message passing over signal power",
    "magnetization": "magnetization",
}


def plot_phase_diagram(diagram: PhaseDiagram, ax: Axes | None = None, quantity: str | None = None) -> Axes:
    """Draw the thresholds over ``"regions"``, or over ``"error"``, ``"amp_error"`` or ``"magnetization"``.

    The default is the regions, unless there is no transition anywhere.
    """
    maps = [name for name in _MAP_LABELS if getattr(diagram, name) is not None]
    if quantity is None:
        quantity = maps[0] if np.isnan(diagram.information).all() else "regions"
    if quantity not in ("regions", *maps):
        raise ValueError(f"quantity must be one of regions, {', '.join(maps)}, got {quantity!r}")
    ax = axes_or_new(ax, diagram.model)
    _frame(ax, diagram)
    values, lines = _outline(diagram)
    is_map = quantity != "regions"
    for name, style in THRESHOLD_STYLES.items():
        if _adds_something(name, lines, diagram.unit):
            halo = [withStroke(linewidth=style["linewidth"] + 1.6, foreground="white")] if is_map else []
            heights = np.where(np.isfinite(lines[name]), lines[name], np.nan)
            label = "transition" if name == "information" and diagram.unit == "beta" else name
            ax.plot(values, heights, label=label, path_effects=halo, **style)
    if is_map:
        _draw_map(ax, diagram, quantity)
    else:
        _fill_regions(ax, values, lines, diagram.unit)
    add_legend(ax)
    return ax


def _frame(ax: Axes, diagram: PhaseDiagram) -> None:
    values, control, scale = diagram.values, diagram.control, natural_scale(diagram.control)
    from_zero = scale == "linear" and control[0] <= 1.5 * (control[1] - control[0])
    ax.set(xscale=natural_scale(values), yscale=scale)
    ax.set(xlim=(values.min(), values.max()), ylim=(0 if from_zero else control[0], control[-1]))
    ax.set_xlabel(_PARAMETER_LABELS.get(diagram.parameter, as_text(diagram.parameter)))
    ax.set_ylabel(CONTROL_LABELS[diagram.unit])
    if values.dtype.kind in "iu" and ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def _outline(diagram: PhaseDiagram) -> tuple[Floats, dict[str, Floats]]:
    """Every value that was solved, in order, and each threshold along them."""
    solved = dict(zip(diagram.values.tolist(), diagram.thresholds, strict=True)) | dict(diagram.refinements)
    values = sorted(solved)
    rows = [solved[value] for value in values]
    lines: dict[str, Any] = {name: [getattr(row, name) for row in rows] for name in THRESHOLD_STYLES}
    lines["onset"] = [onset_of(row.information, row.weak, *row.transitions) for row in rows]
    return np.array(values), {name: np.array(line, dtype=float) for name, line in lines.items()}


def _adds_something(name: str, lines: dict[str, Floats], unit: str) -> bool:
    """Whether a threshold exists somewhere, other than beneath a line that is drawn anyway."""
    if name == "algorithmic" and unit == "beta":
        return False
    shown = np.isfinite(lines[name]) & ((lines[name] > 0) | (name == "information"))
    if name == "weak":
        shown &= ~np.isclose(lines[name], lines["information" if unit == "beta" else "algorithmic"], atol=0)
    return bool(shown.any())


def _fill_regions(ax: Axes, values: Floats, lines: dict[str, Floats], unit: str) -> None:
    bottom, top = ax.get_ylim()
    # Far outside the view, so that a boundary which leaves it keeps its slope.
    floor, ceiling = bottom / 1e3, top * 1e3 if ax.get_yscale() == "log" else top * 10
    smooth = np.isnan(lines["information"])
    bounds = region_bounds(lines["onset"], lines["information"], lines["algorithmic"], unit)
    for name, (lower, upper) in bounds.items():
        if np.any(np.minimum(upper, top) > np.maximum(lower, bottom) * (1 + 1e-9)):
            edges = np.clip([lower, upper], floor, ceiling)
            ax.fill_between(values, *edges, label=name, zorder=0, **REGION_STYLES[name])
    if smooth.any():
        style = {"facecolor": "white", "edgecolor": "0.6", "linewidth": 0.6}
        ax.fill_between(values, floor, ceiling, where=smooth, label="no transition", zorder=0, **style)


def _draw_map(ax: Axes, diagram: PhaseDiagram, quantity: str) -> None:
    values, rows = np.unique(diagram.values, return_index=True)
    heights = getattr(diagram, quantity)[rows].T
    is_signed = bool(np.any(heights < -1e-9))
    mesh = ax.pcolormesh(
        _cell_edges(values, ax.get_xscale()),
        _cell_edges(diagram.control, ax.get_yscale()),
        heights,
        cmap=error_colours(),
        vmin=-1 if is_signed else 0,
        vmax=1,
        rasterized=True,
        zorder=0,
    )
    ax.figure.colorbar(mesh, ax=ax, label=_MAP_LABELS[quantity])


def _cell_edges(centres: Floats, scale: str) -> Floats:
    lower, upper = centres[:-1], centres[1:]
    if scale == "log":
        return np.concatenate([centres[:1], np.sqrt(lower) * np.sqrt(upper), centres[-1:]])
    return np.concatenate([2 * centres[:1] - centres[1:2], (lower + upper) / 2, centres[-1:]])
