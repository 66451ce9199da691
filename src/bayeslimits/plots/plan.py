"""Learning curves against the number of samples."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayeslimits.plots.curves import draw_curve
from bayeslimits.plots.limits import AMP, OPTIMAL
from bayeslimits.plots.style import GREEN, add_legend, axes_or_new
from bayeslimits.studies.plan_curve import Curve
from bayeslimits.studies.plan_measures import LABELS
from bayeslimits.studies.plan_result import Plan

_USUAL = {"color": GREEN, "linewidth": 1.6, "linestyle": ":", "marker": "+"}
_STYLES: dict[str, dict[str, Any]] = {
    "any_method": OPTIMAL,
    "efficient": AMP,
    "lasso": _USUAL | {"label": "best-tuned Lasso"},
    "pca": _USUAL | {"label": "plain PCA"},
}
# Sample sizes that span more than this factor are drawn on a logarithmic axis.
_WIDE = 12


def plot_curve(curve: Curve, ax: Axes | None = None, **options: Any) -> Axes:
    """The limits' own picture, with the Lasso and an axis of sample counts where they are known."""
    ax, columns = curve.limits.plot(ax, **options), curve.columns()
    control = columns[curve.limits.unit]
    if curve.lasso_mse is not None and options.get("quantity", "mmse") == "mmse":
        draw_curve(ax, control, curve.lasso_mse, **_STYLES["lasso"])
        add_legend(ax)
    if curve.features is not None and "samples" in columns and control.max() > 0:
        per_unit = columns["samples"].max() / control.max()
        ax.xaxis.set_visible(False)
        counts = ax.secondary_xaxis("bottom", functions=(lambda x: x * per_unit, lambda x: x / per_unit))
        counts.set_xlabel("samples")
    return ax


def plot_plan(plan: Plan, ax: Axes | None = None) -> Axes:
    """The target's measure against the sample size, with the point where each method meets the target."""
    ax = axes_or_new(ax, plan.title)
    sizes, is_wide = _sizes(plan)
    for method, count in plan.needed.items():
        style = _STYLES[method] | {"marker": ""}
        style["label"] += "" if count is None else f": {count:,}"
        ax.plot(sizes, plan.predicted(method, sizes), **style)
        if count is not None:
            ax.plot(count, plan.target.value, "o", color=style["color"], markersize=5, zorder=4)
    ax.axhline(plan.target.value, color="0.4", linewidth=0.8, label="target", zorder=1)
    if plan.samples is not None:
        ax.axvline(
            plan.samples, color="0.4", linewidth=0.8, linestyle="-.", label=f"{plan.samples:,} samples"
        )
    ax.set(xlabel="samples", ylabel=LABELS[plan.target.measure], xscale="log" if is_wide else "linear")
    ax.set_xlim(sizes[0], sizes[-1])
    add_legend(ax)
    return ax


def _sizes(plan: Plan) -> tuple[Any, bool]:
    """Whole sample sizes around every one that the plan names, and whether they span a wide range."""
    named = [count for count in [*plan.needed.values(), plan.samples] if count]
    if not any(plan.needed.values()):
        named += [plan.study.nonzeros, plan.study.samples_to_learn_most()]
    is_wide = max(named) > _WIDE * min(named)
    end = 1.4 * max(named) + 2
    spaced = np.geomspace(max(min(named) / 4, 1), end, 300) if is_wide else np.linspace(0, end, 300)
    return np.unique(np.concatenate([spaced.round(), named, np.subtract(named, 1).clip(1)])), is_wide
